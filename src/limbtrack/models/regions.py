"""DeepCut's region detector, AFR-CNN: HOG part detectors propose, and a head scores each region."""

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.models import parts_codec
from limbtrack.models.person_codec import STRIDE

_BINS, _WINDOW = 9, 5  # orientations, and cells along a part detector's side
_ENLARGED = 2.0 * _WINDOW * STRIDE
_POOL_SHARE = 0.25  # of the cells
HOG_LENGTH = _BINS * _WINDOW**2


def hog(pixels: np.ndarray) -> np.ndarray:
    """(cells, HOG_LENGTH): the normalised gradient histograms of the window around each cell."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
    strength, angle = cv2.cartToPolar(dx, dy)
    rows, columns = grey.shape[0] // STRIDE, grey.shape[1] // STRIDE
    y, x = np.indices(grey.shape) // STRIDE
    slots = (y * columns + x) * _BINS + (angle * (_BINS / np.pi)).astype(np.intp) % _BINS
    cells = np.bincount(slots.ravel(), strength.ravel(), rows * columns * _BINS)
    cells = cells.reshape(rows, columns, _BINS).astype(np.float32)
    energy = cv2.blur(np.square(cells).sum(axis=-1), (3, 3))
    cells = np.minimum(cells / np.sqrt(np.abs(energy) + 1e3)[..., None], 0.6)
    padded = np.pad(cells, [(_WINDOW // 2,) * 2] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (_WINDOW, _WINDOW), (0, 1))
    return windows.reshape(rows * columns, HOG_LENGTH)


def propose(logits: np.ndarray) -> np.ndarray:
    """One pool of cells, whatever part each is a top detection of, from (cells, J) HOG scores."""
    standing = ((logits - logits.mean(axis=0)) / (logits.std(axis=0) + 1e-6)).max(axis=1)
    return np.argsort(-standing, kind="stable")[: int(_POOL_SHARE * len(logits))]


def taps(cells: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Each proposal's window is enlarged for context."""
    boxes = geometry.boxes_around(parts_codec.origins(shape)[cells], np.full(2, _ENLARGED))
    return parts_codec.taps(boxes, parts_codec.REGION_GRID, shape)
