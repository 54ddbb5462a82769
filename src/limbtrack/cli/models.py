"""The commands that make and list models."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import limbtrack
from limbtrack.cli.shared import progress_bar


def train(
    labels: Annotated[
        Path, Argument(help="COCO .json, YOLO .yaml, DeepLabCut .csv or folder, or .slp.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model folder to make.")],
    minutes: Annotated[float, Option(help="How long the whole run may take.")] = 15,
    start_from: Annotated[str | None, Option("--from", help="A model to fine-tune.")] = None,
    mirror: Annotated[
        bool | None, Option(help="Whether mirrored pictures keep the labels true.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train a model on your own skeleton."""
    with progress_bar("Training") as progress:
        limbtrack.train(
            labels, output, minutes=minutes, start_from=start_from, mirror=mirror, device=device,
            say=lambda line: print(line, flush=True), progress=progress,
        )  # fmt: skip


def models() -> None:
    """List the models that can be named."""
    from limbtrack.models.manifest import BUNDLED, Manifest

    megabytes = sum(path.stat().st_size for path in BUNDLED.iterdir()) / 1e6
    joints = len(Manifest.load(BUNDLED).skeleton)
    print(
        f"{BUNDLED.name}  bundled, the default  {joints} human joints  {megabytes:.1f} MB  Apache-2.0"
    )
