"""The default: a detector on key frames, and the person network wherever somebody is expected."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from threading import Thread

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.core.threads import side_by_side
from limbtrack.grouping import top_down
from limbtrack.methods.method import Method
from limbtrack.models.model import Model
from limbtrack.models.stages import Proposals, Reader
from limbtrack.tracking import tracklets
from limbtrack.tracking.association import LIVE
from limbtrack.tracking.camera import Camera
from limbtrack.tracking.follower import KEY_FRAME_INTERVAL, Follower
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame

DOUBT = 0.45
_PHOTOS_AT_ONCE = 3  # the networks stay busy while one photo's crops are cut and decoded
_STANDING = np.array([[0.0, 0, 100, 260]])


def auto(model: Model, every_frame: bool) -> Method:
    def photos(pictures: Iterable[Picture], min_confidence: float) -> Iterator[Poses]:
        def find(picture: Picture) -> Poses:
            return top_down.find_poses(model, picture, model.finder.detect(picture), min_confidence)

        return side_by_side(find, pictures, _PHOTOS_AT_ONCE)

    if model.reader.cheap:
        Thread(target=_warm_up, args=[model.reader]).start()
    interval = 0.0 if every_frame else KEY_FRAME_INTERVAL
    video = partial(tracklets.from_video, model, interval)
    return Method(model.skeleton, photos, video, DOUBT, interval, lambda: _Live(model, interval))


def _warm_up(reader: Reader) -> None:
    """Load the person network for a standing body, while the detector is being loaded."""
    with suppress(LimbtrackError):  # the first real read reports it
        reader.read(Picture(np.zeros((1, 1), np.uint8)), Proposals(_STANDING, np.ones(1)))


class _Live:
    def __init__(self, model: Model, interval: float) -> None:
        self._model, self._interval = model, interval
        self._follower, self._camera = Follower(model, LIVE), Camera()
        self._boxes, self._key_time = np.zeros((0, 4)), -np.inf

    def __call__(self, frame: Frame) -> Poses:
        viewpoint, detections = self._camera.update(frame.picture, self._boxes), None
        if viewpoint.cut or frame.time - self._key_time >= self._interval:
            detections, self._key_time = self._model.finder.detect(frame.picture), frame.time
        poses, _ = self._follower.step(frame, viewpoint, detections)
        self._boxes = poses.boxes
        return poses
