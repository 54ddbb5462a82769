"""One pose for each proposed box, and one box for each body."""

from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models.model import Detections, Model
from limbtrack.video.picture import Picture

MIN_JOINT_SCORE = 0.1
_MIN_DETECTION = 0.1
_SAME_POSE = 0.6  # two poses this similar are one body


class Proposals(NamedTuple):
    boxes: np.ndarray  # (N, 4)
    support: np.ndarray  # (N,): how strongly the detector believes in each
    anchors: np.ndarray  # (N, 2), NaN where unknown


def proposals_from(
    expected: Poses, model: Model, picture: Picture, support: np.ndarray
) -> Proposals:
    anchors = model.manifest.anchors(expected.without_joints_below(0.3).keypoints)
    return Proposals(geometry.intersections(expected.boxes, picture.box), support, anchors)


def read_poses(model: Model, picture: Picture, proposals: Proposals) -> Poses:
    """One pose for each proposal, in their order, with every joint placed."""
    reading = model.read(picture, proposals.boxes, proposals.anchors)
    confidence = (proposals.support * reading.presence) ** 0.3 * reading.quality**0.6
    scores = reading.scores * geometry.contains(picture.box, reading.keypoints)
    # The whole body holds at least what shows.
    corners = np.concatenate([reading.boxes, reading.visible_boxes], axis=1).reshape(-1, 4, 2)
    return Poses.of(
        model.skeleton, geometry.extents(corners), reading.keypoints, scores, confidence
    )


def distinct(poses: Poses, model: Model, min_confidence: float) -> np.ndarray:
    """The rows of each body's best pose, best first."""
    rows = np.flatnonzero(poses.confidence >= min_confidence)
    poses = poses[rows]
    same = poses.similarity(poses, 0.075) > _SAME_POSE
    same |= geometry.iou(poses.boxes[:, None], poses.boxes) > 0.85
    return rows[geometry.suppress(same, poses.confidence)[: model.manifest.max_bodies]]


def find_poses(
    model: Model, picture: Picture, detections: Detections, min_confidence: float
) -> Poses:
    """Everybody in a picture that stands alone."""
    likely = np.flatnonzero(detections.scores > max(0.3 * min_confidence, _MIN_DETECTION))
    anchors = np.full((len(likely), 2), np.nan)
    proposals = Proposals(detections.boxes[likely], detections.scores[likely], anchors)
    poses = read_poses(model, picture, proposals)
    return poses[distinct(poses, model, min_confidence)]
