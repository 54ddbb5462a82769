"""When each frame was taken, and from what viewpoint."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Timeline(NamedTuple):
    """Known at some frames, and interpolated between them."""

    clock_frames: np.ndarray
    clock_times: np.ndarray
    pan_frames: np.ndarray
    pans: np.ndarray  # (N, 2)
    cuts: np.ndarray  # the frames at which a new shot is first noticed

    @staticmethod
    def concatenate(parts: Sequence[Timeline]) -> Timeline:
        return Timeline(*map(np.concatenate, zip(*parts, strict=True)))

    def only_at(self, frames: np.ndarray) -> Timeline:
        frames = np.unique(frames)
        return Timeline(frames, self.times(frames), frames, self.box_pans(frames)[:, :2], self.cuts)

    def times(self, frames: np.ndarray) -> np.ndarray:
        return np.interp(frames, self.clock_frames, self.clock_times)

    def box_pans(self, frames: np.ndarray) -> np.ndarray:
        """(N, 4): subtract it from boxes to fix them to the background."""
        x, y = (np.interp(frames, self.pan_frames, pan) for pan in self.pans.T)
        return np.column_stack([x, y, x, y])

    def shots(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, frames, side="right")
