"""Stages and sparse graphs that follow from any skeleton and the joints at its root."""

import numpy as np

from limbtrack.core.skeleton import Skeleton

STAGES = 3


def _linked(skeleton: Skeleton) -> np.ndarray:
    linked = np.eye(len(skeleton), dtype=bool)
    linked[tuple(skeleton.edge_indices.T)] = True
    return linked | linked.T


def _reachable(linked: np.ndarray) -> np.ndarray:
    for _ in range(len(linked).bit_length()):
        linked = linked @ linked
    return linked


def stages(skeleton: Skeleton, roots: np.ndarray) -> np.ndarray:
    """Each joint's stage. For a human they are head and shoulders, arms, and the rest.

    First come the roots and whatever no limb ties to them. Of the branches that hang from the
    roots, the largest comes last.
    """
    linked, branch = _linked(skeleton), ~np.isin(np.arange(len(skeleton)), roots)
    branch &= _reachable(linked)[roots].any(axis=0)
    sizes = _reachable(linked & branch & branch[:, None]).sum(axis=1)
    return np.where(branch, 1 + (sizes == sizes.max()), 0)


def neighbours(skeleton: Skeleton, roots: np.ndarray) -> np.ndarray:
    """(J, J): the pairs of joints that the sparse graph links, which are up to two limbs apart."""
    linked, first = _linked(skeleton), stages(skeleton, roots) == 0
    return (linked @ linked) | (first & first[:, None])
