"""How much appearance says about identity, calibrated on the video itself.

Two stretches of one piece show how a body differs from itself, and two pieces seen at once show
how bodies differ from each other. Where a team wears one kit, the two agree, and looks count for
nothing.
"""

import numpy as np

from limbtrack.tracking import appearance
from limbtrack.tracking.join_odds import Pieces

# What ordinary clothes give, and how many of the video's own examples that is worth.
_SAME, _DIFFERENT, _SPREAD, _PRIOR_WEIGHT = 0.2, 0.5, 0.09, 3.0
_DRIFT = 1.25  # a body changes more across a gap than within a piece
_WELL_SEEN = 0.5
_NEIGHBOURS = 8
_LIMITS = (-6.0, 3.5)
_CHUNK = 4096


class LookOdds:
    def __init__(self, looks: np.ndarray, pieces: Pieces) -> None:
        """`looks` is (pieces, 2, parts, bins): each piece's odd and even stretches."""
        self._looks = looks.sum(axis=1)
        order = np.argsort(pieces.heads.time, kind="stable")
        first = np.concatenate([order[:-step] for step in range(1, _NEIGHBOURS)])
        second = np.concatenate([order[step:] for step in range(1, _NEIGHBOURS)])
        together = pieces.heads.time[second] <= pieces.tails.time[first]
        same, same_variance = _estimate(*appearance.distance(looks[:, 0], looks[:, 1]), _SAME)
        apart, seen = self._distance(first[together], second[together])
        different, variance = _estimate(apart, seen, _DIFFERENT)
        same = min(same * _DRIFT, different)
        self._middle = (same + different) / 2
        self._slope = (different - same) / (same_variance + variance)

    def __call__(self, earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
        apart, seen = self._distance(earlier, later)
        return np.clip(self._slope * (self._middle - apart), *_LIMITS) * seen / (seen + _WELL_SEEN)

    def _distance(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        chunks = np.array_split(np.column_stack([a, b]), len(a) // _CHUNK + 1)
        return np.hstack([appearance.distance(*self._looks[chunk.T]) for chunk in chunks])


def _estimate(distances: np.ndarray, seen: np.ndarray, prior: float) -> tuple[float, float]:
    weights = (seen / (seen + _WELL_SEEN)) ** 2
    total = weights.sum() + _PRIOR_WEIGHT
    mean = (weights @ distances + _PRIOR_WEIGHT * prior) / total
    return mean, (weights @ (distances - mean) ** 2 + _PRIOR_WEIGHT * _SPREAD**2) / total
