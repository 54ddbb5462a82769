"""One pose for each proposed box, and one box for each body."""

from dataclasses import replace

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models.model import Model
from limbtrack.models.stages import Detections, Proposals, Reader
from limbtrack.video.picture import Picture

MIN_JOINT_SCORE = 0.1
_SAME_POSE = 0.7  # two poses this similar are one body
_WORTH_A_SECOND_LOOK = 0.4
_SURE_JOINT = 0.3
_STICKS_OUT, _FOREARM = 0.015, 0.1  # body sizes
_OUTWARDS = np.array([-1, -1, 1, 1])


def proposals_from(expected: Poses, picture: Picture, support: np.ndarray) -> Proposals:
    boxes = geometry.intersections(expected.boxes, picture.box)
    return Proposals(boxes, support, expected.without_joints_below(0.3))


def distinct(poses: Poses, min_confidence: float, most: int | None = None) -> np.ndarray:
    """The rows of each body's best pose, best first."""
    rows = np.flatnonzero(poses.confidence >= min_confidence)
    poses = poses[rows]
    same = poses.similarity(poses, 0.075) > _SAME_POSE
    same |= geometry.iou(poses.boxes[:, None], poses.boxes) > 0.85
    return rows[geometry.suppress(same, poses.confidence)[:most]]


def read_whole(reader: Reader, picture: Picture, proposals: Proposals) -> Poses:
    """A pose for each proposal, read again in a wider box where a limb leaves the first."""
    poses, boxes = reader.read(picture, proposals), proposals.boxes
    reach = geometry.extents(poses.without_joints_below(_SURE_JOINT).keypoints)
    beyond = np.fmax((reach - boxes) * _OUTWARDS, 0) / geometry.body_sizes(boxes)[:, None]
    cut = (beyond.max(axis=1) > _STICKS_OUT) & (poses.confidence >= _WORTH_A_SECOND_LOOK)
    if not (reader.cheap and cut.any()):
        return poses
    # The joint that shows may be an elbow, with a forearm still to come.
    room = (beyond + _FOREARM * (beyond > _STICKS_OUT)) * geometry.body_sizes(boxes)[:, None]
    wider = replace(poses, boxes=boxes + room * _OUTWARDS)[cut]
    again = reader.read(picture, proposals_from(wider, picture, proposals.support[cut]))
    rows = np.arange(len(poses))
    rows[cut] = len(poses) + np.arange(len(again))
    return Poses.concatenate(poses.skeleton, [poses, again])[rows]


def find_poses(
    model: Model, picture: Picture, detections: Detections, min_confidence: float
) -> Poses:
    """Everybody in a picture that stands alone."""
    likely = detections.scores > max(0.3 * min_confidence, model.finder.least_useful_score)
    support = detections.scores[likely]
    poses = model.reader.read(picture, Proposals(detections.boxes[likely], support))
    if model.reader.cheap:
        # A pose frames its body better than the detector does.
        rows = distinct(poses, min(min_confidence, _WORTH_A_SECOND_LOOK))
        poses, again = poses[rows], poses.confidence[rows] >= _WORTH_A_SECOND_LOOK
        framed = proposals_from(poses[again], picture, support[rows][again])
        both = _blended(poses[again], model.reader.read(picture, framed))
        poses = Poses.concatenate(poses.skeleton, [both, poses[~again]])
    return poses[distinct(poses, min_confidence, model.max_bodies)]


def _blended(a: Poses, b: Poses) -> Poses:
    """Two looks at the same bodies as one. The surer has most of the say on each joint."""
    share = ((b.scores**3 + 1e-6) / (a.scores**3 + b.scores**3 + 2e-6))[..., None]
    return replace(
        a,
        keypoints=a.keypoints + share * (b.keypoints - a.keypoints),
        scores=(a.scores + b.scores) / 2,
        boxes=(a.boxes + b.boxes) / 2,
        confidence=(a.confidence + b.confidence) / 2,
    )
