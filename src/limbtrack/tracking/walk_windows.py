"""partISM's tracklets: positions and limb angles over a few frames, under evidence and gait."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize

from limbtrack.grouping.pictorial import FLOOR, Level, Walkers
from limbtrack.models.codebook import HEIGHT, STEP, Codebook
from limbtrack.tracking import gait

WINDOW = 6  # frames
_CADENCE = 0.9  # cycles a second
_SPEEDS = np.linspace(-1.2, 1.2, 12)  # body heights a second
_PHASES = np.arange(6) / 12  # half a cycle, since the evidence cannot tell left from right
_STRIDES = (1.0, 0.35)  # seen from the side, and nearly along the walk
# (parts, angles): the length of each bone on the way from the pelvis to each part.
_LEVERS = np.zeros((8, len(gait.ANGLES)))
_LEVERS[:4, 4], _LEVERS[4:, :4] = (0.42, 0.31, 0.155, 0), gait.LEG_LEVERS
_DOWN = np.array([1, 1, 1, 1, -1])  # legs hang, and the trunk stands
_PELVIS = 0.082  # above the centre
_WOBBLE, _STYLE = 0.015, 0.15  # of the centre in body heights, and of angles beyond the prior's
_ITERATIONS = 10
_KINDS = np.array([0, 1, 2, 3, 4, 4, 5, 5])  # the map that each part reads


class Field(NamedTuple):
    """A frame's evidence for any articulation and either leg, with its levels one after another."""

    time: float
    pan: np.ndarray
    logs: np.ndarray  # (places, kinds), with a border of hidden parts around each level
    layout: np.ndarray  # (levels, 3): where each starts, and its columns and rows

    @staticmethod
    def of(time: float, pan: np.ndarray, pyramid: list[Level], book: Codebook) -> "Field":
        maps = [np.zeros((0, 0, _KINDS[-1] + 1), np.float32)]
        for level in pyramid:
            kinds = [
                level.logs[..., np.unique(book.channels[:, kind == _KINDS])]
                for kind in np.unique(_KINDS)
            ]
            best = np.stack([channels.max(axis=-1) for channels in kinds], axis=-1)
            maps.append(np.pad(best, ((1, 1), (1, 1), (0, 0)), constant_values=FLOOR))
        rows, columns = np.reshape([m.shape[:2] for m in maps[1:]], (-1, 2)).astype(np.intp).T
        layout = np.column_stack([np.cumsum(rows * columns) - rows * columns, columns, rows])
        return Field(time, pan, np.concatenate([m.reshape(-1, m.shape[2]) for m in maps]), layout)


def body(centres: np.ndarray, angles: np.ndarray, strides: np.ndarray) -> np.ndarray:
    """(..., parts, 2) in body heights. A negative stride faces left."""
    x, y = np.sin(angles) @ _LEVERS.T, np.cos(angles) * _DOWN @ _LEVERS.T
    parts = np.stack([x, y - _PELVIS], axis=-1)
    return (
        centres[..., None, :] + parts * np.stack([strides, np.ones_like(strides)], -1)[..., None, :]
    )


