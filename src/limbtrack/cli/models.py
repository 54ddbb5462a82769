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
    parts: Annotated[
        bool, Option("--parts", help="Also train the network that the other methods read.")
    ] = False,
    trunk: Annotated[str | None, Option(help="That network's trunk: blaze, vgg or resnet.")] = None,
    regions: Annotated[
        bool, Option("--regions", help="Have it score proposed regions, and not every place.")
    ] = False,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
) -> None:
    """Train a model on your own skeleton."""
    with progress_bar("Training") as progress:
        limbtrack.train(
            labels, output, minutes=minutes, start_from=start_from, mirror=mirror, parts=parts,
            trunk=trunk, regions=regions, device=device,
            say=lambda line: print(line, flush=True), progress=progress,
        )  # fmt: skip


def models() -> None:
    """List the models that can be named."""
    from limbtrack.models import hub
    from limbtrack.models.manifest import BUNDLED, Manifest

    size, joints = (
        sum(path.stat().st_size for path in BUNDLED.iterdir()),
        len(Manifest.load(BUNDLED).skeleton),
    )
    rows = [
        (
            BUNDLED.name,
            "bundled",
            size,
            f"The default, {joints} joints with feet",
            "Apache-2.0; see its model card",
        )
    ]
    for name, entry in hub.CATALOGUE.items():
        place = "cached" if hub.cached_path(name).exists() else "download"
        rows.append((name, place, entry.size, entry.description, entry.licence))
    for name, place, size, description, licence in rows:
        print(f"{name:<16}{place:<9}{size / 1e6:>5.1f} MB  {description:<34}{licence}")
