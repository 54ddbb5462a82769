"""One pose for each proposed box, and one box for each body."""

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models.model import Model
from limbtrack.models.stages import Detections, Proposals
from limbtrack.video.picture import Picture

MIN_JOINT_SCORE = 0.1
_SAME_POSE = 0.7  # two poses this similar are one body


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
    poses = model.reader.read(
        picture, Proposals(detections.boxes[likely], detections.scores[likely])
    )
    return poses[distinct(poses, min_confidence, model.max_bodies)]
