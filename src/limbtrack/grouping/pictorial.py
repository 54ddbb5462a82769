"""A star-shaped pictorial structure with a discrete articulation, solved over scales."""

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numba
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models import codebook
from limbtrack.models.codebook import HEIGHT, STEP, WALKER, Codebook
from limbtrack.models.person_codec import sigmoid
from limbtrack.video.picture import Picture

MAX_PEOPLE = 40
SAME_BODY = 0.4  # the overlap of two boxes
SMALLEST = 0.22  # of the picture's height
FLOOR = -4.0  # the least that a part's evidence can be, so that a hidden one vetoes nobody
_LEVELS_PER_OCTAVE = 5
_MAX_ASPECT = 4  # a wider picture is searched for larger people only
_REACH = 6  # steps, when looking for where a part settled


class Level(NamedTuple):
    """The parts' evidence at one scale."""

    height: float  # of a body, in picture pixels
    logs: np.ndarray  # (rows, columns, channels)

    def to_picture(self, places: np.ndarray) -> np.ndarray:
        return places * (STEP * self.height / HEIGHT) - 0.5


class Walkers(NamedTuple):
    centres: np.ndarray  # (N, 2) picture pixels
    heights: np.ndarray
    levels: np.ndarray
    keypoints: np.ndarray  # (N, parts, 2)
    logs: np.ndarray  # (N, parts): the evidence there
    scores: np.ndarray

    def pick(self, rows: np.ndarray) -> "Walkers":
        return Walkers(*(column[rows] for column in self))

    @property
    def boxes(self) -> np.ndarray:
        """The centre is halfway from the shoulders to the ankles."""
        heights = self.heights[:, None]
        trunk = np.tile(self.centres, 2) + heights * [-0.17, -0.57, 0.17, 0.43]
        x = self.keypoints[..., 0]
        trunk[:, 0] = np.minimum(trunk[:, 0], (x - 0.05 * heights).min(axis=1))
        trunk[:, 2] = np.maximum(trunk[:, 2], (x + 0.05 * heights).max(axis=1))
        return trunk

    def poses(self, book: Codebook) -> Poses:
        confidence = sigmoid(book.calibration[0] * self.scores + book.calibration[1])
        return Poses.of(WALKER, self.boxes, self.keypoints, sigmoid(self.logs / 2 + 1), confidence)

    def overlaps(self, share: float) -> np.ndarray:
        """(N, N): boxes that overlap by more, or of which one holds most of the other."""
        boxes = self.boxes
        inside = geometry.areas(geometry.intersections(boxes[:, None], boxes)) / geometry.areas(
            boxes
        )
        # Legs or a torso alone often look like a smaller body.
        nested = np.maximum(inside, inside.T) > share + 0.3
        return nested | (geometry.iou(boxes[:, None], boxes) > share)

    def distinct(self, share: float) -> np.ndarray:
        return geometry.suppress(self.overlaps(share), self.scores)[:MAX_PEOPLE]


def joined(parts: Iterable[Walkers]) -> Walkers:
    return Walkers(*map(np.concatenate, zip(*parts, strict=True)))


def levels(picture: Picture, book: Codebook) -> list[Level]:
    rows, columns = picture.shape
    smallest = SMALLEST * max(rows, columns / _MAX_ASPECT)
    found = []
    for height in smallest * 2 ** np.arange(
        0, np.log2(1.1 * rows / smallest), 1 / _LEVELS_PER_OCTAVE
    ):
        scale = HEIGHT / height
        fit = geometry.affine(np.full(2, -0.5), np.full(2, -0.5), scale)
        shape = STEP * int(rows * scale / STEP), STEP * int(columns * scale / STEP)
        if min(shape) >= HEIGHT / 4:
            words = codebook.nearest_words(
                codebook.describe(picture.grey_view(fit, shape)), book.words
            )
            found.append(
                Level(height, np.maximum(codebook.vote(words, book.votes, book.biases), FLOOR))
            )
    return found


