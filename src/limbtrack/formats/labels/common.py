"""What the label readers share."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.labels import LabelledImage, Visibility


def locate(name: str, folders: Iterable[Path]) -> Path | None:
    """A file that labels name, perhaps by its path on the machine where they were made."""
    parts = PureWindowsPath(name).parts
    parts = parts[bool(PureWindowsPath(name).anchor) :]
    folders = list(folders)
    # The longest matching tail of the path wins, so equal names in other folders cannot stand in.
    candidates = [
        folder.joinpath(*parts[skip:]) for skip in range(len(parts)) for folder in folders
    ]
    # A path that starts with two slashes would make Windows connect to another machine.
    if PurePosixPath(name).is_absolute() and name[1:2] not in "/\\":
        candidates.insert(0, Path(name))
    return next((path for path in candidates if path.is_file()), None)


def locate_all(names: list[str], folders: list[Path]) -> list[Path]:
    found = [locate(name, folders) for name in names]
    if missing := [name for name, path in zip(names, found, strict=True) if path is None]:
        more = f", nor can {len(missing) - 1} more" * (len(missing) > 1)
        raise LimbtrackError(f"the picture {missing[0]} cannot be found{more}")
    owners: dict[Path | None, str] = {}
    for name, path in zip(names, found, strict=True):
        if owners.setdefault(path, name) != name:
            raise LimbtrackError(f"of {owners[path]} and {name}, only one picture can be found")
    return [path for path in found if path]


def labelled_image(
    name: str,
    picture: Path | bytes,
    triples: np.ndarray,
    boxes: np.ndarray | None = None,
    moment: tuple[str, int] | None = None,
    tracks: Sequence[int | None] = (None,),
) -> LabelledImage:
    """From (N, J, 3) x, y and COCO visibility, where NaN for the last means visible.

    The `moment` in a video counts where every body has a number in `tracks`.
    """
    placed = np.isfinite(triples[..., :2]).all(axis=-1) & (triples[..., 2] != 0)
    keypoints = np.where(placed[..., None], triples[..., :2], np.nan)
    visibility = np.where(triples[..., 2] == 1, Visibility.HIDDEN, Visibility.VISIBLE) * placed
    visibility[~placed.any(axis=1)] = Visibility.UNKNOWN
    padded = geometry.padded_extents(keypoints)
    if boxes is not None:
        padded = np.where((geometry.sizes(boxes) > 0).all(axis=1, keepdims=True), boxes, padded)
    real = np.isfinite(padded).all(axis=1)
    image = LabelledImage(
        name, picture, keypoints[real], visibility[real].astype(np.int8), padded[real], real[real]
    )
    if moment and None not in tracks and len(set(tracks)) == len(tracks):
        image.moment, image.identities = moment, np.array(tracks, np.int64)[real]
    return image
