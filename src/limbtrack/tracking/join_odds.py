"""How likely it is that one piece of track goes on as another, from boxes alone.

A small network, fitted by `recipes/fit_joins.py`, turns a pair's features into log-odds.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limbtrack.core.poses import Poses
from limbtrack.tracking import motion
from limbtrack.tracking.timeline import Timeline

WEIGHTS_FILE = Path(__file__).with_name("join_weights.json")
_MAX_SPEED = 6.0  # body sizes a second
_FADED, _LINGER = 0.8, 0.35  # of a piece's usual confidence, and seconds


class End(NamedTuple):
    """One end of each of N pieces."""

    time: np.ndarray
    shot: np.ndarray
    state: np.ndarray  # (N, 4), from the last few boxes
    settled: np.ndarray  # (N, 4), from the last second or so, before an occluder cut the box short
    velocity: np.ndarray  # (N, 2), over that second
    confidence: np.ndarray
    margin: np.ndarray  # body sizes to the picture's nearer side


class Pieces(NamedTuple):
    heads: End
    tails: End

    @staticmethod
    def of(poses: Poses, piece: np.ndarray, timeline: Timeline) -> Pieces:
        """`piece` numbers each row's piece from 0. The rows are in order of time."""
        firm = _firm(poses, piece)
        poses, piece = poses[firm], piece[firm]
        first, last = _end_rows(piece)
        states = motion.as_states(poses.boxes - timeline.box_pans(poses.frames))
        left, right = np.percentile(poses.boxes[:, 0], 1), np.percentile(poses.boxes[:, 2], 99)

        def end(row: np.ndarray) -> End:
            elapsed = poses.times - poses.times[row][piece]
            state, _, confidence = _line(piece, elapsed, states, poses.confidence, 0.12)
            settled, velocity, _ = _line(piece, elapsed, states, poses.confidence, 0.6)
            margin = np.minimum(poses.boxes[row, 0] - left, right - poses.boxes[row, 2])
            return End(
                poses.times[row], timeline.shots(poses.frames[row]), state, settled, velocity,
                confidence, margin / _size(settled),
            )  # fmt: skip

        return Pieces(end(first), end(last))

    def pairs(self, max_gap: float, shortest: float = 0) -> tuple[np.ndarray, np.ndarray]:
        """Earlier and later pieces of one shot that a body could get between in the time."""
        order = np.argsort(self.heads.time, kind="stable")
        low, high = np.searchsorted(
            self.heads.time[order], [self.tails.time, self.tails.time + max_gap], side="right"
        )
        earlier = np.repeat(np.arange(len(order)), high - low)
        later = order[np.arange(len(earlier)) + np.repeat(high - np.cumsum(high - low), high - low)]
        a, b = self.tails.state[earlier], self.heads.state[later]
        gap = self.heads.time[later] - self.tails.time[earlier]
        reach = (0.7 + _MAX_SPEED * gap**0.6) * np.maximum(_size(a), _size(b))
        near = np.hypot(*(a - b)[:, :2].T) < reach
        near &= self.tails.shot[earlier] == self.heads.shot[later]
        lasting = self.tails.time - self.heads.time >= shortest
        near &= lasting[earlier] & lasting[later]
        return earlier[near], later[near]

    def features(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        """(pairs, features). None of them changes if the picture is mirrored or time runs back."""
        a = End(*(column[earlier] for column in self.tails))
        b = End(*(column[later] for column in self.heads))
        gap, size = b.time - a.time, (_size(a.settled) + _size(b.settled)) / 2
        durations = (self.tails.time - self.heads.time)[np.stack([earlier, later])]
        trust = np.minimum(durations, 1.0) + 0.03
        velocity = (trust[0, :, None] * a.velocity + trust[1, :, None] * b.velocity) / trust.sum(0)[
            :, None
        ]
        step, settled_step = (b.state - a.state)[:, :2], (b.settled - a.settled)[:, :2]

        def length(vectors: np.ndarray) -> np.ndarray:
            return np.log(0.03 + np.hypot(*vectors.T) / size)

        def spread(one: np.ndarray, other: np.ndarray) -> list[np.ndarray]:
            return [np.minimum(one, other), np.maximum(one, other)]

        misses = [length(settled_step - end.velocity * gap[:, None]) for end in (a, b)]
        miss = step - velocity * gap[:, None]
        growth = (b.state - a.state)[:, 3] / 2
        edge_miss = np.minimum(np.abs(miss[:, 1] - growth), np.abs(miss[:, 1] + growth))
        return np.column_stack([
            np.log(gap + 0.03), length(step), length(miss),
            length(settled_step - velocity * gap[:, None]), np.log(0.02 + edge_miss / size),
            *np.where(durations[0] > durations[1], misses, misses[::-1]),
            length(a.velocity - b.velocity), length(velocity),
            *np.log(0.04 + np.abs(np.log(a.settled[:, 2:] / b.settled[:, 2:]))).T,
            np.log(0.04 + np.abs(np.log(a.state[:, 3] / b.state[:, 3]))),
            *np.log(0.1 + np.minimum(spread(*durations), 4)),
            *spread(a.confidence, b.confidence),
            *np.clip(spread(a.margin, b.margin), 0, 0.3),
        ])  # fmt: skip


def _end_rows(piece: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.arange(len(piece))
    first, last = np.empty((2, piece.max() + 1), np.intp)
    first[piece[::-1]], last[piece] = rows[::-1], rows
    return first, last


def _firm(poses: Poses, piece: np.ndarray) -> np.ndarray:
    """All rows but a faded start or end, where a track may have slipped off its body."""
    usual = np.bincount(piece, poses.confidence) / np.bincount(piece)
    sure = poses.confidence >= _FADED * usual[piece]
    start, stop = (poses.times[rows] for rows in _end_rows(piece))
    first, last = (poses.times[sure][rows] for rows in _end_rows(piece[sure]))
    first, last = np.minimum(first, start + _LINGER), np.maximum(last, stop - _LINGER)
    return (poses.times >= first[piece]) & (poses.times <= last[piece])


def _size(states: np.ndarray) -> np.ndarray:
    return np.hypot(states[:, 2], states[:, 3])


def _line(
    piece: np.ndarray,
    elapsed: np.ndarray,
    states: np.ndarray,
    confidence: np.ndarray,
    memory: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each piece's state at `elapsed` 0, its velocity and its confidence, from the rows nearby."""
    weights = confidence**2 * np.exp(-np.minimum(np.abs(elapsed) / memory, 30))
    weights /= np.bincount(piece, weights)[piece]

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(piece, weights * values)

    when, state = mean(elapsed), np.column_stack([mean(column) for column in states.T])
    since = elapsed - when[piece]
    # The constant pulls the velocity of a brief piece, which is mostly noise, towards 0.
    velocity = np.column_stack([mean(since * column) for column in states.T[:2]])
    velocity /= mean(since**2)[:, None] + 0.05**2
    state[:, :2] -= velocity * when[:, None]
    state[:, 2:] = np.maximum(state[:, 2:], 1)
    return state, velocity, mean(confidence)


class JoinNetwork(NamedTuple):
    hidden: np.ndarray  # (features + 1, units); the last row is the bias
    output: np.ndarray  # (units + 1,)

    def odds(self, features: np.ndarray) -> np.ndarray:
        return (
            np.tanh(features @ self.hidden[:-1] + self.hidden[-1]) @ self.output[:-1]
            + self.output[-1]
        )


def bundled_odds(features: np.ndarray) -> np.ndarray:
    return _bundled_network().odds(features)


@cache
def _bundled_network() -> JoinNetwork:
    return JoinNetwork(**{k: np.array(v) for k, v in json.loads(WEIGHTS_FILE.read_bytes()).items()})
