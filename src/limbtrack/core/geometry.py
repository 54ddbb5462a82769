"""Boxes and affine maps.

Points are (x, y) pixels with (0, 0) at the centre of the top-left pixel. A box is
(left, top, right, bottom) in the same coordinates. Leading axes broadcast.
"""

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: np.ndarray) -> np.ndarray:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    extent = np.maximum(sizes(boxes), 0)
    return extent[..., 0] * extent[..., 1]


def boxes_around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], axis=-1)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], sizes(boxes)], axis=-1)


def extents(points: np.ndarray) -> np.ndarray:
    """The box around (..., N, 2) points, ignoring NaN; NaN where there is no point."""
    low = np.fmin.reduce(points, axis=-2, initial=np.nan)
    return np.concatenate([low, np.fmax.reduce(points, axis=-2, initial=np.nan)], axis=-1)


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The common box, which has a negative size where there is none."""
    low = np.maximum(a[..., :2], b[..., :2])
    return np.concatenate([low, np.minimum(a[..., 2:], b[..., 2:])], axis=-1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union. For every pair, pass `a[:, None]`."""
    # Axis by axis, because NumPy is slow over a last axis of length 2.
    width = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    height = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    common = np.maximum(width, 0) * np.maximum(height, 0)
    return common / np.maximum(areas(a) + areas(b) - common, 1e-9)


def contains(boxes: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = points[..., 0], points[..., 1]
    return (x >= boxes[..., 0]) & (y >= boxes[..., 1]) & (x <= boxes[..., 2]) & (y <= boxes[..., 3])


def picture_box(height: int, width: int) -> np.ndarray:
    return np.array([-0.5, -0.5, width - 0.5, height - 0.5], np.float32)


def affine(
    source: np.ndarray, target: np.ndarray, scale: float, angle: float = 0.0, mirror: bool = False
) -> np.ndarray:
    """The 2x3 map that takes `source` to `target`, mirroring, turning and scaling about it."""
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) * [-1 if mirror else 1, 1]
    return np.column_stack([linear, target - linear @ source])


def transform(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def suppress(overlap: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Greedy suppression: indices, best first, that no better kept one overlaps."""
    dropped = np.zeros(len(scores), bool)
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        if not dropped[index]:
            kept.append(index)
            dropped |= overlap[index]
    return np.array(kept, dtype=np.intp)


def joint_similarity(
    a: np.ndarray, b: np.ndarray, boxes: np.ndarray, sigmas: np.ndarray | float
) -> np.ndarray:
    """COCO's keypoint similarity, joint by joint, of (..., J, 2) points on bodies in `boxes`."""
    distance = np.square(a[..., 0] - b[..., 0]) + np.square(a[..., 1] - b[..., 1])
    return np.exp(-np.minimum(distance / joint_tolerances(boxes, sigmas), 30))


def joint_tolerances(boxes: np.ndarray, sigmas: np.ndarray | float) -> np.ndarray:
    """The squared distances at which that similarity is 1/e."""
    body_area = 0.53 * np.maximum(areas(boxes), 1)[..., None]  # a body fills about half its box
    return 8 * body_area * np.square(sigmas)


def mean_where(values: np.ndarray, mask: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the chosen values, or 0 where none is chosen."""
    return np.where(mask, values, 0).sum(axis=axis) / np.maximum(mask.sum(axis=axis), 1)


def body_sizes(boxes: np.ndarray) -> np.ndarray:
    """A body's length, whichever way it lies: its box's diagonal."""
    return np.maximum(np.hypot(boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]), 1)


def padded_extents(points: np.ndarray) -> np.ndarray:
    """A box for a body of which only the joints are known."""
    tight = extents(points)
    return boxes_around(centres(tight), sizes(tight) + 0.14 * body_sizes(tight)[..., None])
