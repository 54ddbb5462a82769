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
_POSE_SIGMA, _SAME_JOINT = 0.075, 0.12  # tolerances, as COCO's sigmas are
_WORTH_A_SECOND_LOOK = 0.4
_SURE_JOINT = 0.4
_STICKS_OUT, _ARM = 0.02, 0.17  # body sizes
_LARGE = 0.33  # of the picture's shorter side


def proposals_from(expected: Poses, picture: Picture, support: np.ndarray) -> Proposals:
    boxes = geometry.intersections(expected.boxes, picture.box)
    return Proposals(boxes, support, expected.without_joints_below(0.3))


def distinct(poses: Poses, min_confidence: float, most: int | None = None) -> np.ndarray:
    """The rows of each body's best pose, best first."""
    rows = np.flatnonzero(poses.confidence >= min_confidence)
    poses = poses[rows]
    same = poses.similarity(poses, _POSE_SIGMA) > _SAME_POSE
    same |= geometry.iou(poses.boxes[:, None], poses.boxes) > 0.85
    return rows[geometry.suppress(same, poses.confidence)[:most]]


def read_whole(reader: Reader, picture: Picture, proposals: Proposals) -> Poses:
    """A pose for each proposal. Boxes often miss an outstretched limb, so some get a wider look."""
    poses, boxes = reader.read(picture, proposals), proposals.boxes
    sizes, real = geometry.body_sizes(boxes), poses.confidence >= _WORTH_A_SECOND_LOOK
    roomy = boxes + _ARM * sizes[:, None] * np.array([-1, 0, 1, 0])
    # Beside somebody else, the arm that a wider look finds may be theirs.
    alone = (geometry.iou(roomy[:, None], boxes[real]) > 0).sum(axis=1) == 1
    wanted = real & alone & (sizes > _LARGE * min(picture.shape))
    wanted &= geometry.sizes(boxes)[:, 0] < 0.6 * geometry.sizes(boxes)[:, 1]
    if not (reader.cheap and wanted.any()):
        return poses
    wider = replace(poses, boxes=roomy)[wanted]
    again = reader.read(picture, proposals_from(wider, picture, proposals.support[wanted]))
    reach = geometry.extents(again.without_joints_below(_SURE_JOINT).keypoints)
    beyond = np.maximum(boxes[wanted, 0] - reach[:, 0], reach[:, 2] - boxes[wanted, 2])
    better, rows = np.flatnonzero(beyond > _STICKS_OUT * sizes[wanted]), np.arange(len(poses))
    rows[rows[wanted][better]] = len(poses) + better
    return Poses.concatenate(poses.skeleton, [poses, again])[rows]


def find_poses(
    model: Model, picture: Picture, detections: Detections, min_confidence: float
) -> Poses:
    """Everybody in a picture that stands alone."""
    likely = detections.scores > max(0.3 * min_confidence, model.finder.least_useful_score)
    support = detections.scores[likely]
    poses = read_whole(model.reader, picture, Proposals(detections.boxes[likely], support))
    if model.reader.cheap:
        rows = distinct(poses, min(min_confidence, _WORTH_A_SECOND_LOOK))
        poses, again = poses[rows], poses.confidence[rows] >= _WORTH_A_SECOND_LOOK
        both = read_again(model.reader, picture, poses[again], support[rows][again])
        poses = Poses.concatenate(poses.skeleton, [both, poses[~again]])
    return poses[distinct(poses, min_confidence, model.max_bodies)]


def read_again(reader: Reader, picture: Picture, first: Poses, support: np.ndarray) -> Poses:
    """The poses, blended with a second look. A pose frames its body better than a detector does."""
    framed = proposals_from(first, picture, support)._replace(again=True)
    return _blended(first, reader.read(picture, framed))


def _blended(a: Poses, b: Poses) -> Poses:
    """Two looks at the same bodies as one, which is the surer the better they agree."""
    share = (b.scores + 1e-6) / (a.scores + b.scores + 2e-6)
    # Half way between two different limbs is on neither.
    alike = geometry.joint_similarity(a.keypoints, b.keypoints, a.boxes, _SAME_JOINT) > 0.5
    share = np.where(alike, share, share.round())[..., None]
    agreement = a.similarity(b, _POSE_SIGMA).diagonal()
    return replace(
        a,
        keypoints=a.keypoints + share * (b.keypoints - a.keypoints),
        scores=(a.scores + b.scores) / 2,
        boxes=(a.boxes + b.boxes) / 2,
        confidence=(a.confidence + b.confidence) / 2 * agreement**0.5,
    )
