"""The options that the training recipes share, and the run that they ask for."""

import argparse
import time
from collections.abc import Callable, Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import cv2
import feeding
import torch
from safetensors.torch import load_file

from limbtrack.models.manifest import BUNDLED
from limbtrack.training import loop

_CHECKPOINTS_APART = 8


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds coco-train and lsp")
    parser.add_argument("work", type=Path, help="for checkpoints; holds the model-made labels")
    parser.add_argument("--minutes", type=float, required=True, help="of one core, or of a GPU")
    parser.add_argument("--output", type=Path, default=BUNDLED)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--rate", type=float, default=1, help="share of the full learning rate")
    parser.add_argument("--workers", type=int, default=0, help="processes that draw batches")
    parser.add_argument("--uses", type=int, default=1, help="of each batch")
    parser.add_argument("--partner", type=Path, help="the work folder of a run to average with")
    parser.add_argument("--keep", type=float, default=0, help="share of the starting weights")
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.backends.cudnn.benchmark = True
    return parser


def meet(network: torch.nn.Module, checkpoint: Path) -> None:
    """Go half way to another run's weights. Unlike shared gradients, this makes neither wait."""
    if checkpoint.exists():
        blend(network, load_file(checkpoint), 0.5)


def blend(network: torch.nn.Module, theirs: dict[str, torch.Tensor], share: float) -> None:
    for name, ours in network.state_dict().items():
        if ours.is_floating_point():
            ours.lerp_(theirs[name].to(ours.device), share)


def fit(
    name: str,
    network: torch.nn.Module,
    batches: Iterable[Any],
    loss: Callable,
    options: argparse.Namespace,
    **more: Any,
) -> None:
    def report(progress: loop.Progress) -> None:
        print(progress.steps, {k: round(v, 3) for k, v in progress.history[-1].items()}, flush=True)
        if options.partner and len(progress.history) % _CHECKPOINTS_APART == 0:
            meet(network, options.partner / checkpoint.name)

    checkpoint = options.work / f"{name}.safetensors"
    options.work.mkdir(parents=True, exist_ok=True)
    start = deepcopy(network.state_dict())
    loop.fit(
        network.to(options.device), feeding.echoed(batches, options.uses), loss,
        options.minutes * 60, checkpoint, report,
        time.process_time if options.device == "cpu" else time.monotonic,
        rate=options.rate, **more,
    )  # fmt: skip
    if options.partner:
        meet(network, options.partner / checkpoint.name)
    blend(network, start, options.keep)
