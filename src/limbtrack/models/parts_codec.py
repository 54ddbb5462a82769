"""What the parts network's heads mean: targets beside decoding.

The network gives one vector of features for each cell at stride 8. A head is a small perceptron
on a cell's vector, or on those pooled over a box, so it costs nothing where it is not read. The
functions that training differentiates take NumPy arrays and torch tensors alike.
"""

from typing import Any, NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.models.person_codec import STRIDE, cell_centres, cells_at

UNIT = 32.0  # pixels in one unit of a far offset
USUAL_SIZE = 100.0
LOOK_GRID, REGION_GRID = (6, 2), (3, 3)  # rows and columns that a box is pooled to
CODE_LENGTH = 32


class Head(NamedTuple):
    cells: int  # how many cells' features it reads
    hidden: int  # 0 for a linear head
    outputs: int


def heads(joints: int) -> dict[str, Head]:
    return {
        "scores": Head(1, 0, joints),  # logits of being near each joint
        "refinement": Head(1, 128, 3 * joints),  # to each joint, and its body's log size
        "pairs": Head(1, 256, 2 * joints**2),  # from each joint to all of its body's joints
        "extent": Head(1, 128, 4),  # to the corners of the box around what shows of the body
        "heat": Head(1, 0, joints),  # logits of a Gaussian on each joint
        "tags": Head(1, 64, joints),  # keypoint embeddings
        "ordinals": Head(1, 64, 6),  # a body's rank by x, y and size, both ways; only trained
        "centres": Head(1, 128, 3),  # the spatial vector field, and the body's log size
        "codes": Head(1, 128, CODE_LENGTH),  # what the temporal vote compares
        "looks": Head(int(np.prod(LOOK_GRID)), 96, CODE_LENGTH),  # the human embedding
    }


class Bodies(NamedTuple):
    """Labels in the network's pixels."""

    keypoints: np.ndarray  # (K, J, 2); NaN where not placed
    boxes: np.ndarray  # (K, 4)

    @property
    def sizes(self) -> np.ndarray:
        """The unit of every distance on a body: the side of a square as large as its box."""
        return np.sqrt(np.maximum(geometry.areas(self.boxes), 64))

    @property
    def centres(self) -> np.ndarray:
        return geometry.mean_where(self.keypoints, np.isfinite(self.keypoints), axis=1)


class Maps(NamedTuple):
    """(cells, J) targets."""

    near: np.ndarray  # whether the joint is close to the cell
    heat: np.ndarray
    owners: np.ndarray  # the body whose joint is closest


def origins(shape: tuple[int, int]) -> np.ndarray:
    """(cells, 2) centres."""
    return cell_centres(shape[0] // STRIDE, shape[1] // STRIDE).T


def encode(bodies: Bodies, shape: tuple[int, int]) -> Maps:
    x, y = origins(shape).T[:, :, None]
    squares = np.full((len(x), bodies.keypoints.shape[1]), 1e6, np.float32)
    owners = np.zeros(squares.shape, np.intp)
    for body, points in enumerate(bodies.keypoints.astype(np.float32)):
        own = np.square(x - points[:, 0]) + np.square(y - points[:, 1])
        owners[own < squares] = body
        squares = np.fmin(squares, own)
    sizes = np.append(bodies.sizes, USUAL_SIZE).astype(np.float32)[owners]
    heat = np.exp(-np.minimum(squares / (2 * np.clip(0.06 * sizes, 5.5, 10) ** 2), 30))
    return Maps(squares < np.clip(0.09 * sizes, 6.5, 14) ** 2, heat, owners)


def encode_places(points: np.ndarray, sizes: np.ndarray, origin: np.ndarray, unit: float) -> Any:
    """(..., 3) targets of the refinement and centres heads."""
    return np.concatenate([(points - origin) / unit, np.log(sizes / USUAL_SIZE)[..., None]], -1)


def decode_places(values: Any, origin: Any, unit: float) -> tuple[Any, Any]:
    """Points and body sizes."""
    return origin + values[..., :2] * unit, USUAL_SIZE * np.e ** values[..., 2].clip(-3, 3)


def encode_pairs(keypoints: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """Offsets start at the cell's centre, and not at the refined joint."""
    return (keypoints - origin[..., None, :]) / UNIT


def decode_pairs(values: np.ndarray, origin: np.ndarray) -> np.ndarray:
    return origin[..., None, :] + values * UNIT


def taps(
    boxes: np.ndarray, grid: tuple[int, int], shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """ROI-align: (N, bins, 4) cells around the middle of each box's bins, and their weights."""
    shares = (np.indices(grid).reshape(2, -1).T[:, ::-1] + 0.5) / grid[::-1]
    points = boxes[:, None, :2] + shares * geometry.sizes(boxes)[:, None]
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
    past = ((points - (STRIDE - 1) / 2) / STRIDE % 1)[:, :, None]
    weights = np.abs(1 - corners - past).prod(axis=-1)
    cells = cells_at(points[:, :, None] + (corners - past) * STRIDE, shape)
    return cells, weights.astype(np.float32)


def pool(features: Any, cells: Any, weights: Any) -> Any:
    """(N, bins * channels) from (cells, channels) features and `taps`."""
    pooled = (features[cells] * weights[..., None]).sum(2)
    return pooled.reshape(len(cells), cells.shape[1] * features.shape[1])


def unit_length(vectors: Any) -> Any:
    return vectors / ((vectors**2).sum(-1)[..., None] + 1e-9) ** 0.5
