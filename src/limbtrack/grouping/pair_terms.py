"""The log-odds that two candidates are joints of one body: one logistic model a pair of types."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from limbtrack.grouping.candidates import Candidates
from limbtrack.models.parts import Parts

# (features, pairs), for rows `first` before rows `second`.
Features = Callable[[Candidates, np.ndarray, np.ndarray], np.ndarray]
_DISTANCES = np.linspace(np.log(0.03), np.log(3), 9)[:, None]  # body sizes
_ANGLES = np.arange(8)[:, None]


def _complex(points: np.ndarray) -> np.ndarray:
    return (points[..., 0] + 1j * points[..., 1]).astype(np.complex64)


def _basics(found: Candidates, first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, ...]:
    """The step from first to second, their body size, and how much they disagree on it."""
    points, sizes = _complex(found.points), found.sizes.astype(np.float32)
    size = np.sqrt(sizes[first] * sizes[second])
    return points[second] - points[first], size, np.abs(np.log(sizes[first] / sizes[second]))


def geometric(found: Candidates, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """DeepCut's: soft histograms of distance and direction."""
    step, size, mismatch = _basics(found, first, second)
    distance = np.abs(step) / size
    position = np.clip(np.log(distance + 1e-3), _DISTANCES[0], _DISTANCES[-1])
    distances = np.maximum(1 - np.abs(position - _DISTANCES) / (_DISTANCES[1] - _DISTANCES[0]), 0)
    turns = (np.angle(step) * len(_ANGLES) / (2 * np.pi) - _ANGLES + 4) % len(_ANGLES) - 4
    angles = np.maximum(1 - np.abs(turns), 0) * np.minimum(4 * distance, 1)
    sideways = np.minimum(np.abs(step.real) / size, 3)
    return np.vstack([np.ones_like(size), mismatch, sideways, distances, angles])


def conditioned(found: Candidates, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """DeeperCut's: how far the step between them is from what each expects, and at what angle."""
    step, size, mismatch = _basics(found, first, second)
    offsets = _complex(found.expected - found.points[:, None])
    steps = np.stack([step, -step])
    expected = np.stack(
        [offsets[first, found.joints[second]], offsets[second, found.joints[first]]]
    )
    lengths = np.minimum(np.abs(np.vstack([steps - expected, step])) / size, 3)
    angles = np.abs(np.angle(steps * expected.conj())) * np.minimum(4 * lengths[2], 1)
    return np.vstack(
        [np.ones_like(size), mismatch, lengths, np.exp(-4 * lengths), angles, np.exp(-angles)]
    )


FEATURES: dict[str, Features] = {"geometric": geometric, "conditioned": conditioned}
_BALANCE = {"geometric": (2.0, 25.0), "conditioned": (0.7, 8.0)}


class PairTerms(NamedTuple):
    features: Features
    weights: np.ndarray  # (J, J, features)
    lean: float = 0.0  # towards joining
    veto: float = 1.0

    def odds(self, found: Candidates, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        weights = self.weights[found.joints[first], found.joints[second]]
        odds = np.einsum("fe,ef->e", self.features(found, first, second), weights).clip(-16, 16)
        # Two far joints of one type settle the matter, but have one edge against all the others.
        alike = found.joints[first] == found.joints[second]
        return np.where(alike, np.minimum(odds, self.veto * odds), odds + self.lean)

    def matrix(self, found: Candidates) -> np.ndarray:
        first, second = np.triu_indices(len(found.joints), 1)
        odds = np.zeros((len(found.joints),) * 2)
        odds[first, second] = odds[second, first] = self.odds(found, first, second)
        return odds


def of(parts: Parts, name: str) -> PairTerms:
    return PairTerms(FEATURES[name], parts.numbers[name], *_BALANCE[name])
