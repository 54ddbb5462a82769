"""YOLO-pose data sets: a YAML file, and a text file for each picture."""

from pathlib import Path
from typing import Any

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError, import_extra
from limbtrack.core.files import files_in
from limbtrack.core.labels import LabelledImage, Labels
from limbtrack.core.skeleton import MAX_JOINTS, Skeleton
from limbtrack.formats import joints, text
from limbtrack.formats.checks import parsing
from limbtrack.formats.labels.common import labelled_image, locate_all
from limbtrack.video.images import IMAGE_SUFFIXES, read_image


def read(path: Path) -> Labels:
    """The `train` and `val` pictures together. A `download` entry is never run."""
    yaml = import_extra("yaml", "train")
    try:
        settings = yaml.safe_load(text.read_text(path))
    except yaml.YAMLError as error:
        raise ValueError(error) from error
    count, width = settings["kpt_shape"]
    if not (0 < count <= MAX_JOINTS and width in (2, 3)):
        raise LimbtrackError(f"kpt_shape must be up to {MAX_JOINTS} joints of 2 or 3 values")
    home = path.absolute().parent
    roots = [home / str(settings.get("path") or ""), home]
    entries = [settings[split] for split in ("train", "val") if settings.get(split)]
    names = [name for entry in entries for name in (entry if isinstance(entry, list) else [entry])]
    pictures = dict.fromkeys(picture for name in names for picture in _pictures(name, roots))
    return Labels(_skeleton(settings, count), [_read_picture(p, count, width) for p in pictures])


def _skeleton(settings: dict[str, Any], count: int) -> Skeleton:
    names = settings.get("kpt_names")
    names = next(iter(names.values())) if isinstance(names, dict) else names
    flip = settings.get("flip_idx")
    named = (
        joints.skeleton_named([str(name) for name in names])
        if names
        else joints.unnamed_skeleton(count)
    )
    if not names and flip != named.flip_indices.tolist():
        named = joints.unnamed_skeleton(count, guess=False)
    if len(named) != count:
        raise LimbtrackError(f"kpt_names has {len(named)} names, but kpt_shape says {count}")
    if not flip:
        return named
    if sorted(flip) != list(range(count)) or any(flip[flip[i]] != i for i in range(count)):
        raise LimbtrackError(f"flip_idx must pair up the joints 0 to {count - 1}")
    for joint, partner in enumerate(named.flip_indices):
        if partner not in (joint, flip[joint]):
            name, wrong, right = (named.joints[index] for index in (joint, flip[joint], partner))
            raise LimbtrackError(f"flip_idx mirrors {name} to {wrong}, but the names say {right}")
    pairs = tuple((named.joints[a], named.joints[b]) for a, b in enumerate(flip) if a < b)
    return Skeleton(named.joints, named.edges, pairs)


def _pictures(name: str, roots: list[Path]) -> list[Path]:
    # Some exporters write "../train/images" for a folder that lies beside the YAML file.
    for source in (root / entry for entry in (name, name.removeprefix("../")) for root in roots):
        if source.is_dir():
            return files_in(source, IMAGE_SUFFIXES, recursive=True)
        if source.is_file():
            lines = [line.strip() for line in text.read_text(source).splitlines()]
            return locate_all([line for line in lines if line], [source.parent])
    raise LimbtrackError(f"the pictures at {name} cannot be found")


def _read_picture(picture: Path, count: int, width: int) -> LabelledImage:
    """A picture without a label file shows nobody."""
    parts = list(picture.with_suffix(".txt").parts)
    if "images" in parts:
        parts[len(parts) - 1 - parts[::-1].index("images")] = "labels"
    file = Path(*parts)
    with parsing(file):
        rows = (
            [line.split() for line in text.read_text(file).splitlines()] if file.is_file() else []
        )
        rows = [row for row in rows if row]
        if wrong := [len(row) for row in rows if len(row) != 5 + count * width]:
            raise LimbtrackError(f"a row has {(wrong[0] - 5) / width:g} joints, not {count}")
        values = np.reshape(
            [text.numbers(row, "the value") for row in rows], (-1, 5 + count * width)
        )
        if (values[:, 1:5] > 1.5).any():
            raise LimbtrackError("its coordinates are not scaled from 0 to 1")
    size = np.array(read_image(picture).shape[1::-1])
    points = values[:, 5:].reshape(-1, count, width)
    shown = points[..., 2] if width == 3 else 2 * ((points >= 0).all(axis=-1) & points.any(axis=-1))
    boxes = geometry.boxes_around(values[:, 1:3] * size, values[:, 3:5] * size) - 0.5
    return labelled_image(picture.name, picture, np.dstack([points[..., :2] * size, shown]), boxes)
