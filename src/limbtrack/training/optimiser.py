"""Muon for the filters that mix channels, AdamW for everything else."""

import torch
from torch import nn

from limbtrack.training.layers import Unit

_MUON_RATE = 3e-3
_ADAM_RATE = 2e-3


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        units = [unit for unit in network.modules() if isinstance(unit, Unit) and not unit.frozen]
        self._filters = [unit.conv.weight for unit in units if unit.conv.groups == 1]
        # Muon takes matrices only. These share their memory with the filters.
        self._matrices = [nn.Parameter(_as_matrix(weight.data)) for weight in self._filters]
        taken = {id(weight) for weight in self._filters}
        rest = [p for p in network.parameters() if p.requires_grad and id(p) not in taken]
        self._optimisers = {
            _MUON_RATE: torch.optim.Muon(
                self._matrices, weight_decay=0.03, momentum=0.9, ns_steps=4
            ),
            _ADAM_RATE: torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=0.01, fused=True),
        }

    def step(self, pace: float) -> None:
        """Apply the gradients at `pace` times the full learning rate."""
        for matrix, weight in zip(self._matrices, self._filters, strict=True):
            assert weight.grad is not None
            matrix.grad = weight.grad.permute(0, 2, 3, 1).flatten(1)
        for rate, optimiser in self._optimisers.items():
            optimiser.param_groups[0]["lr"] = rate * pace
            optimiser.step()


def _as_matrix(weight: torch.Tensor) -> torch.Tensor:
    """A view of channels-last filters, one to a row."""
    return weight.permute(0, 2, 3, 1).view(len(weight), -1)
