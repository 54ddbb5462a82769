"""What the detector's output means: targets beside decoding.

Every cell of three grids, at strides 8, 16 and 32, gives a score logit and the logarithms of its
distances, in cells, to the four sides of a box around a visible body.
"""

from functools import cache

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.models.person_codec import cell_centres, sigmoid
from limbtrack.models.stages import MAX_BODIES

STRIDES = (8, 16, 32)
SIDE_SIGNS = np.array([-1, -1, 1, 1], np.float32)
MAX_LOG_DISTANCE = 6.0
_CELLS_PER_BODY = 8
_MAX_CANDIDATES = 1000


@cache
def anchors(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Every cell's centre as (x, y, x, y), and its stride, in the network's output order."""
    grids = [cell_centres(height // stride, width // stride, stride).T for stride in STRIDES]
    strides = np.repeat(np.array(STRIDES, np.float32), [len(grid) for grid in grids])
    return np.tile(np.concatenate(grids), 2), strides[:, None]


def cell_boxes(output: np.ndarray, points: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """The boxes that (cells, 5) rows of output stand for."""
    return points + SIDE_SIGNS * np.exp(np.minimum(output[:, 1:], MAX_LOG_DISTANCE)) * strides


def assign(
    output: np.ndarray, truth: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Choose the cells that should report each true box, and the score that each should give.

    A body goes to the cells inside it that already report it best, so scores come to rank boxes
    by their accuracy. Returns cell indices, their boxes and their target scores.
    """
    points, strides = anchors(*shape)
    if not len(truth):
        return np.zeros(0, np.intp), np.zeros((0, 4), np.float32), np.zeros(0, np.float32)
    # A box thinner than a cell may hold no cell centre.
    reach = geometry.boxes_around(geometry.centres(truth), np.maximum(geometry.sizes(truth), 8))
    bodies, cells = np.nonzero(geometry.contains(reach[:, None], points[:, :2]))
    overlap = np.zeros((len(truth), len(points)), np.float32)
    overlap[bodies, cells] = geometry.iou(truth[bodies], cell_boxes(output, points, strides)[cells])
    fitness = np.sqrt(sigmoid(output[:, 0]) + 1e-6) * np.square(np.square(overlap))
    floor = np.partition(fitness, -_CELLS_PER_BODY, axis=1)[:, -_CELLS_PER_BODY, None]
    overlap *= fitness >= floor
    chosen = np.flatnonzero(overlap.any(axis=0))
    owner = overlap[:, chosen].argmax(axis=0)
    relative = fitness[owner, chosen] / (fitness.max(axis=1)[owner] + 1e-12)
    return chosen, truth[owner], relative * overlap.max(axis=1)[owner]


def decode(
    output: np.ndarray, shape: tuple[int, int], min_score: float, max_overlap: float = 0.6
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in input pixels and their scores, best first, from one picture's (cells, 5) output."""
    points, strides = anchors(*shape)
    cells = np.flatnonzero(output[:, 0] > np.log(min_score / (1 - min_score)))
    cells = cells[np.argsort(-output[cells, 0], kind="stable")[:_MAX_CANDIDATES]]
    scores = sigmoid(output[cells, 0])
    boxes = cell_boxes(output[cells], points[cells], strides[cells])
    kept = best_boxes(boxes, scores, max_overlap)
    # Near-duplicates vote on the box: their mean is steadier than the best one alone.
    votes = (geometry.iou(boxes[kept, None], boxes) > 0.75) * scores
    return votes @ boxes / np.maximum(votes.sum(axis=1, keepdims=True), 1e-9), scores[kept]


def best_boxes(boxes: np.ndarray, scores: np.ndarray, max_overlap: float) -> np.ndarray:
    """Non-maximum suppression: the indices, best first, that no better kept box overlaps."""
    kept = cv2.dnn.NMSBoxes(geometry.to_xywh(boxes).tolist(), scores.tolist(), 0, max_overlap)
    return np.array(kept, np.intp)[:MAX_BODIES]
