"""When each frame was taken, and from what viewpoint."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Timeline:
    """Known at some frames, and interpolated between them."""

    clock_frames: np.ndarray
    clock_times: np.ndarray
    pan_frames: np.ndarray
    pans: np.ndarray  # (N, 2)
    cuts: np.ndarray  # the frames at which a new shot is first noticed

    def times(self, frames: np.ndarray) -> np.ndarray:
        return np.interp(frames, self.clock_frames, self.clock_times)

    def box_pans(self, frames: np.ndarray) -> np.ndarray:
        """(N, 4): subtract it from boxes to fix them to the background."""
        x, y = (np.interp(frames, self.pan_frames, pan) for pan in self.pans.T)
        return np.column_stack([x, y, x, y])

    def shots(self, frames: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.cuts, frames, side="right")
