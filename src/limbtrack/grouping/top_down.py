"""One pose for each proposed box, and one box for each body."""

from dataclasses import replace

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models.model import Model
from limbtrack.models.stages import Detections, Proposals
from limbtrack.video.picture import Picture

MIN_JOINT_SCORE = 0.1
_SAME_POSE = 0.7  # two poses this similar are one body
_WORTH_A_SECOND_LOOK = 0.4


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
