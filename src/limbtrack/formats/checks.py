"""Limits and sanity checks that every reader and writer shares."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import NO_TRACK
from limbtrack.core.tracks import Tracks, check_rate

MAX_TEXT_BYTES = 2**30
MAX_CELLS = 200_000_000  # numbers in a format that has a slot for every identity in every frame
MAX_COORDINATE = 1e7
_MALFORMED = (
    ValueError, KeyError, IndexError, TypeError, AttributeError, OverflowError, RecursionError,
    EOFError, OSError, csv.Error, zipfile.BadZipFile, zlib.error, NotImplementedError,
)  # fmt: skip


@contextmanager
def parsing(path: Path, problems: tuple[type[Exception], ...] = _MALFORMED) -> Iterator[None]:
    """Turn whatever a malformed file raises into one line that names it."""
    try:
        with np.errstate(over="ignore"):  # `validate` refuses what overflows
            yield
    except LimbtrackError as error:
        raise (
            error if str(error).startswith(f"{path}") else LimbtrackError(f"{path}: {error}")
        ) from None
    except UnicodeDecodeError:
        raise LimbtrackError(f"{path}: not UTF-8 text; save it again as UTF-8") from None
    except problems as error:
        cause = (
            f"{error} is missing" if isinstance(error, KeyError) else " ".join(str(error).split())
        )
        raise LimbtrackError(f"{path}: cannot be read: {cause[:200]}") from error


def validate(tracks: Tracks) -> None:
    check_rate(tracks.video.fps, "its header")
    if (tracks.frames < 0).any():
        raise LimbtrackError("it has a frame number before the first")
    if any((np.abs(values) > MAX_COORDINATE).any() for values in (tracks.boxes, tracks.keypoints)):
        raise LimbtrackError(f"it has coordinates beyond {MAX_COORDINATE:.0f} pixels")
    if np.isinf(tracks.times).any() or not np.isfinite(tracks.confidence).all():
        raise LimbtrackError("it has times or scores that are not finite")


def check_dense(*shape: int) -> None:
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise LimbtrackError(
            f"this format has a slot for every identity in every frame, and {shape[0]} frames of "
            f"{shape[1]} identities are over its limit of {MAX_CELLS} numbers; "
            "choose people or a time range, or use parquet"
        )


def identified(tracks: Tracks) -> Tracks:
    """For formats with one slot per identity: poses without one are numbered within each frame."""
    if tracks.video.images or (tracks.track_ids == NO_TRACK).any():
        slots = np.arange(len(tracks)) - np.searchsorted(tracks.frames, tracks.frames)
        loose = (tracks.track_ids == NO_TRACK) | bool(tracks.video.images)
        first = tracks.track_ids[~loose].max(initial=-1) + 1
        tracks = tracks.with_ids(np.where(loose, first + slots, tracks.track_ids))
    if ((np.diff(tracks.frames) == 0) & (np.diff(tracks.track_ids) == 0)).any():
        raise LimbtrackError("an identity appears twice in one frame; run `limbtrack link` first")
    return tracks
