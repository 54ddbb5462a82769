"""Constant-velocity Kalman filters for many boxes at once.

Lengths are in body sizes and time is in seconds, so one setting serves every frame rate.
"""

import numpy as np

from limbtrack.core import geometry

_BOX_NOISE = 0.03
_START_SPEED = 0.9  # the spread of a newcomer's speed
_ACCELERATION = 0.35  # how far the speed wanders in a second
_GROWTH_MEMORY = 0.5  # seconds for which a change of size is expected to go on
# How uncertainty divides between the centre's x and y, the width and the height.
_DRIFT_SHARE = np.array([1.0, 0.45, 0.6, 0.4])
_NOISE_SHARE = np.array([1.0, 1.1, 2.0, 2.0])


def as_states(boxes: np.ndarray) -> np.ndarray:
    """Centre x and y, width and height."""
    return np.concatenate([geometry.centres(boxes), geometry.sizes(boxes)], axis=-1)


def as_boxes(states: np.ndarray) -> np.ndarray:
    return geometry.boxes_around(states[..., :2], np.maximum(states[..., 2:], 1))


class Motion:
    """A box's four numbers share one covariance: of position, of both, and of velocity."""

    def __init__(self) -> None:
        self.states, self.velocities = np.zeros((0, 4)), np.zeros((0, 4))
        self._covariances = np.zeros((0, 3))

    def add(self, states: np.ndarray) -> None:
        start = np.full((len(states), 3), [_BOX_NOISE**2, 0, _START_SPEED**2])
        self.states = np.concatenate([self.states, states])
        self.velocities = np.concatenate([self.velocities, np.zeros_like(states)])
        self._covariances = np.concatenate([self._covariances, start])

    def keep(self, rows: np.ndarray) -> None:
        self.states, self.velocities = self.states[rows], self.velocities[rows]
        self._covariances = self._covariances[rows]

    def advance(self, dt: float) -> None:
        self.velocities[:, 2:] *= np.exp(-dt / _GROWTH_MEMORY)
        self.states += self.velocities * dt
        step = np.array([[1, 0, 0], [2 * dt, 1, 0], [dt * dt, dt, 1]])
        noise = _ACCELERATION**2 * np.array([dt**3 / 3, dt**2 / 2, dt])
        self._covariances = self._covariances @ step + noise

    def fit(self, states: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """(tracks, N) log-likelihood, less a constant, of boxes `noise` times as noisy as usual."""
        size = np.hypot(self.states[:, 2], self.states[:, 3])[:, None] + np.hypot(*states[:, 2:].T)
        drift = self._covariances[:, :1, None] * _DRIFT_SHARE**2
        variance = drift + np.square(_BOX_NOISE * noise[:, None] * _NOISE_SHARE)
        error = (states - self.states[:, None]) / (size[..., None] / 2 + 1)
        # Student's t: a box cut short by an occluder must not lose its track outright.
        surprise = 2.5 * np.log1p(np.square(error) / (4 * variance))
        return -(surprise + 0.5 * np.log(variance / _BOX_NOISE**2)).sum(axis=-1)

    def correct(self, rows: np.ndarray, states: np.ndarray, noise: np.ndarray) -> None:
        covariances = self._covariances[rows]
        gains = covariances[:, :2] / (covariances[:, :1] + np.square(_BOX_NOISE * noise[:, None]))
        error = states - self.states[rows]
        self.states[rows] += gains[:, :1] * error
        self.velocities[rows] += gains[:, 1:] * error
        self._covariances[rows] = covariances - gains[:, [0, 0, 1]] * covariances[:, [0, 1, 1]]