@numba.njit(cache=True, nogil=True)
def distance_transform(values: np.ndarray, mean: float, spread: float) -> np.ndarray:
    """For each row and x, the maximum over p of values[p] - ((p - x - mean) / spread)^2 / 2.

    It is linear in time, after Felzenszwalb and Huttenlocher. The result is transposed, ready for
    the other axis.
    """
    rows, count = values.shape
    result, weight = np.empty((count, rows), np.float32), 0.5 / spread**2
    tops, starts = np.empty(count, np.int64), np.empty(count + 1)
    for row in range(rows):
        last, tops[0], starts[0] = 0, 0, -np.inf
        for p in range(1, count):
            while True:
                q = tops[last]
                crossing = ((values[row, q] - values[row, p]) / (weight * (p - q)) + p + q) / 2
                if crossing > starts[last]:
                    break
                last -= 1
            last += 1
            tops[last], starts[last] = p, crossing
        starts[last + 1], last = np.inf, 0
        for x in range(count):
            while starts[last + 1] < x + mean:
                last += 1
            result[x, row] = values[row, tops[last]] - weight * (tops[last] - x - mean) ** 2
    return result


def articulation_scores(level: Level, book: Codebook) -> np.ndarray:
    """(articulations, rows, columns) log posteriors of a body's centre, up to a constant."""
    # Outside the picture a part is hidden, and no worse than that.
    logs = np.pad(level.logs, ((_REACH, _REACH), (_REACH, _REACH), (0, 0)), constant_values=FLOOR)
    maps = np.ascontiguousarray(logs.transpose(2, 0, 1), np.float32)
    normalisers = np.log(book.spreads).sum(axis=(1, 2))
    scores = np.zeros((len(book.channels), *logs.shape[:2]), np.float32)
    scores += (book.log_priors - normalisers + normalisers.mean())[:, None, None]
    for (articulation, part), channel in np.ndenumerate(book.channels):
        (x, y), (spread_x, spread_y) = (
            a[articulation, part].tolist() for a in (book.means, book.spreads)
        )
        scores[articulation] += distance_transform(
            distance_transform(maps[channel], x, spread_x), y, spread_y
        )
    return scores[:, _REACH:-_REACH, _REACH:-_REACH]


def detect(pyramid: list[Level], book: Codebook, min_odds: float) -> Walkers:
    """Local maxima over position and scale, with the place of each part."""
    parts, least = len(book.channels[0]), (min_odds - book.calibration[1]) / book.calibration[0]
    shapes = [(0, 2), (0,), (0,), (0, parts, 2), (0, parts), (0,)]
    found = [Walkers(*(np.zeros(shape, np.intp) for shape in shapes))]
    steps = np.indices((2 * _REACH + 1,) * 2).reshape(2, -1).T - _REACH
    for index, level in enumerate(pyramid):
        each = articulation_scores(level, book)
        total = np.logaddexp.reduce(each)
        y, x = np.nonzero((total == cv2.dilate(total, np.ones((3, 3)))) & (total > least))
        best = np.argsort(-total[y, x], kind="stable")[:MAX_PEOPLE]
        y, x, centres = y[best], x[best], np.column_stack([x, y])[best]
        chosen = each[:, y, x].argmax(axis=0)
        expected = (centres[:, None] + book.means[chosen])[:, :, None]
        places = expected.round().astype(np.intp) + steps
        inside = np.clip(places, 0, np.array(total.shape[::-1]) - 1)
        logs = level.logs[inside[..., 1], inside[..., 0], book.channels[chosen][..., None]]
        logs[(inside != places).any(axis=-1)] = FLOOR
        strain = np.square((places - expected) / book.spreads[chosen][:, :, None]).sum(axis=-1) / 2
        settled = (*np.indices(logs.shape[:2]), (logs - strain).argmax(axis=-1))
        found.append(
            Walkers(
                level.to_picture(centres), np.full(len(x), level.height), np.full(len(x), index),
                level.to_picture(places[settled]), logs[settled], total[y, x],
            )
        )  # fmt: skip
    walkers = joined(found)
    return walkers.pick(walkers.distinct(SAME_BODY))
