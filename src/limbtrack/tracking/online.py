"""Tracking one frame at a time, with no look ahead."""

from os import PathLike

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.grouping.top_down import MIN_JOINT_SCORE
from limbtrack.models.model import Model, as_model
from limbtrack.tracking.association import LIVE
from limbtrack.tracking.camera import Camera
from limbtrack.tracking.follower import KEY_FRAME_INTERVAL, Follower
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame


class Tracker:
    """Follows the bodies in one video. Every tracker has its own ids, counted from 0."""

    def __init__(
        self,
        model: Model | str | PathLike[str] | None = None,
        *,
        device: str = "cpu",
        every_frame: bool = False,
    ) -> None:
        self.model = as_model(model, device)
        self._key_interval = 0.0 if every_frame else KEY_FRAME_INTERVAL
        self.reset()

    def reset(self) -> None:
        """Forget everybody, to start on another video."""
        self._follower, self._camera = Follower(self.model, LIVE), Camera()
        self._boxes = np.zeros((0, 4))
        self._time = self._key_time = -np.inf
        self._count = 0

    def update(self, frame: np.ndarray, time: float) -> Poses:
        """The poses, by track id, in a (height, width, 3) RGB frame taken at `time` seconds."""
        return self.follow(Frame(self._count, float(time), Picture(frame)))

    def follow(self, frame: Frame) -> Poses:
        if not self._time < frame.time < np.inf:
            raise LimbtrackError(f"times must increase, but {frame.time} follows {self._time}")
        self._time, self._count = frame.time, self._count + 1
        viewpoint = self._camera.update(frame.picture, self._boxes)
        detections = None
        if viewpoint.cut or frame.time - self._key_time >= self._key_interval:
            detections, self._key_time = self.model.finder.detect(frame.picture), frame.time
        poses, _ = self._follower.step(frame, viewpoint, detections)
        self._boxes = poses.boxes
        return poses[np.argsort(poses.track_ids)].without_joints_below(MIN_JOINT_SCORE)
