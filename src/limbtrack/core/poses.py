"""Bodies as columns of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.skeleton import Skeleton

NO_TRACK = -1
COLUMNS = ("keypoints", "scores", "boxes", "confidence", "track_ids", "sources", "frames", "times")


class Source(IntEnum):
    """Where a pose comes from."""

    DETECTED = 0  # a network saw the body in this frame
    PROPAGATED = 1  # carried between two sightings a fraction of a second apart
    FILLED = 2  # a guess across a gap, in which the body was not seen


SOURCE_NAMES = [source.name.lower() for source in Source]


@dataclass(frozen=True, eq=False)
class Poses:
    """N poses of one skeleton, in pixels. Indexing with a mask, slice or indices picks poses."""

    skeleton: Skeleton
    keypoints: np.ndarray  # (N, J, 2) float32 x and y; NaN where a joint is missing
    scores: np.ndarray  # (N, J) float32 from 0 to 1
    boxes: np.ndarray  # (N, 4) float32 left, top, right, bottom, hidden parts included
    confidence: np.ndarray  # (N,) float32 from 0 to 1
    track_ids: np.ndarray  # (N,) int64; -1 for a pose that belongs to no track
    sources: np.ndarray  # (N,) uint8 values of `Source`
    frames: np.ndarray  # (N,) int64, counted from 0
    times: np.ndarray  # (N,) float64 seconds from the first frame

    @staticmethod
    def of(
        skeleton: Skeleton,
        boxes: np.ndarray,
        keypoints: np.ndarray | float = np.nan,
        scores: np.ndarray | float = 0.0,
        confidence: np.ndarray | float = 1.0,
        track_ids: np.ndarray | int = NO_TRACK,
        sources: np.ndarray | int = Source.DETECTED,
        frames: np.ndarray | int = 0,
        times: np.ndarray | float = 0.0,
    ) -> Poses:
        """One pose for each box. A single number stands for a whole column."""
        count, joints = len(boxes), len(skeleton)
        return Poses(
            skeleton,
            np.full((count, joints, 2), keypoints, np.float32),
            np.full((count, joints), scores, np.float32),
            np.array(boxes, np.float32).reshape(count, 4),
            np.full(count, confidence, np.float32),
            np.full(count, track_ids, np.int64),
            np.full(count, sources, np.uint8),
            np.full(count, frames, np.int64),
            np.full(count, times, np.float64),
        )

    @staticmethod
    def concatenate(skeleton: Skeleton, parts: Sequence[Poses]) -> Poses:
        parts = parts or [Poses.of(skeleton, np.zeros((0, 4)))]
        return Poses(skeleton, *(np.concatenate([getattr(p, c) for p in parts]) for c in COLUMNS))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray | slice | list[int] | int) -> Self:
        rows = [int(rows)] if isinstance(rows, int | np.integer) else rows
        # This runs many times a frame, and `dataclasses.replace` would double its cost.
        picked = object.__new__(type(self))
        vars(picked).update(vars(self), **{name: vars(self)[name][rows] for name in COLUMNS})
        return picked

    def joint(self, name: str) -> np.ndarray:
        """(N, 2) positions of one joint."""
        return self.keypoints[:, self.skeleton.index(name)]

    @property
    def frame_rate(self) -> float | None:
        """The mean rate that the rows' own times imply, if any."""
        seconds = np.ptp(self.times) if len(self) else 0
        return round(float(np.ptp(self.frames) / seconds), 3) if 0 < seconds < np.inf else None

    def as_skeleton(self, skeleton: Skeleton) -> Self:
        """The same poses with joints matched by name. Those that they lack are missing."""
        shared = [name for name in skeleton.joints if name in self.skeleton.joints]
        old, new = self.skeleton.indices(shared), skeleton.indices(shared)
        empty = Poses.of(skeleton, self.boxes)
        empty.keypoints[:, new], empty.scores[:, new] = self.keypoints[:, old], self.scores[:, old]
        return replace(self, skeleton=skeleton, keypoints=empty.keypoints, scores=empty.scores)

    def taken_at(self, frame: int, time: float) -> Self:
        return replace(
            self, frames=np.full(len(self), frame), times=np.full(len(self), float(time))
        )

    def similarity(self, others: Poses, sigma: float) -> np.ndarray:
        """(N, M) keypoint similarity from 0 to 1, over the joints that both poses are sure of."""
        each = geometry.joint_similarity(
            self.keypoints[:, None], others.keypoints, self.boxes[:, None], sigma
        )
        weights = self.scores[:, None] * others.scores
        return np.nansum(each * weights, axis=-1) / (weights.sum(axis=-1) + 1e-6)

    def without_joints_below(self, score: float) -> Self:
        weak = self.scores < score
        keypoints = np.where(weak[..., None], np.float32(np.nan), self.keypoints)
        return replace(self, keypoints=keypoints, scores=np.where(weak, np.float32(0), self.scores))


def groups(keys: np.ndarray) -> list[np.ndarray]:
    """The row indices of each distinct key, in ascending order of key and then of row."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
