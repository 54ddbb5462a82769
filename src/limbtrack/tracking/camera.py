"""How far the picture has panned, and where one shot ends and the next begins."""

from typing import NamedTuple

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.video.picture import Picture, middle

_SIDE = 256
_GRID = np.indices((10, 7)).reshape(2, -1).T / [11, 8] + [1 / 11, 1 / 8]
_TILE = 8


class Viewpoint(NamedTuple):
    pan: np.ndarray  # (2,): subtract it from a pixel to get coordinates fixed to the background
    cut: bool  # this frame starts a new shot


STILL = Viewpoint(np.zeros(2), False)


class Camera:
    def __init__(self) -> None:
        self._previous: np.ndarray | None = None
        self._pan = np.zeros(2)

    def update(self, picture: Picture, bodies: np.ndarray) -> Viewpoint:
        """Compare a frame with the last one given, leaving out the boxes in `bodies`."""
        scale = _SIDE / max(picture.shape)
        height, width = (max(round(side * scale / _TILE), 2) * _TILE for side in picture.shape)
        fit = geometry.affine(middle(picture.shape), middle((height, width)), scale)
        previous, current = self._previous, picture.grey_view(fit, (height, width))
        self._previous = current
        if previous is None or previous.shape != current.shape:
            return Viewpoint(self._pan, previous is not None)
        points = (_GRID * [width, height]).astype(np.float32)
        boxes = bodies * scale + np.tile(fit[:, 2], 2)
        shift = _shift(previous, current, points[~geometry.contains(boxes[:, None], points).any(0)])
        if _is_cut(previous, current, shift):
            return Viewpoint(self._pan, True)
        self._pan = self._pan + shift / scale
        return Viewpoint(self._pan, False)


def _shift(previous: np.ndarray, current: np.ndarray, points: np.ndarray) -> np.ndarray:
    if len(points) < 6:
        return np.zeros(2)
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        previous, current, points, points.copy(), winSize=(11, 11), maxLevel=3,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03), minEigThreshold=1e-3,
    )  # fmt: skip
    steps = (moved - points)[found[:, 0] == 1]
    if len(steps) < 6:
        return np.zeros(2)
    shift = np.median(steps, axis=0)
    # Noise would add up to a drift under a camera that stands still.
    return shift if np.abs(shift).max() > 0.15 else np.zeros(2)


def _is_cut(previous: np.ndarray, current: np.ndarray, shift: np.ndarray) -> bool:
    """Whether the layout of light and dark has changed nearly everywhere, however it is moved."""
    moved = cv2.warpAffine(
        previous, np.column_stack([np.eye(2), shift]), previous.shape[::-1],
        borderMode=cv2.BORDER_REPLICATE,
    )  # fmt: skip
    a, b = (
        cv2.resize(grey, None, fx=1 / _TILE, fy=1 / _TILE, interpolation=cv2.INTER_AREA).ravel()
        for grey in (moved, current)
    )
    a, b = a - a.mean(), b - b.mean()  # a flash or a change of exposure is no cut
    return bool(np.median(np.abs(a - b)) > 8 and a @ b < 0.5 * np.sqrt((a @ a) * (b @ b)))
