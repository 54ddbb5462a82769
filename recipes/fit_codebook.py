"""Fit partISM's codebook, votes and star model on upright people.

python recipes/fit_codebook.py DATA/people
"""

import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import people
from scipy import sparse
from scipy.cluster.vq import kmeans2

from limbtrack.core import geometry
from limbtrack.core.human import BODY
from limbtrack.core.labels import LabelledImage
from limbtrack.grouping import pictorial
from limbtrack.models import codebook
from limbtrack.models.codebook import HEIGHT, STEP, Codebook
from limbtrack.training import logistic
from limbtrack.video.images import read_image
from limbtrack.video.picture import Picture, middle

WORDS, ARTICULATIONS, TRUNK_PARTS = 400, 4, 4
TILE = (160, 112)
PART_WINDOW, BODY_WINDOW = (7, 7), (13, 7)  # in bins of two steps
_BACKGROUND_TILES, _NEGATIVES, _FIRMNESS = 6000, 25_000, 60.0


class Tiles(NamedTuple):
    """Words around people, and then of backgrounds."""

    words: np.ndarray  # (tiles, rows, columns)
    free: np.ndarray  # where nobody is
    parts: np.ndarray  # (people's tiles, parts, 2), in steps
    centres: np.ndarray


def upright(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray, float] | None:
    """A standing or walking body's parts, centre and height."""

    def pair(part: str) -> np.ndarray:
        return keypoints[BODY.indices([f"left_{part}", f"right_{part}"])]

    neck, pelvis, knees, ankles = (
        pair("shoulder").mean(0),
        pair("hip").mean(0),
        pair("knee"),
        pair("ankle"),
    )
    face = keypoints[BODY.indices([*BODY.joints[:5], "neck", "head_top"])]
    head = geometry.mean_where(face, np.isfinite(face), 0)
    parts = np.array([head, neck, (neck + pelvis) / 2, pelvis, *knees, *ankles])
    height = (ankles[:, 1].max() - neck[1]) / 0.78
    centre = np.array([(neck[0] + pelvis[0]) / 2, neck[1] + 0.39 * height])
    if not height > 60:
        return None
    usual = [-0.49, -0.39, -0.24, -0.09, 0.15, 0.15, 0.37, 0.37]
    reach = np.array(
        [[0.12, 0.06]] * 2 + [[0.08, 0.06]] * 2 + [[0.2, 0.07]] * 2 + [[0.28, 0.1]] * 2
    )
    misfit = np.abs((parts - centre) / height - np.column_stack([np.zeros(8), usual]))
    return (parts, centre, height) if (misfit < reach).all() else None


def _view(picture: Picture, fit: np.ndarray) -> np.ndarray:
    """Mirrored past the picture's sides, where an edge would tell that somebody was cut out."""
    grey = cv2.cvtColor(picture.to_numpy(), cv2.COLOR_RGB2GRAY)
    grey = cv2.GaussianBlur(grey, (0, 0), max(0.3 / abs(fit[1, 1]) - 0.15, 0.1))
    return cv2.warpAffine(grey, fit, TILE[::-1], borderMode=cv2.BORDER_REFLECT)


