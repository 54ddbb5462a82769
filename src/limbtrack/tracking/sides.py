"""Repairing the frames in which a network took left for right."""

from functools import cache

import numpy as np

from limbtrack.core.skeleton import Skeleton

_JITTER = 0.04  # body sizes
_ACCELERATION = 9.0  # body sizes a second squared
_OVERRULE_COST = 6.0  # for each second in which the network is overruled
_SWAP_COST = 0.5
_SIGNS = np.array([1.0, -1.0])


def repair_sides(
    skeleton: Skeleton,
    times: np.ndarray,
    keypoints: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """One track's (T, J, 2) joints and scores, with sides swapped where that makes limbs smooth.

    It judges by acceleration and not by distance, which would make crossing legs bounce apart.
    """
    left, right, membership = _limbs(skeleton)
    if len(times) < 3 or not len(left):
        return keypoints, scores
    apart = np.nan_to_num(keypoints[:, left] - keypoints[:, right]) / sizes[:, None, None]
    trust = np.minimum(scores[:, left], scores[:, right])
    trust = np.minimum(np.minimum(trust[:-2], trust[2:]), trust[1:-1])
    before, after = np.diff(times)[:-1], np.diff(times)[1:]
    share = (before / (before + after))[:, None, None]
    tolerance = (_JITTER + _ACCELERATION * before * after / 2)[:, None]
    # bends[t, limb, a, b]: the cost at t + 1 if the sides swap (1) or not (0) before and after it.
    line = (
        _SIGNS[:, None, None, None, None] * (1 - share) * apart[:-2]
        + _SIGNS[:, None, None, None] * share * apart[2:]
    )
    misfit = np.log1p(np.square(line - apart[1:-1]).sum(axis=-1) / tolerance**2)
    bends = np.moveaxis(2 * (misfit * trust) @ membership, (0, 1), (2, 3))
    swapped = _cheapest(bends, _OVERRULE_COST * np.gradient(times).clip(max=0.3)) @ membership.T > 0
    order = np.tile(np.arange(len(skeleton)), (len(times), 1))
    order[:, left], order[:, right] = np.where(swapped, right, left), np.where(swapped, left, right)
    return np.take_along_axis(keypoints, order[..., None], 1), np.take_along_axis(scores, order, 1)


def _cheapest(bends: np.ndarray, overrule: np.ndarray) -> np.ndarray:
    """(T, limbs) swaps, by Viterbi over the swaps of two frames in a row."""
    a, b, c = np.indices((2, 2, 2))
    steps = (
        bends[:, :, a ^ b, b ^ c] + _SWAP_COST * (b ^ c) + overrule[2:, None, None, None, None] * c
    )
    first = overrule[0] * a + overrule[1] * b + _SWAP_COST * (a ^ b)
    cost = np.tile(first[..., 0], (bends.shape[1], 1, 1))
    for step in steps:
        step += cost[..., None]
        cost = np.minimum(step[:, 0], step[:, 1])
    came_from = (steps[:, :, 1] < steps[:, :, 0]).astype(int).swapaxes(0, 1).tolist()
    paths = []
    for choices, final in zip(came_from, cost, strict=True):
        path = list(divmod(int(final.argmin()), 2))[::-1]
        for choice in reversed(choices):
            path.append(choice[path[-1]][path[-2]])
        paths.append(path[::-1])
    return np.array(paths).T


@cache
def _limbs(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mirrored pairs' joints, and a (pairs, limbs) table of which pairs swap together.

    Pairs swap together if an edge joins them, unless both lie across the trunk, as shoulders and
    hips do.
    """
    pair_of = {name: index for index, pair in enumerate(skeleton.symmetries) for name in pair}
    links = [(pair_of[a], pair_of[b]) for a, b in skeleton.edges if a in pair_of and b in pair_of]
    trunk = {a for a, b in links if a == b}
    limb = np.arange(len(skeleton.symmetries))
    for a, b in links:
        if not {a, b} <= trunk:
            limb[limb == limb[a]] = limb[b]
    left, right = (skeleton.indices(pair[side] for pair in skeleton.symmetries) for side in (0, 1))
    return left, right, (limb[:, None] == np.unique(limb)).astype(float)
