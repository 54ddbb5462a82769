"""Smoothing splines over true timestamps. They do not lag, and they interpolate as they smooth."""

import numpy as np

_STILL_SHARE, _FAST_SHARE = 0.25, 2.5  # of the cut-off, for joints at rest and in a swing
_ACTIVITY = (0.008, 0.025, 0.04, 0.1)  # body sizes of detail that a slow curve would lose
_ACTIVITY_WINDOW = 0.15  # seconds to either side


def spline(
    times: np.ndarray, values: np.ndarray, weights: np.ndarray, cutoff: np.ndarray | float
) -> np.ndarray:
    """Smooth (series, T, D) values that have (series, T) weights, in seconds of evidence.

    With weights equal to the time step, a wave at `cutoff` Hz keeps half its amplitude, as in a
    second-order Butterworth filter run forwards and backwards. `cutoff` may be (series, T).
    """
    from scipy.linalg import solveh_banded  # slow to import, and live tracking never needs it

    series, count, _ = values.shape
    if count < 3:
        return values
    steps = np.diff(times)
    before, after = 1 / steps[:-1], 1 / steps[1:]
    centre = -(before + after)
    stiffness = np.broadcast_to((2 * np.pi * cutoff) ** -4.0, weights.shape)[:, 1:-1]
    stiffness = stiffness * (2 / (steps[:-1] + steps[1:]))
    bands = np.zeros((3, series, count))
    # The trace of weight on unmeasured values keeps a series with one measurement solvable.
    bands[0] = weights = weights + 1e-12 * stiffness.max() * centre.min() ** 2 + 1e-9
    for start, first in enumerate((before, centre, after)):
        for band, second in enumerate((before, centre, after)[start:]):
            bands[band, :, start : count - 2 + start] += stiffness * (first * second)
    level = values.mean(axis=1, keepdims=True, dtype=np.float64)
    pull = (weights[..., None] * (values - level)).reshape(series * count, -1)
    solved = solveh_banded(bands.reshape(3, -1), pull, lower=True, check_finite=False)
    return solved.reshape(values.shape) + level


def smooth_joints(
    times: np.ndarray, joints: np.ndarray, weights: np.ndarray, sizes: np.ndarray, cutoff: float
) -> np.ndarray:
    """Smooth (J, T, 2) joints at about `cutoff` Hz: lower at rest, and higher in a swing."""
    usual = spline(times, joints, weights, cutoff)
    detail = usual - spline(times, joints, weights, _STILL_SHARE * cutoff)
    activity = np.hypot(detail[..., 0], detail[..., 1]) / sizes
    reach = min(round(_ACTIVITY_WINDOW * (len(times) - 1) / (np.ptp(times) or 1)), len(times))
    for _ in range(reach):
        activity[:, 1:] = np.maximum(activity[:, 1:], activity[:, :-1])
        activity[:, :-1] = np.maximum(activity[:, :-1], activity[:, 1:])
    shares = np.interp(activity, _ACTIVITY, (_STILL_SHARE, 1, 1, _FAST_SHARE))
    return spline(times, joints, weights, cutoff * shares)
