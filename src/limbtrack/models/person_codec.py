"""What the person network is shown and what its maps mean: targets beside decoding.

The output is one stack of maps at stride 8. For each joint it has a location logit, an x and a y
offset in cells, and a score logit. After those come ten values for the whole person, each a
weighted mean of a value map under the softmax of its own attention map: the box of the visible
body, the box of the whole body, and logits for "somebody is here" and "the pose is right".
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry

STRIDE = 8
ZOOM = 1.3  # the maps are coarse, so small bodies gain from enlarging
POOLED_VALUES = 10
HINT_CHANNELS = 2
EDGE_UNIT = 32.0  # pixels in one unit of a box edge's offset
_TARGET_SIGMA = 0.55  # cells
_NEIGHBOURS = np.array([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])


class Reading(NamedTuple):
    """What the network says of N crops."""

    keypoints: np.ndarray  # (N, J, 2)
    scores: np.ndarray  # (N, J)
    visible_boxes: np.ndarray  # (N, 4)
    boxes: np.ndarray  # (N, 4), hidden parts included
    presence: np.ndarray  # (N,)
    quality: np.ndarray  # (N,), the expected keypoint similarity


def channel_count(joints: int) -> int:
    return 4 * joints + 2 * POOLED_VALUES


@cache
def cell_centres(rows: int, columns: int, stride: int = STRIDE) -> np.ndarray:
    """(2, rows * columns): each cell's x and y in input pixels."""
    y, x = np.indices((rows, columns), dtype=np.float32).reshape(2, -1)
    return np.stack([x, y]) * stride + (stride - 1) / 2


def cells_at(points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    rows, columns = shape[0] // STRIDE, shape[1] // STRIDE
    x, y = np.clip((points + 0.5) // STRIDE, 0, [columns - 1, rows - 1]).astype(np.intp).T
    return (y * columns + x).T


def crop_scale(boxes: np.ndarray, shape: tuple[int, int], margin: float) -> np.ndarray:
    """Crop pixels per picture pixel that fit each box, with its margin, into (height, width)."""
    extent = np.maximum(geometry.sizes(boxes), 1) * margin
    return np.minimum(shape[1] / extent[..., 0], shape[0] / extent[..., 1])


def choose_crops(
    boxes: np.ndarray, shapes: Sequence[tuple[int, int]], margin: float, zoom: float = ZOOM
) -> tuple[np.ndarray, np.ndarray]:
    """For each box the first of `shapes` that shows it nearly at its best, and its scale there.

    Enlarging by more than `zoom` counts as no better.
    """
    scales = np.stack([crop_scale(boxes, shape, margin) for shape in shapes])
    choices = (scales >= 0.92 * np.minimum(scales.max(axis=0), zoom)).argmax(axis=0)
    return choices, scales[choices, np.arange(len(boxes))]


def encode_hints(boxes: np.ndarray, anchors: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(N, 2, rows, columns) maps that say who is meant: a box, and a blob on the anchor point.

    Both are in crop pixels. A NaN anchor leaves its map empty.
    """
    rows, columns = shape[0] // STRIDE, shape[1] // STRIDE
    cells = cell_centres(rows, columns)
    depth = np.minimum(cells - boxes[:, :2, None], boxes[:, 2:, None] - cells).min(axis=1)
    inside = np.clip(depth / STRIDE + 0.5, 0, 1)
    distance = np.square(cells - anchors[:, :, None]).sum(axis=1)
    blob = np.nan_to_num(np.exp(-np.minimum(distance / (2 * (1.5 * STRIDE) ** 2), 30)))
    return np.stack([inside, blob], axis=1).reshape(-1, 2, rows, columns).astype(np.float32)


def encode_joints(
    keypoints: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Targets for (N, J, 2) finite joints.

    Returns the nine cells around each joint, (N, J, 9), a distribution over those cells, and
    the offsets from them, (N, 2, J, 9).
    """
    rows, columns = shape[0] // STRIDE, shape[1] // STRIDE
    near = neighbourhoods(rows, columns)[cells_at(keypoints, shape)]
    offsets = keypoints.transpose(0, 2, 1)[..., None] - cell_centres(rows, columns)[
        :, near
    ].swapaxes(0, 1)
    offsets /= STRIDE
    return near, softmax(-np.square(offsets).sum(axis=1) / (2 * _TARGET_SIGMA**2)), offsets


@cache
def neighbourhoods(rows: int, columns: int) -> np.ndarray:
    """(cells, 9): the block of three by three around each cell, moved inside at the edges."""
    row, column = np.indices((rows, columns)).reshape(2, -1)
    row, column = np.clip(row, 1, rows - 2), np.clip(column, 1, columns - 2)
    return (row * columns + column)[:, None] + _NEIGHBOURS @ [1, columns]


def edge_origins(rows: int, columns: int) -> np.ndarray:
    """(8, cells): the coordinate that each of the two boxes' edges is measured from."""
    return np.tile(cell_centres(rows, columns), (4, 1))


def mirror(maps: np.ndarray, flip: np.ndarray) -> np.ndarray:
    """What (N, channels, rows, columns) maps would be for their crops' mirror images."""
    joints, pooled = len(flip), np.array([2, 1, 0, 3, 6, 5, 4, 7, 8, 9])
    order = [flip + block * joints for block in range(4)]
    order += [4 * joints + pooled, 4 * joints + POOLED_VALUES + pooled]
    mirrored = maps[:, np.concatenate(order), :, ::-1]
    mirrored[:, joints : 2 * joints] *= -1
    mirrored[:, -POOLED_VALUES:-2:2] *= -1
    return mirrored


def decode(maps: np.ndarray) -> Reading:
    """Read (N, channels, rows, columns) maps, in crop pixels."""
    count, channels, rows, columns = maps.shape
    joints = (channels - 2 * POOLED_VALUES) // 4
    flat = maps.reshape(count, channels, rows * columns)
    joint_maps = flat[:, : 4 * joints].reshape(count, 4, joints, rows * columns)

    near = neighbourhoods(rows, columns)[joint_maps[:, 0].argmax(axis=-1)]
    values = np.take_along_axis(joint_maps, near[:, None], axis=-1)
    weights = softmax(values[:, 0])
    votes = cell_centres(rows, columns)[:, near] + values[:, 1:3].swapaxes(0, 1) * STRIDE
    keypoints = (votes * weights).sum(axis=-1).transpose(1, 2, 0)
    scores = sigmoid((values[:, 3] * weights).sum(axis=-1))

    attention = softmax(flat[:, 4 * joints : -POOLED_VALUES])
    pooled = (attention * flat[:, -POOLED_VALUES:]).sum(axis=-1)
    edges = pooled[:, :8] * EDGE_UNIT + (attention[:, :8] * edge_origins(rows, columns)).sum(-1)
    presence, quality = sigmoid(pooled[:, 8:]).T
    return Reading(keypoints, scores, edges[:, :4], edges[:, 4:], presence, quality)


def softmax(logits: np.ndarray) -> np.ndarray:
    # The floor keeps denormal numbers, which are slow, out of everything downstream.
    weights = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -30))
    return weights / weights.sum(axis=-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
