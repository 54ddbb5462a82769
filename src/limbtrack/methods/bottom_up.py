"""What the methods that read the parts network share."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import Poses
from limbtrack.core.threads import ahead
from limbtrack.methods.method import Method
from limbtrack.models import parts_codec
from limbtrack.models.manifest import PARTS_NUMBERS_FILE
from limbtrack.models.model import Model
from limbtrack.models.parts import Evidence, Parts
from limbtrack.tracking import tracklets
from limbtrack.tracking.association import THOROUGH
from limbtrack.tracking.tracklets import Advance, Tracklets
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame

DOUBT = 0.35
LEAST_TRACKED = 0.25
_TERMS = (
    "calibration.scores",
    "calibration.heat",
    "layout",
    "geometric",
    "conditioned",
    "temporal",
    "person",
)
Find = Callable[[Picture, Evidence], Poses]
Follow = Callable[[Iterable[tuple[Frame, Evidence]]], Iterator[tuple[Frame, Poses]]]


def load_parts(model: Model) -> Parts:
    if not model.path.is_dir():
        raise LimbtrackError(f"{model.path}: another tool's model works with the auto method only")
    parts = Parts.load(model.path, model.device)
    heads = parts_codec.heads(len(parts.skeleton)).items()
    wrong = [n for n, head in heads if len(parts.numbers.get(f"{n}.out.bias", ())) != head.outputs]
    if wrong := wrong + [name for name in _TERMS if name not in parts.numbers]:
        raise LimbtrackError(f"{model.path / PARTS_NUMBERS_FILE}: has no {wrong[0]} that fit")
    return parts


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
