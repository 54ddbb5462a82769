"""Finding the sightings in which a joint has jumped to another limb, or off the body, and back."""

import numpy as np

_WINDOW = 0.2  # seconds to either side
_FEWEST_FRAMES = 3  # in that time; with fewer, a swing looks like a jump
_JUMP = 0.08  # body sizes
_ABRUPT = 0.5  # of the jump, as the change of step from one frame to the next
_SURE = 0.7  # a joint that scores this may move as it likes


def find_strays(
    times: np.ndarray, paths: np.ndarray, rows: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Which of the (len(rows), J) sightings lie far from the median of the frames around them.

    `paths` are (T, J, 2), in body sizes, and were measured at `rows`. The end of a fast swing is
    far from the median too, but it is reached smoothly.
    """
    strays = np.zeros(scores.shape, bool)
    reach = round(_WINDOW * (len(times) - 1) / (np.ptp(times) or 1))
    if not _FEWEST_FRAMES <= reach < len(times):
        return strays
    sighting, joint = np.nonzero(scores < _SURE)
    # Near a track's end the window repeats its last frame, so steady travel is no jump.
    frames = np.clip(rows[sighting, None] + np.arange(-reach, reach + 1), 0, len(times) - 1)
    around = paths[frames, joint[:, None]]
    jumps = np.hypot(*(around[:, reach] - np.median(around, axis=1)).T)
    kinks = np.hypot(*np.diff(around, 2, axis=1).T)
    before, after = kinks[:reach].max(axis=0), kinks[reach - 1 :].max(axis=0)
    abrupt = np.minimum(before, after) > np.maximum(_ABRUPT * jumps, _JUMP)
    strays[sighting, joint] = abrupt & (jumps > _JUMP)
    return strays
