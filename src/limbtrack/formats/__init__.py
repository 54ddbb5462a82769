"""Track files. Each module here is one format, with a `read` and a `write` or `write_blocks`."""

import itertools
import re
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from importlib import import_module
from os import PathLike
from pathlib import Path

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs, replacing, require_file
from limbtrack.core.poses import Poses
from limbtrack.core.tracks import Tracks, check_rate
from limbtrack.formats.checks import parsing, validate

# Each format's usual extension. OpenPose's output is a folder.
SUFFIXES = {
    "parquet": ".parquet", "csv": ".csv", "mot": ".txt", "coco": ".json", "posetrack": ".json",
    "openpose": "", "dlc": ".csv", "slp": ".slp", "npz": ".npz", "trc": ".trc",
}  # fmt: skip
_BY_SUFFIX = {SUFFIXES[name]: name for name in ("parquet", "csv", "mot", "slp", "npz", "trc")}
_BOXES_SUFFICE = {"parquet", "mot", "coco", "npz"}


def output_format(path: Path, format: str | None, photos: bool = False) -> str:
    """The format that is named, or that the extension implies."""
    if format is not None:
        if format.lower() not in SUFFIXES:
            raise LimbtrackError(f"no format is called {format!r}; there are {', '.join(SUFFIXES)}")
        return format.lower()
    if path.suffix.lower() == ".json":
        if photos:
            return "coco"
        raise LimbtrackError(f"{path}: .json may be coco or posetrack; choose with --format")
    if path.suffix.lower() not in _BY_SUFFIX:
        raise LimbtrackError(
            f"{path}: the extension names no format; use {', '.join(_BY_SUFFIX)}, or --format"
        )
    return _BY_SUFFIX[path.suffix.lower()]


def check_output(path: Path, format: str, inputs: list[Path]) -> None:
    """Refuse, before any work is done, an output that would destroy an input."""
    if format != "openpose":
        check_outputs([path], inputs)
    elif any(source.resolve().is_relative_to(path.resolve()) for source in inputs):
        raise LimbtrackError(f"{path}: is also an input; choose another output")


def save(blocks: Iterable[Tracks], path: str | PathLike[str], format: str | None = None) -> None:
    """Write one or more consecutive blocks of tracks. Formats that can, hold one at a time."""
    path, rest = Path(path), iter(blocks)
    first = next(rest)
    format = output_format(path, format, photos=bool(first.video.images))
    if not len(first.skeleton) and format not in _BOXES_SUFFICE:
        raise LimbtrackError(
            f"{path}: {format} holds joints, and these are boxes; use mot or parquet"
        )
    check_output(path, format, [])
    module, blocks = import_module(f"{__name__}.{format}"), itertools.chain([first], rest)
    with (
        parsing(path, problems=()),
        nullcontext(path) if format == "openpose" else replacing(path) as target,
    ):
        if hasattr(module, "write_blocks"):
            module.write_blocks(blocks, target)
        else:
            whole = Poses.concatenate(first.skeleton, list(blocks))
            module.write(Tracks.collect(whole, first.video, first.provenance), target)


def load(path: str | PathLike[str], format: str | None = None, fps: float | None = None) -> Tracks:
    """Read a track file. `fps` replaces its times; those it does not record are otherwise NaN."""
    path = Path(path)
    check_rate(fps, path)
    if not path.is_dir():
        require_file(path)
    with parsing(path):
        format = output_format(path, format) if format else recognise(path)
        if format == "trc":
            raise LimbtrackError("TRC is written only")
        tracks: Tracks = import_module(f"{__name__}.{format}").read(path)
        validate(tracks)
    if fps is None:
        return tracks
    return replace(tracks, times=tracks.frames / fps, video=replace(tracks.video, fps=fps))


def recognise(path: Path) -> str:
    suffix = path.suffix.lower()
    if path.is_dir():
        return "openpose"
    if suffix in (".csv", ".tsv", ".txt"):
        with path.open(encoding="utf-8-sig") as file:
            start = file.read(2**16).lower()
        return (
            "dlc"
            if "bodyparts" in start
            else "csv"
            if re.search(r"\bkeypoint\b|track_id.*source", start)
            else "mot"
        )
    if suffix == ".json":
        text = path.read_text(encoding="utf-8-sig")
        if '"pose_keypoints_2d"' in text:
            return "openpose"
        return "posetrack" if text.lstrip()[:1] == "{" and '"frame_id"' in text else "coco"
    if suffix not in _BY_SUFFIX:
        raise LimbtrackError(f"not a track file; those end in .json, {', '.join(_BY_SUFFIX)}")
    return _BY_SUFFIX[suffix]