def cut_tiles(images: list[LabelledImage], rng: np.random.Generator) -> tuple[np.ndarray, Tiles]:
    """The codebook's words, and tiles spelt in them."""
    views, parts, centres, free = [], [], [], []
    grid = STEP * np.indices((TILE[0] // STEP, TILE[1] // STEP))[::-1].transpose(1, 2, 0) - 0.5
    for image in images:
        for body, centre, height in filter(None, map(upright, image.keypoints)):
            picture = Picture(read_image(image.picture))
            for mirror in (False, True) * 2:
                scale, shift = (
                    HEIGHT / height * np.exp(rng.uniform(-0.08, 0.08)),
                    rng.uniform([-2, 4], [2, 8]),
                )
                fit = geometry.affine(centre, middle(TILE) + shift, scale, 0, mirror)
                places = (geometry.transform(fit, body) + 0.5) / STEP
                # The leg on the picture's right is called left, as for somebody facing the camera.
                swap = places[[4, 6], 0].sum() < places[[5, 7], 0].sum()
                parts.append(places[[0, 1, 2, 3, 5, 4, 7, 6]] if swap else places)
                centres.append((geometry.transform(fit, centre) + 0.5) / STEP)
                views.append(_view(picture, fit))
                free.append(np.zeros(grid.shape[:2], bool))
    scenes = [image for image in images if image.exhaustive]
    for index in rng.choice(len(scenes), _BACKGROUND_TILES // 3, replace=False):
        image, picture = scenes[index], Picture(read_image(scenes[index].picture))
        for _ in range(3):
            focus = rng.uniform(0.15, 0.85, 2) * picture.shape[::-1]
            fit = geometry.affine(focus, middle(TILE), np.exp(rng.uniform(-1.1, 0.1)))
            boxes = np.concatenate([image.boxes, image.ignored]).reshape(-1, 2, 2)
            boxes = geometry.transform(fit, boxes).reshape(-1, 4)
            # Somebody of a very different size is background at this scale.
            boxes = boxes[np.abs(np.log(geometry.sizes(boxes)[:, 1] / HEIGHT + 1e-3)) < 0.7]
            views.append(_view(picture, fit))
            free.append(~geometry.contains(boxes[:, None, None], grid).any(axis=0))
    some = [codebook.describe(views[i])[4:-4:3, 4:-4:3] for i in rng.choice(len(views), 800)]
    descriptors = np.concatenate(some).reshape(-1, some[0].shape[-1])
    words = kmeans2(descriptors, WORDS, 12, minit="points", rng=rng)[0].astype(np.float32)
    spelt = np.stack(
        [codebook.nearest_words(codebook.describe(v), words).astype(np.int16) for v in views]
    )
    return words, Tiles(spelt, np.stack(free), np.array(parts), np.array(centres))


def _windows(tiles: Tiles, places: np.ndarray, window: tuple[int, int]) -> sparse.csr_array:
    """For (N, 3) tile, y and x: how often each word lies in each bin, and a last column of ones."""
    y, x = np.indices((2 * window[0], 2 * window[1])).reshape(2, -1)
    rows = (places[:, 1:2] + y - window[0] + 1).clip(0, tiles.words.shape[1] - 1)
    columns = (places[:, 2:] + x - window[1] + 1).clip(0, tiles.words.shape[2] - 1)
    slots = (
        tiles.words[places[:, :1], rows, columns].astype(np.int32) * window[0] + y // 2
    ) * window[1] + x // 2
    count = WORDS * window[0] * window[1]
    slots = np.column_stack([slots, np.full(len(slots), count)]).astype(np.int32)
    starts = np.arange(len(slots) + 1, dtype=np.int32) * slots.shape[1]
    return sparse.csr_array((np.ones(slots.size), slots.ravel(), starts), (len(slots), count + 1))


def fit_votes(
    tiles: Tiles, targets: np.ndarray, window: tuple[int, int], rng: np.random.Generator,
    groups: np.ndarray | None = None,
) -> list[np.ndarray]:  # fmt: skip
    """Vote weights for one part, or for each of its `groups`, learnt against hard backgrounds."""
    positives = np.column_stack([np.arange(len(targets)), targets[:, ::-1].round().astype(int)])
    free = np.argwhere(tiles.free[:, 4:-4, 4:-4]) + np.array([0, 4, 4])
    # Places a little above or below a part teach it to be exact.
    beside = positives + np.column_stack(
        [
            0 * targets[:, 0],
            rng.choice([-6, -4, -3, 3, 4, 6], len(targets)),
            rng.integers(-4, 5, len(targets)),
        ]
    ).astype(int)
    negatives = np.vstack([beside, free[rng.integers(len(free), size=_NEGATIVES)]])

    def fit(chosen: np.ndarray, prior: np.ndarray | float, firmness: float) -> np.ndarray:
        truths = np.arange(len(chosen) + len(negatives)) < len(chosen)
        return logistic.fit(
            _windows(tiles, np.vstack([chosen, negatives]), window), truths, prior, firmness, 1e-3
        )

    weights = fit(positives, 0.0, _FIRMNESS)
    pool = free[rng.integers(len(free), size=20 * _NEGATIVES)]
    scores = np.concatenate(
        [_windows(tiles, some, window) @ weights for some in np.array_split(pool, 40)]
    )
    negatives = np.vstack([negatives, pool[np.argsort(-scores)[:_NEGATIVES]]])
    weights = fit(positives, 0.0, _FIRMNESS)
    if groups is None:
        return [weights]
    each = [
        fit(positives[groups == group], weights, 3 * _FIRMNESS) for group in range(ARTICULATIONS)
    ]
    # A group has fewer examples than all, which says nothing against its being there.
    share = np.bincount(groups) / len(groups)
    return [
        own - np.log(part) * (np.arange(len(own)) == len(own) - 1)
        for own, part in zip(each, share, strict=True)
    ]


def _stacked(weights: list[np.ndarray], window: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    table = np.stack(weights, axis=1).astype(np.float32)
    return np.ascontiguousarray(table[:-1].reshape(WORDS, *window, -1)), table[-1]


def fit_parts(words: np.ndarray, tiles: Tiles, rng: np.random.Generator) -> Codebook:
    offsets = tiles.parts - tiles.centres[:, None]
    groups = kmeans2(offsets[:, TRUNK_PARTS:, 0], ARTICULATIONS, 30, minit="++", rng=rng)[1]
    weights, channels = [], []
    for part in range(offsets.shape[1]):
        own = fit_votes(
            tiles, tiles.parts[:, part], PART_WINDOW, rng, groups if part >= TRUNK_PARTS else None
        )
        channels.append(len(weights) + np.arange(ARTICULATIONS) % len(own))
        weights += own
    members = [offsets[groups == group] for group in range(ARTICULATIONS)]
    return Codebook(
        words, *_stacked(weights, PART_WINDOW), np.transpose(channels),
        np.log(np.bincount(groups) / len(groups)), np.array([m.mean(axis=0) for m in members]),
        np.array([np.hypot(m.std(axis=0), 0.3) for m in members]), np.array([0.2, 0.0]),
    )  # fmt: skip


def fit_centre(words: np.ndarray, tiles: Tiles, rng: np.random.Generator) -> Codebook:
    """Plain ISM, for comparison: the same words vote for the centre alone."""
    votes = _stacked(fit_votes(tiles, tiles.centres, BODY_WINDOW, rng), BODY_WINDOW)
    rigid = np.zeros((1, 1, 2)), np.full((1, 1, 2), 0.1)
    return Codebook(words, *votes, np.zeros((1, 1), int), np.zeros(1), *rigid, np.array([1.0, 0.0]))


def calibrate(book: Codebook, images: list[LabelledImage]) -> Codebook:
    """On photos that the votes have not seen. A body that is not upright counts neither way."""
    scores, truths = [], []
    for image in images:
        found = pictorial.detect(
            pictorial.levels(Picture(read_image(image.picture)), book), book, -3
        )
        overlap = geometry.iou(found.boxes[:, None], image.boxes)
        standing = np.array([upright(body) is not None for body in image.keypoints], bool)
        right = (overlap[:, standing] > 0.45).any(axis=1)
        judged = right | (overlap[:, ~standing] < 0.2).all(axis=1)
        scores.append(found.scores[judged])
        truths.append(right[judged])
    column = np.concatenate(scores)
    weights = logistic.fit(np.column_stack([column, np.ones_like(column)]), np.concatenate(truths))
    return book._replace(calibration=weights)


def prepare(data: Path) -> tuple[np.ndarray, Tiles, list[LabelledImage], np.random.Generator]:
    rng, (training, held_out) = np.random.default_rng(0), people.load(data, None)
    shows_one = [image for image in held_out if any(map(upright, image.keypoints))]
    return *cut_tiles(training, rng), shows_one, rng


if __name__ == "__main__":
    words, tiles, held_out, rng = prepare(Path(sys.argv[1]))
    book = calibrate(fit_parts(words, tiles, rng), held_out)
    np.savez_compressed(
        codebook.FILE, **{k: v.astype(np.float16) for k, v in book._asdict().items()}
    )
    print(f"{len(tiles.parts) // 4} people, calibration {book.calibration.round(3)}")
