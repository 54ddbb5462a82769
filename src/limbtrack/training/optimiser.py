"""Muon for the filters that mix channels, AdamW for everything else."""

import torch
from torch import nn

from limbtrack.training.layers import Unit
from limbtrack.training.precision import has_bfloat16

_MUON_RATE = 3e-3
_ADAM_RATE = 2e-3


class Muon:
    """torch's own always works in bfloat16, which takes half of a step where that is emulated."""

    MOMENTUM, DECAY, ROUNDS = 0.9, 0.03, 4

    def __init__(self, filters: list[torch.Tensor]) -> None:
        self._filters = filters
        self._means = [torch.zeros_like(_as_matrix(weight)) for weight in filters]
        self._precision = torch.bfloat16 if has_bfloat16(filters[0].device) else torch.float32

    @torch.no_grad()
    def step(self, rate: float) -> None:
        for weight, mean in zip(self._filters, self._means, strict=True):
            assert weight.grad is not None
            gradient = _as_matrix(weight.grad)
            ahead = gradient.lerp(mean.lerp_(gradient, 1 - self.MOMENTUM), self.MOMENTUM)
            rows, columns = mean.shape
            update = self._orthogonal(ahead) if rows <= columns else self._orthogonal(ahead.T).T
            update = update.unflatten(1, (*weight.shape[2:], -1)).permute(0, 3, 1, 2)
            weight.mul_(1 - rate * self.DECAY).sub_(
                update, alpha=rate * max(rows / columns, 1) ** 0.5
            )

    def _orthogonal(self, wide: torch.Tensor) -> torch.Tensor:
        """Newton-Schulz iteration, which brings every singular value near to 1."""
        wide = (wide / wide.norm().clamp(min=1e-7)).to(self._precision)
        for _ in range(self.ROUNDS):
            gram = wide @ wide.T
            wide = wide.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), wide, beta=3.4445)
        return wide


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        units = [unit for unit in network.modules() if isinstance(unit, Unit) and not unit.frozen]
        filters = [unit.conv.weight for unit in units if unit.conv.groups == 1]
        taken = {id(weight) for weight in filters}
        rest = [p for p in network.parameters() if p.requires_grad and id(p) not in taken]
        self._muon = Muon(filters)
        self._adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.01, fused=True)

    def step(self, pace: float) -> None:
        """Apply the gradients at `pace` times the full learning rate."""
        self._muon.step(_MUON_RATE * pace)
        self._adam.param_groups[0]["lr"] = _ADAM_RATE * pace
        self._adam.step()


def _as_matrix(filters: torch.Tensor) -> torch.Tensor:
    """One filter to a row, in the order of channels-last memory."""
    return filters.permute(0, 2, 3, 1).flatten(1)
