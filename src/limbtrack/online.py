"""Tracking one frame at a time, with no look ahead."""

from os import PathLike

import numpy as np

from limbtrack import methods
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.grouping.top_down import MIN_JOINT_SCORE
from limbtrack.models.model import Model, as_model
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame


class Tracker:
    """Follows the bodies in one video. Every tracker has its own ids, counted from 0."""

    def __init__(
        self,
        model: Model | str | PathLike[str] | None = None,
        *,
        method: str = "auto",
        device: str = "cpu",
        every_frame: bool = False,
    ) -> None:
        self.model = as_model(model, device)
        start = methods.choose(method, self.model, every_frame=every_frame).live
        if start is None:
            raise LimbtrackError(f"{method} needs the whole video; auto and embeddings work live")
        self._start = start
        self.reset()

    def reset(self) -> None:
        """Forget everybody, to start on another video."""
        self._step, self._time, self._count = self._start(), -np.inf, 0

    def update(self, frame: np.ndarray, time: float) -> Poses:
        """The poses, by track id, in a (height, width, 3) RGB frame taken at `time` seconds."""
        return self.follow(Frame(self._count, float(time), Picture(frame)))

    def follow(self, frame: Frame) -> Poses:
        if not self._time < frame.time < np.inf:
            raise LimbtrackError(f"times must increase, but {frame.time} follows {self._time}")
        self._time, self._count = frame.time, self._count + 1
        poses = self._step(frame)
        return poses[np.argsort(poses.track_ids)].without_joints_below(MIN_JOINT_SCORE)
