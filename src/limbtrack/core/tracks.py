"""A whole recording's poses, with their identities and where they came from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import COLUMNS, NO_TRACK, Poses

MAX_DENSE_BYTES = 4 * 2**30


def check_rate(fps: float | None, name: object) -> None:
    if fps is not None and not 0.001 <= fps <= 100_000:
        raise LimbtrackError(f"{name}: the frame rate must be from 0.001 to 100000, not {fps}")


@dataclass(frozen=True)
class VideoInfo:
    """What is known of the footage. The size is the one a player shows."""

    name: str = ""
    width: int | None = None
    height: int | None = None
    fps: float | None = None
    frame_count: int = 0
    images: tuple[str, ...] = ()  # for a set of photos, the file that each frame number stands for
    damage: str = ""  # what part of the file could not be read, if any
    names: dict[int, str] = field(default_factory=dict)  # what a user calls each track id
    metres_per_pixel: float | None = None


@dataclass(frozen=True, eq=False)
class Tracks(Poses):
    """One pose per body per frame, ordered by frame and then by track id."""

    video: VideoInfo = field(default_factory=VideoInfo)
    provenance: dict[str, Any] = field(default_factory=dict)  # the model and the settings

    @staticmethod
    def collect(poses: Poses, video: VideoInfo, provenance: dict[str, Any] | None = None) -> Tracks:
        order = np.lexsort((poses.track_ids, poses.frames))
        columns = {column: getattr(poses, column)[order] for column in COLUMNS}
        return Tracks(poses.skeleton, video=video, provenance=provenance or {}, **columns)

    def __repr__(self) -> str:
        return (
            f"Tracks({len(self.ids)} identities, {len(self)} poses, {self.frame_count} frames, "
            f"{len(self.skeleton)} joints)"
        )

    @property
    def ids(self) -> np.ndarray:
        """The distinct track ids, ascending: the order of `to_numpy`'s second axis."""
        return np.unique(self.track_ids[self.track_ids != NO_TRACK])

    @property
    def frame_count(self) -> int:
        return max(self.video.frame_count, int(self.frames.max(initial=-1)) + 1)

    def frame_times(self) -> np.ndarray:
        """Every frame's time. Those of frames with nobody in them are interpolated."""
        frames, first_rows = np.unique(self.frames, return_index=True)
        everything, step = (
            np.arange(self.frame_count),
            1 / (self.video.fps or self.frame_rate or np.nan),
        )
        if not len(frames):
            return everything * step
        beyond = everything - everything.clip(frames[0], frames[-1])
        return np.interp(everything, frames, self.times[first_rows]) + np.where(
            beyond, beyond * step, 0
        )

    def with_ids(self, track_ids: np.ndarray) -> Tracks:
        return Tracks.collect(replace(self, track_ids=track_ids), self.video, self.provenance)

    def at(self, frame: int) -> Tracks:
        """The poses of one frame."""
        return self[slice(*np.searchsorted(self.frames, [frame, frame + 1]))]

    def track(self, track_id: int) -> Tracks:
        """The poses of one identity."""
        return self[self.track_ids == track_id]

    def to_numpy(self) -> np.ndarray:
        """(frames, identities, joints, 3) float32 x, y and score; NaN where there is no pose."""
        ids, tracked = self.ids, self[self.track_ids != NO_TRACK]
        shape = self.frame_count, len(ids), len(self.skeleton), 3
        if 4 * np.prod(shape, dtype=float) > MAX_DENSE_BYTES:
            raise LimbtrackError(
                f"{shape[0]} frames of {shape[1]} identities need over {MAX_DENSE_BYTES >> 30} GiB "
                "as one array; pick identities first, or use the columns"
            )
        dense = np.full(shape, np.nan, np.float32)
        values = np.concatenate([tracked.keypoints, tracked.scores[..., None]], axis=-1)
        dense[tracked.frames, np.searchsorted(ids, tracked.track_ids)] = values
        return dense

    def save(self, path: str | PathLike[str], format: str | None = None) -> None:
        """Write a file in the format that is named, or that the extension implies."""
        from limbtrack import formats  # here, because formats are built on the core

        formats.save([self], path, format)
