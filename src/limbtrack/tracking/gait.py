"""The hierarchical GPLVM of the walking cycle: from time to a latent point, and from it to a pose.

Time is counted in cycles. A pose is the sines and then the cosines of five angles, seen from the
side: each leg's thigh and shin from straight down, and the trunk from straight up.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

FILE = Path(__file__).with_name("gait.npz")
ANGLES = ("left_thigh", "right_thigh", "left_shin", "right_shin", "trunk")
THIGH, SHIN = 0.235, 0.235  # body heights
LEG_LEVERS = np.kron([[THIGH, 0], [THIGH, SHIN]], np.eye(2))  # knees and ankles, from the angles


def closeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The kernel between (..., q) latent points and (N, q) others. Their unit is its length."""
    squares = np.square(a).sum(axis=-1)[..., None] + np.square(b).sum(axis=-1) - 2 * a @ b.T
    return np.exp(-squares / 2)


def periodic(a: np.ndarray, b: np.ndarray, length: float) -> np.ndarray:
    return np.exp(-2 * (np.sin(np.pi * (a[..., None] - b)) / length) ** 2)


def smooth(a: np.ndarray, length: float) -> np.ndarray:
    return np.exp(-np.square((a[..., None] - a[..., None, :]) / length) / 2)


@dataclass(frozen=True, eq=False)
class GaitPrior:
    times: np.ndarray  # (N,)
    walks: np.ndarray  # (N,): which walk each is from
    latents: np.ndarray  # (N, q)
    poses: np.ndarray  # (N, 10)
    # Variances and lengths: the poses' signal and noise; then the latents' cycle that all walks
    # share and its length, each walk's own drift and its length, and their noise.
    kernel: np.ndarray

    def pose_covariance(self) -> np.ndarray:
        signal, noise = self.kernel[:2]
        return signal * closeness(self.latents, self.latents) + noise * np.eye(len(self.times))

    def time_covariance(self) -> np.ndarray:
        shared, length = self.kernel[2:4]
        own = self.drift(self.times) * (self.walks[:, None] == self.walks)
        return shared * periodic(self.times, self.times, length) + own

    def drift(self, times: np.ndarray) -> np.ndarray:
        """The covariance of one walk's latent points about the shared cycle."""
        own, length, noise = self.kernel[4:]
        return own * smooth(times, length) + noise * np.eye(times.shape[-1])

    @cached_property
    def _time_weights(self) -> np.ndarray:
        return self.kernel[2] * np.linalg.solve(self.time_covariance(), self.latents)

    @cached_property
    def _pose_weights(self) -> np.ndarray:
        centred = self.poses - self.poses.mean(axis=0)
        return self.kernel[0] * np.linalg.solve(self.pose_covariance(), centred)

    def latent_at(self, times: np.ndarray) -> np.ndarray:
        return periodic(times, self.times, self.kernel[3]) @ self._time_weights

    def pose_at(self, latents: np.ndarray) -> np.ndarray:
        return closeness(latents, self.latents) @ self._pose_weights + self.poses.mean(axis=0)

    def pose_slope(self, latents: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The gradient, by the latent points, of the pose's dot product with `direction`."""
        pulls = closeness(latents, self.latents) * (direction @ self._pose_weights.T)
        return pulls @ self.latents - pulls.sum(axis=-1, keepdims=True) * latents

    def variance_at(self, latents: np.ndarray) -> np.ndarray:
        near = self.kernel[0] * closeness(latents, self.latents)
        return self.kernel[:2].sum() - ((near @ self._pose_precision) * near).sum(axis=-1)

    @cached_property
    def _pose_precision(self) -> np.ndarray:
        return np.linalg.inv(self.pose_covariance())

    def angles_at(self, times: np.ndarray) -> np.ndarray:
        return np.arctan2(*np.split(self.pose_at(self.latent_at(times)), 2, axis=-1))  # type: ignore[call-overload]


def legs(angles: np.ndarray) -> np.ndarray:
    """(..., 4, 2) knees and then ankles: ahead of and below the hips, in body heights."""
    steps = np.stack([np.sin(angles[..., :4]), np.cos(angles[..., :4])], axis=-1)
    return LEG_LEVERS @ steps


@cache
def bundled() -> GaitPrior:
    with np.load(FILE) as file:
        return GaitPrior(**{name: file[name].astype(float) for name in file})
