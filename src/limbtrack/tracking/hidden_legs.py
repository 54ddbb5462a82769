"""Filling a hidden walker's legs from the gait prior, where the track's own motion is a walk."""

from functools import cache

import numpy as np

from limbtrack.core.poses import Poses, Source
from limbtrack.tracking import gait

_LEGS = [f"{side}_{part}" for part in ("knee", "ankle") for side in ("left", "right")]
_HIPS = ["left_hip", "right_hip"] * 2
_GAP = (0.2, 1.5)  # seconds; a straight line serves for less, and the phase is lost after more
_CONTEXT, _LEAST_CONTEXT, _SAMPLES = 1.0, 0.15, 12  # on each side
_PHASES, _CADENCES = 64, np.arange(0.55, 1.25, 0.02)  # cycles a second
_SEEN, _GUESSED = 0.3, 0.15  # joint scores
_LEAST_EXPLAINED = 0.75
_SWING = (0.35, 1.5)  # as a share of the prior's, which is seen from the side
_MEMORY = 0.12  # seconds for which a leg keeps its difference from the prior


@cache
def _cycle() -> np.ndarray:
    return gait.legs(gait.bundled().angles_at(np.arange(_PHASES) / _PHASES))


def fill_legs(track: Poses) -> None:
    """Change, in place, one track whose gaps are already interpolated."""
    skeleton = track.skeleton
    if not {*_LEGS, *_HIPS} <= set(skeleton.joints):
        return
    joints, hips, times = skeleton.indices(_LEGS), skeleton.indices(_HIPS), track.times
    scores = track.scores[:, joints]
    hidden = (track.sources == Source.FILLED) | (scores.max(axis=1) < _GUESSED)
    clear = np.flatnonzero((track.sources == Source.DETECTED) & (scores.min(axis=1) > _SEEN))
    starts, stops = np.flatnonzero(np.diff(hidden, prepend=False, append=False)).reshape(-1, 2).T
    for start, stop in zip(starts, stops, strict=True):
        if (
            start == 0
            or stop == len(times)
            or not _GAP[0] < times[stop] - times[start - 1] < _GAP[1]
        ):
            continue
        ends = np.searchsorted(
            times[clear], [times[start] - _CONTEXT, times[start], times[stop] + _CONTEXT]
        )
        sides = np.split(clear, ends)[1:3]
        if min(np.ptp(times[side]) if len(side) else 0 for side in sides) < _LEAST_CONTEXT:
            continue
        rows = np.concatenate(
            [s[np.unique(np.linspace(0, len(s) - 1, _SAMPLES).round().astype(int))] for s in sides]
        )
        legs = track.keypoints[rows][:, joints] - track.keypoints[rows][:, hips]
        guess = _walk(_cycle(), times[rows], legs, times[start:stop])
        if guess is not None:
            moves = guess + track.keypoints[start:stop, hips] - track.keypoints[start:stop, joints]
            for name, move in zip(_LEGS, moves.swapaxes(0, 1), strict=True):
                foot = [name.replace("ankle", part) for part in ("ankle", "heel", "toe")]
                track.keypoints[start:stop, skeleton.indices({*foot} & {*skeleton.joints})] += move[
                    :, None
                ]
            track.scores[start:stop, joints] = np.maximum(scores[start:stop], _GUESSED)


def _walk(
    cycle: np.ndarray, seen: np.ndarray, legs: np.ndarray, wanted: np.ndarray
) -> np.ndarray | None:
    """(wanted, 4, 2) legs from the walk that best explains the seen ones, if any does."""
    length = np.percentile(legs[:, 2:, 1], 80) / (gait.THIGH + gait.SHIN)
    if not length > 0:
        return None
    turns = (
        (_CADENCES[:, None] * (np.append(seen, wanted) - wanted[0]) * _PHASES).round().astype(int)
    )
    phases = (turns[:, None] + np.arange(_PHASES)[:, None]).reshape(-1, turns.shape[1]) % _PHASES
    # Each joint has an offset of its own, and all swing sideways by one factor, of either sign.
    observed = legs / length - legs.mean(axis=0) / length
    swings = cycle[..., 0][phases[:, : len(seen)]]
    swings -= swings.mean(axis=1, keepdims=True)
    swings = swings.reshape(len(swings), -1)
    products, norms = swings @ observed[..., 0].ravel(), np.einsum("ij,ij->i", swings, swings)
    best = (products**2 / norms).argmax()
    factor, curve = products[best] / norms[best], cycle[phases[best]]
    curve = (curve - curve[: len(seen)].mean(axis=0)) * [factor, 1]
    errors = observed - curve[: len(seen)]
    explained = 1 - np.square(errors).sum() / (np.square(observed).sum() + 1e-9)
    if explained < _LEAST_EXPLAINED or not _SWING[0] < abs(factor) < _SWING[1]:
        return None
    # What the prior misses fades into the gap from both sides, so the legs do not jump.
    fading = np.exp(-np.abs(np.append(seen, wanted)[:, None] - seen) / _MEMORY)
    carried = fading[len(seen) :] @ np.linalg.solve(
        fading[: len(seen)], errors.reshape(len(seen), -1)
    )
    return (curve[len(seen) :] + carried.reshape(-1, 4, 2)) * length + legs.mean(axis=0)
