"""The two things that any model does, whoever made it."""

from typing import NamedTuple, Protocol

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.models.person_codec import STRIDE
from limbtrack.video.picture import Picture, middle

MAX_BODIES = 200
_OFF_THE_MAP = -10.0
SHAPE_STEP = 128  # coarse, so that photos of any size share a few compiled networks


class Detections(NamedTuple):
    boxes: np.ndarray  # (N, 4), around what shows of each body
    scores: np.ndarray  # (N,), best first


class Proposals(NamedTuple):
    """Places to look for a body."""

    boxes: np.ndarray  # (N, 4)
    support: np.ndarray  # (N,): how strongly the detector believes in each
    hints: Poses | None = None  # where each body's joints are expected; NaN where unknown
    again: bool = False  # they have been read before, so other mistakes are wanted


class Finder(Protocol):
    least_useful_score: float  # in a photo, weaker boxes are not worth a look

    def detect(self, picture: Picture) -> Detections: ...


class Reader(Protocol):
    skeleton: Skeleton
    cheap: bool  # looking at one body costs much less than looking at a whole picture

    def read(self, picture: Picture, proposals: Proposals) -> Poses:
        """One pose for each proposal, in their order, with every joint placed."""


class PersonMaps(NamedTuple):
    """For each of P people: a pose, the map to its crop, and (J, rows, columns) logits there."""

    poses: Poses
    fits: list[np.ndarray]
    heat: list[np.ndarray]

    def at(self, points: np.ndarray, joints: np.ndarray) -> np.ndarray:
        """(P, N) logits of some joints being at picture points, relative to each map's peak."""
        values = np.full((len(self.fits), len(points)), _OFF_THE_MAP)
        for row, (fit, heat) in enumerate(zip(self.fits, self.heat, strict=True)):
            x, y = ((geometry.transform(fit, points) + 0.5) // STRIDE).astype(np.intp).T
            on = (x >= 0) & (y >= 0) & (x < heat.shape[2]) & (y < heat.shape[1])
            values[row, on] = heat[joints[on], y[on], x[on]] - heat.max(axis=(1, 2))[joints[on]]
        return np.maximum(values, _OFF_THE_MAP)


class MapReader(Protocol):
    def maps(self, picture: Picture, proposals: Proposals) -> PersonMaps: ...


def stepped_shape(picture: Picture, side: int, step: int = SHAPE_STEP) -> tuple[int, int]:
    """The smallest usual input that holds a picture whose longer side is scaled to `side`."""
    spare = side - np.array(picture.shape) * side / max(picture.shape)
    height, width = (side - (spare + 1e-6) // step * step).astype(int).tolist()
    return height, width


def letterbox(picture: Picture, shape: tuple[int, int]) -> np.ndarray:
    """The 2x3 map that fits a picture into the middle of `shape`."""
    scale = min(shape[0] / picture.shape[0], shape[1] / picture.shape[1])
    return geometry.affine(middle(picture.shape), middle(shape), scale)


def undo(fits: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Picture pixels for x, y pairs in the views that (2, 3) or (N, 2, 3) unturned maps gave."""
    pairs = points.reshape(len(points), np.prod(points.shape[1:]) // 2, 2)
    return ((pairs - fits[..., None, :, 2]) / fits[..., :1, :1]).reshape(points.shape)


def crop_fits(boxes: np.ndarray, scales: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """(N, 2, 3) maps that put each box, scaled, in the middle of `shape`."""
    shifts = middle(shape) - geometry.centres(boxes) * scales[:, None]
    return np.concatenate([np.eye(2) * scales[:, None, None], shifts[..., None]], axis=2)
