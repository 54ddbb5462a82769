"""`partism`: the 2008 system for side-view walkers, with no neural network."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limbtrack.core.poses import NO_TRACK, Poses
from limbtrack.core.threads import ahead
from limbtrack.grouping import pictorial
from limbtrack.grouping.pictorial import Walkers
from limbtrack.methods.method import Method
from limbtrack.models import codebook
from limbtrack.models.codebook import WALKER
from limbtrack.tracking import appearance, gait, viterbi
from limbtrack.tracking.camera import Camera, Viewpoint
from limbtrack.tracking.tracklets import Advance, Record, Tracklets
from limbtrack.tracking.walk_windows import WINDOW, Field, Window
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame

_DOUBT = 0.3
_SEED_ODDS = -3.0
_LEAST_PATH = 2.0  # log-odds, summed over a path
_JITTER, _SPEED, _GROWTH, _LOOK = 0.06, 1.0, 0.15, 0.35  # the spreads of a transition
_FREE, _WORST = 1.0, 6.0  # the cost of a usual transition, and of one that ends a path


class Seen(NamedTuple):
    frame: Frame
    viewpoint: Viewpoint
    field: Field
    detections: Walkers
    hypotheses: list[Walkers]  # from each window that holds the frame


def partism() -> Method:
    return Method(WALKER, _photos, _video, _DOUBT)


def _photos(pictures: Iterable[Picture], min_confidence: float) -> Iterator[Poses]:
    book, odds = codebook.bundled(), np.log(min_confidence / (1 - min_confidence))
    for pyramid in ahead((pictorial.levels(picture, book) for picture in pictures), 2):
        yield pictorial.detect(pyramid, book, odds).poses(book)


def _detect(frames: Iterable[Frame]) -> Iterator[Seen]:
    book, camera = codebook.bundled(), Camera()
    for frame, pyramid in ahead(((f, pictorial.levels(f.picture, book)) for f in frames), 2):
        found = pictorial.detect(pyramid, book, _SEED_ODDS)
        poses = found.poses(book)
        viewpoint = camera.update(frame.picture, poses.boxes[poses.confidence > _DOUBT])
        field = Field.of(frame.time, np.array(viewpoint.pan), pyramid, book)
        yield Seen(frame, viewpoint, field, found, [found.pick(np.arange(0))])


def hypotheses(frames: Iterable[Frame]) -> Iterator[tuple[Frame, Viewpoint, Walkers]]:
    """Each frame's walkers as the tracklets see them. Windows overlap by half."""
    stream, window = _detect(frames), deque[Seen]()
    while new := list(itertools.islice(stream, WINDOW - len(window))):
        window += new
        seeds = pictorial.joined(seen.detections for seen in new)
        rows = seeds.distinct(0.7)
        counts = [len(seen.detections.levels) for seen in new]
        seen_at = np.repeat(np.arange(len(window))[-len(new) :], counts)[rows]
        if len(rows):
            solved = Window(
                [seen.field for seen in window], seeds.pick(rows), seen_at, gait.bundled()
            ).solve()
            for seen, walkers in zip(window, solved, strict=True):
                seen.hypotheses.append(walkers)
        while len(window) > WINDOW // 2:
            yield _finished(window.popleft())
    yield from map(_finished, window)


def _finished(seen: Seen) -> tuple[Frame, Viewpoint, Walkers]:
    walkers = pictorial.joined(seen.hypotheses)
    return seen.frame, seen.viewpoint, walkers.pick(walkers.distinct(0.85))


class _States(NamedTuple):
    frame: Frame
    viewpoint: Viewpoint
    walkers: Walkers
    poses: Poses
    looks: np.ndarray


def _video(frames: Iterable[Frame], advance: Advance) -> Tracklets:
    book, states = codebook.bundled(), []
    for frame, viewpoint, walkers in hypotheses(frames):
        poses = walkers.poses(book).taken_at(frame.number, frame.time)
        looks = appearance.describe(poses, frame.picture)
        states.append(_States(frame._replace(picture=None), viewpoint, walkers, poses, looks))  # type: ignore[arg-type]
        advance(frame.number + 1)
    doubt = np.log(_DOUBT / (1 - _DOUBT))
    ids = viterbi.peel(
        [book.calibration[0] * s.walkers.scores + book.calibration[1] - doubt for s in states],
        [_transitions(*pair) for pair in itertools.pairwise(states)],
        [s.walkers.overlaps(pictorial.SAME_BODY) for s in states],
        _LEAST_PATH * min(len(states) / WINDOW, 1),
    )
    record, found = Record(), []
    for state, names in zip(states, ids, strict=True):
        kept = names != NO_TRACK
        record.add([state.frame], state.viewpoint, names[kept], state.looks[kept])
        found.append(replace(state.poses, track_ids=names)[kept])
    return Tracklets(Poses.concatenate(WALKER, found), record.timeline(), record.looks)


def _transitions(before: _States, after: _States) -> np.ndarray:
    a, b = before.walkers, after.walkers
    steps = (b.centres - after.viewpoint.pan) - (a.centres - before.viewpoint.pan)[:, None]
    reach = a.heights[:, None] * (_JITTER + _SPEED * (after.frame.time - before.frame.time) / 2)
    costs = (
        np.square(steps).sum(axis=-1) / reach**2
        + (np.log(b.heights / a.heights[:, None]) / _GROWTH) ** 2
    )
    costs = (costs + (appearance.distance(before.looks[:, None], after.looks)[0] / _LOOK) ** 2) / 2
    return np.where((costs > _WORST) | after.viewpoint.cut, -np.inf, -np.maximum(costs - _FREE, 0))