class Window:
    """Arrays are (walkers, frames, ...), and lengths are in each walker's own body heights."""

    def __init__(
        self, fields: list[Field], seeds: Walkers, seen_at: np.ndarray, prior: gait.GaitPrior
    ) -> None:
        self._seeds, self._prior = seeds, prior
        self._logs = np.concatenate([field.logs for field in fields]).ravel()
        starts = np.cumsum([0, *(len(field.logs) for field in fields[:-1])])
        layout = np.stack([field.layout[seeds.levels] for field in fields], axis=1)
        self._starts, self._sizes = layout[..., :1] + starts[:, None], layout[..., None, 1:]
        times, pans = np.array([f.time for f in fields]), np.array([f.pan for f in fields])
        still = seeds.centres[:, None] + 0.5 + pans - pans[seen_at, None]
        self._start_from_best_walk(
            still / seeds.heights[:, None, None], times - times[seen_at, None], times - times[0]
        )

    def _start_from_best_walk(
        self, still: np.ndarray, delays: np.ndarray, times: np.ndarray
    ) -> None:
        speeds, phases, strides = (
            g.ravel() for g in np.meshgrid(_SPEEDS, np.arange(len(_PHASES)), _STRIDES)
        )
        cycles, strides = _PHASES[:, None] + _CADENCE * times, strides * np.sign(speeds)
        angles = self._prior.angles_at(cycles)[phases]
        paths = still + (speeds[:, None, None] * delays)[..., None] * [1, 0]
        points = body(paths, angles[:, None], strides[:, None, None])
        best = self._logs[self._places(points, np.round)[0]].sum(axis=(2, 3)).argmax(axis=0)
        self._path, self._strides = paths[best, np.arange(len(best))], strides[best, None]
        self._latents = self._prior.latent_at(cycles)[phases[best]]
        self._precision = np.linalg.inv(self._prior.drift(_CADENCE * times))
        self._variance = self._prior.variance_at(self._latents)[..., None] + _STYLE**2
        self.start = np.concatenate([self._path, angles[best], self._latents], axis=-1)

    def _places(self, points: np.ndarray, rounding: Callable) -> tuple[np.ndarray, np.ndarray]:
        steps = np.clip(points * (HEIGHT / STEP) + 1, 0, self._sizes - 1.001)
        whole = rounding(steps).astype(np.intp)
        places = self._starts + whole[..., 1] * self._sizes[..., 0] + whole[..., 0]
        return places * (_KINDS[-1] + 1) + _KINDS, steps - whole

    def evidence(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Interpolated logs at (walkers, frames, parts, 2) points, and their slopes."""
        (places, past), right = self._places(points, np.floor), _KINDS[-1] + 1
        down, (x, y) = right * self._sizes[..., 0], np.moveaxis(past, -1, 0)
        a, b, c, d = (
            self._logs[places + step].astype(float) for step in (0, right, down, down + right)
        )
        top, bottom = a + x * (b - a), c + x * (d - c)
        slopes = np.stack([b - a + y * (d - c - b + a), bottom - top], axis=-1) * (HEIGHT / STEP)
        return top + y * (bottom - top), slopes

    def merits(self, state: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each walker's log posterior of centres, angles and latent points, and the gradient."""
        centres, angles, latents = np.split(state, [2, 2 + len(gait.ANGLES)], axis=-1)
        logs, slopes = self.evidence(body(centres, angles, self._strides))
        sideways, down = slopes[..., 0] * self._strides[..., None], slopes[..., 1]
        sin, cos = np.sin(angles), np.cos(angles)
        along_x, along_y = sideways @ _LEVERS, down @ _LEVERS * _DOWN
        wobble = np.diff(centres - self._path, axis=1) / _WOBBLE
        pull = np.diff(wobble, axis=1, prepend=0, append=0) / _WOBBLE
        error = np.concatenate([sin, cos], axis=-1) - self._prior.pose_at(latents)
        strain, drift = error / self._variance, latents - self._latents
        sin_strain, cos_strain = np.split(strain, 2, axis=-1)
        held = self._precision @ drift
        costs = sum(c.sum(axis=(1, 2)) for c in (wobble**2, error * strain, drift * held)) / 2
        gradient = [
            slopes.sum(axis=2) + pull,
            (along_x - sin_strain) * cos - (along_y - cos_strain) * sin,
            self._prior.pose_slope(latents, strain) - held,
        ]
        return logs.sum(axis=(1, 2)) - costs, np.concatenate(gradient, axis=-1)

    def solve(self) -> list[Walkers]:
        """Each frame's hypotheses, scored by the whole window, so frames support each other."""
        # Conjugate gradients need the unknowns on one scale.
        widest = np.full(self._latents.shape[-1], self._precision.diagonal().max() ** -0.5)
        units = np.concatenate([[_WOBBLE] * 2, [_STYLE] * len(gait.ANGLES), widest])

        def cost(change: np.ndarray) -> tuple[float, np.ndarray]:
            merits, gradient = self.merits(self.start + change.reshape(self.start.shape) * units)
            return -merits.sum(), -(gradient * units).ravel()

        options = {"maxiter": _ITERATIONS}
        best = optimize.minimize(
            cost, np.zeros(self.start.size), jac=True, method="CG", options=options
        )
        state = self.start + best.x.reshape(self.start.shape) * units
        points = body(state[..., :2], state[..., 2 : 2 + len(gait.ANGLES)], self._strides)
        logs, heights = self.evidence(points)[0], self._seeds.heights[:, None]
        scores = self.merits(state)[0] / state.shape[1]
        return [
            self._seeds._replace(
                centres=state[:, frame, :2] * heights - 0.5, scores=scores, logs=logs[:, frame],
                keypoints=points[:, frame] * heights[..., None] - 0.5,
            )
            for frame in range(state.shape[1])
        ]  # fmt: skip
