"""What the methods that read the parts network share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.core.threads import ahead
from limbtrack.methods.method import Method
from limbtrack.models.model import Model
from limbtrack.models.parts import Evidence, Parts
from limbtrack.tracking import tracklets
from limbtrack.tracking.association import THOROUGH
from limbtrack.tracking.tracklets import Advance, Tracklets
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame

DOUBT = 0.35
LEAST_TRACKED = 0.25
Find = Callable[[Picture, Evidence], Poses]
Follow = Callable[[Iterable[tuple[Frame, Evidence]]], Iterator[tuple[Frame, Poses]]]


def load_parts(model: Model) -> Parts:
    if not model.path.is_dir():
        raise LimbtrackError(f"{model.path}: another tool's model works with the auto method only")
    return Parts.load(model.path, model.device)


def in_view(poses: Poses, picture: Picture, min_confidence: float) -> Poses:
    poses.scores[~geometry.contains(picture.box, poses.keypoints)] = 0
    return poses[poses.confidence >= min_confidence]


def bottom_up(parts: Parts, find: Find, follow: Follow | None = None) -> Method:
    """Without a `follow` of its own, a method's poses go through the default matching."""

    def photos(pictures: Iterable[Picture], min_confidence: float) -> Iterator[Poses]:
        for picture, evidence in ahead(((p, parts.see(p)) for p in pictures), 2):
            yield in_view(find(picture, evidence), picture, min_confidence)

    def video(frames: Iterable[Frame], advance: Advance) -> Tracklets:
        seen = ahead(((frame, parts.see(frame.picture)) for frame in ahead(frames, 4)), 2)
        found = (follow or partial(_one_by_one, find))(seen)
        sure = ((frame, in_view(poses, frame.picture, LEAST_TRACKED)) for frame, poses in found)
        return tracklets.from_sightings(parts.skeleton, sure, None if follow else THOROUGH, advance)

    return Method(parts.skeleton, photos, video, DOUBT)


def _one_by_one(
    find: Find, seen: Iterable[tuple[Frame, Evidence]]
) -> Iterator[tuple[Frame, Poses]]:
    return ((frame, find(frame.picture, evidence)) for frame, evidence in seen)
