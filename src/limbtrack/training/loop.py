"""The training loop: a schedule that fits a time budget, and checkpoints to resume it from."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import distributed

from limbtrack.training.losses import Terms
from limbtrack.training.optimiser import Optimiser
from limbtrack.training.precision import has_bfloat16, without_denormals

Batch = TypeVar("Batch")
Net = TypeVar("Net", bound=torch.nn.Module)
_WARM_UP_STEPS = 40
_DECAY_SHARE = 0.85
_CHECKPOINT_SECONDS = 30
_LONGEST_STEP = 60  # a longer one means that the machine slept, which costs no budget


class Stepper(Protocol):
    def step(self, pace: float) -> None: ...


@dataclass
class Progress:
    seconds: float = 0.0
    steps: int = 0
    history: list[dict[str, float]] = field(default_factory=list)  # mean loss terms over time


@without_denormals()
def fit(
    network: Net,
    batches: Iterable[Batch],
    loss: Callable[[Net, Batch], Terms],
    seconds: float,
    checkpoint: Path,
    report: Callable[[Progress], None] = lambda progress: None,
    clock: Callable[[], float] = time.monotonic,
    optimise: Callable[[Net], Stepper] = Optimiser,
    rate: float = 1.0,
) -> Progress:
    """Train until `seconds` are spent, counting those that `checkpoint` has already used.

    `rate` is the share of the optimiser's full learning rate that the schedule peaks at.
    """
    progress = restore(network, checkpoint) if checkpoint.exists() else Progress()
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    device = next(network.parameters()).device
    if distributed.is_initialized():
        for tensor in network.state_dict().values():
            shared = tensor.contiguous()
            distributed.broadcast(shared, 0)
            tensor.copy_(shared)
    optimiser, first_step = optimise(network), progress.steps
    recent: list[torch.Tensor] = []
    last_time, stream, bfloat16 = clock(), iter(batches), has_bfloat16(device)
    while progress.seconds < seconds:
        batch = next(stream)
        network.zero_grad()
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            terms = loss(network, batch)
        values = torch.stack(list(terms.values()))
        values.sum().backward()
        recent.append(values.detach())
        now = clock()
        spent, last_time = _share_gradients(network, min(now - last_time, _LONGEST_STEP)), now
        progress.steps += 1
        warmth = (progress.steps - first_step) / _WARM_UP_STEPS
        left = (1 - progress.seconds / seconds) / _DECAY_SHARE
        _tame_gradients(network)
        optimiser.step(rate * min(warmth, 1) * min(left, 1))
        period = min(_CHECKPOINT_SECONDS, seconds / 50)
        due = (progress.seconds + spent) // period > progress.seconds // period
        progress.seconds += spent
        if due or progress.seconds >= seconds:
            means = dict(zip(terms, torch.stack(recent).nanmean(dim=0).tolist(), strict=True))
            progress.history.append({"seconds": progress.seconds, **means})
            recent.clear()
            if not distributed.is_initialized() or distributed.get_rank() == 0:
                _save(network, progress, checkpoint)
                report(progress)
    return progress


def restore(network: torch.nn.Module, checkpoint: Path) -> Progress:
    with safe_open(checkpoint, "pt") as file:
        names = file.keys()
        network.load_state_dict({name: file.get_tensor(name) for name in names})
        return Progress(**json.loads(file.metadata()["progress"]))


def _save(network: torch.nn.Module, progress: Progress, checkpoint: Path) -> None:
    partial = checkpoint.with_suffix(".partial")
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, partial, {"progress": json.dumps(vars(progress))})
    partial.replace(checkpoint)


def _tame_gradients(network: torch.nn.Module) -> None:
    """Clip them, or zero them if any is not finite. Asking which would make a GPU wait."""
    trained = [parameter for parameter in network.parameters() if parameter.grad is not None]
    torch.nn.utils.clip_grad_norm_(trained, 10)
    for parameter in trained:
        assert parameter.grad is not None
        parameter.grad.nan_to_num_()


def _share_gradients(network: torch.nn.Module, seconds: float) -> float:
    """Average the gradients over all processes, and the step's time, so that they stop as one."""
    if not distributed.is_initialized():
        return seconds
    gradients = [p.grad for p in network.parameters() if p.grad is not None]
    flat = torch.cat([*(g.flatten() for g in gradients), gradients[0].new_tensor([seconds])])
    distributed.all_reduce(flat)
    *means, mean_seconds = (flat / distributed.get_world_size()).split(
        [*(g.numel() for g in gradients), 1]
    )
    for gradient, mean in zip(gradients, means, strict=True):
        gradient.copy_(mean.view(gradient.shape))
    return mean_seconds.item()
