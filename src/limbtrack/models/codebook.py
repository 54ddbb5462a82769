"""partISM's evidence: local descriptors are matched to a codebook, and each word votes for parts.

A picture is scaled so that a body would be `HEIGHT` pixels tall, and has a word every `STEP`.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numba
import numpy as np

from limbtrack.core.skeleton import Skeleton

HEIGHT, STEP = 96, 4
FILE = Path(__file__).with_name("codebook.npz")
_LEGS = tuple(f"{side}_{part}" for part in ("knee", "ankle") for side in ("left", "right"))
WALKER = Skeleton.with_mirrored_names(
    ("head", "neck", "chest", "pelvis", *_LEGS),
    (
        ("head", "neck"), ("neck", "chest"), ("chest", "pelvis"), ("pelvis", _LEGS[0]),
        ("pelvis", _LEGS[1]), (_LEGS[0], _LEGS[2]), (_LEGS[1], _LEGS[3]),
    ),
)  # fmt: skip
_ORIENTATIONS, _CELLS = 8, 4  # of a descriptor, which is that many steps wide
_FLAT = 14.0  # a patch with less gradient than about this is described as flat


class Codebook(NamedTuple):
    words: np.ndarray  # (words, descriptor length)
    votes: np.ndarray  # (words, rows, columns, channels), by where the word lies from the part
    biases: np.ndarray  # (channels,)
    channels: np.ndarray  # (articulations, parts): where each one's votes are
    log_priors: np.ndarray  # (articulations,)
    means: np.ndarray  # (articulations, parts, 2) steps from the centre
    spreads: np.ndarray
    calibration: np.ndarray  # slope and intercept from a score to log-odds


@cache
def bundled() -> Codebook:
    with np.load(FILE) as file:
        arrays = {name: file[name].astype(np.float32) for name in Codebook._fields}
    return Codebook(**arrays | {"channels": arrays["channels"].astype(np.intp)})


def describe(grey: np.ndarray) -> np.ndarray:
    """(rows, columns, length) histograms of edge directions. The sides are multiples of `STEP`."""
    dx, dy = (cv2.Sobel(grey, cv2.CV_32F, x, 1 - x, ksize=1) for x in (1, 0))
    strength, angle = cv2.cartToPolar(dx, dy)
    cells = np.sqrt(cv2.GaussianBlur(_histograms(strength, angle), (3, 3), 0.5))
    # Taking off each cell's mean leaves the direction of an edge, and less of its contrast.
    centred = cells - 0.7 * cells.mean(axis=-1, keepdims=True)
    padded = np.pad(centred, [(_CELLS // 2, _CELLS // 2 - 1)] * 2 + [(0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (_CELLS, _CELLS), (0, 1))
    flat = windows.transpose(0, 1, 3, 4, 2).reshape(*cells.shape[:2], -1)
    return flat / np.sqrt(np.einsum("...i,...i", flat, flat) + _FLAT**2)[..., None]


@numba.njit(cache=True, nogil=True)
def _histograms(strength: np.ndarray, angle: np.ndarray) -> np.ndarray:
    height, width = angle.shape
    cells = np.zeros((height // STEP, width // STEP, _ORIENTATIONS), np.float32)
    for y in range(height):
        for x in range(width):
            position = angle[y, x] * (_ORIENTATIONS / np.pi)
            low, row, column = int(position), y // STEP, x // STEP
            cells[row, column, low % _ORIENTATIONS] += strength[y, x] * (low + 1 - position)
            cells[row, column, (low + 1) % _ORIENTATIONS] += strength[y, x] * (position - low)
    return cells


def nearest_words(descriptors: np.ndarray, words: np.ndarray) -> np.ndarray:
    flat = descriptors.reshape(-1, words.shape[1])
    halves = np.square(words).sum(axis=1) / 2
    blocks = np.array_split(flat, len(flat) // 512 + 1)  # small enough to stay in the cache
    found = np.concatenate([(block @ words.T - halves).argmax(axis=1) for block in blocks])
    return found.reshape(descriptors.shape[:-1])


def vote(found: np.ndarray, votes: np.ndarray, biases: np.ndarray) -> np.ndarray:
    """(rows, columns, channels) log-odds. Votes fall in bins that are two steps wide."""
    rows, columns = votes.shape[1:3]
    sums = _gather(np.pad(found, ((rows - 1, rows), (columns - 1, columns)), "reflect"), votes)
    return sums[:-1, :-1] + sums[1:, :-1] + sums[:-1, 1:] + sums[1:, 1:] + biases


@numba.njit(cache=True, nogil=True, fastmath=True)
def _gather(found: np.ndarray, votes: np.ndarray) -> np.ndarray:
    _, rows, columns, channels = votes.shape
    sums = np.zeros(
        (len(found) - 2 * rows + 2, found.shape[1] - 2 * columns + 2, channels), np.float32
    )
    for y in range(sums.shape[0]):
        for row in range(rows):
            for x in range(sums.shape[1]):
                for column in range(columns):
                    word = found[y + 2 * row, x + 2 * column]
                    for channel in range(channels):
                        sums[y, x, channel] += votes[word, row, column, channel]
    return sums
