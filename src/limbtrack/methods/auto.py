"""The default: a detector on key frames, and the person network wherever somebody is expected."""

from collections.abc import Iterable, Iterator
from functools import partial

from limbtrack.core.poses import Poses
from limbtrack.core.threads import ahead
from limbtrack.grouping import top_down
from limbtrack.methods.method import Method
from limbtrack.models.model import Model
from limbtrack.tracking import tracklets
from limbtrack.tracking.follower import KEY_FRAME_INTERVAL
from limbtrack.video.picture import Picture

_DOUBT = 0.45


def auto(model: Model, every_frame: bool) -> Method:
    def photos(pictures: Iterable[Picture], min_confidence: float) -> Iterator[Poses]:
        detected = ((picture, model.finder.detect(picture)) for picture in pictures)
        for picture, detections in ahead(detected, 2):
            yield top_down.find_poses(model, picture, detections, min_confidence)

    interval = 0.0 if every_frame else KEY_FRAME_INTERVAL
    video = partial(tracklets.from_video, model, interval)
    return Method(model.skeleton, photos, video, _DOUBT, interval)
