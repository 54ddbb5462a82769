"""Joint multicut and node labelling: keep some nodes, label them, and cluster them."""

from typing import NamedTuple

import numpy as np

SUPPRESSED = -1
APART = np.inf  # as an edge's cost: its ends never share a cluster


class Problem(NamedTuple):
    """Costs are minimised, so an event of probability p costs log((1 - p) / p)."""

    unary: np.ndarray  # (N, L) of keeping each node under each label; infinite where it has none
    edges: np.ndarray  # (E, 2), each pair once; a missing edge costs nothing
    joins: np.ndarray  # (E, L, L) of an edge's ends sharing a cluster, under their labels

    @staticmethod
    def with_fixed_labels(unary: np.ndarray, edges: np.ndarray, joins: np.ndarray) -> "Problem":
        return Problem(unary[:, None], edges, joins[:, None, None])

    def energy(self, clusters: np.ndarray, labels: np.ndarray) -> float:
        (a, b), kept = self.edges.T, np.flatnonzero(clusters != SUPPRESSED)
        joined = np.flatnonzero((clusters[a] == clusters[b]) & (clusters[a] != SUPPRESSED))
        joins = self.joins[joined, labels[a[joined]], labels[b[joined]]]
        return float(self.unary[kept, labels[kept]].sum() + joins.sum())


class Solution(NamedTuple):
    clusters: np.ndarray  # (N,) from 0, or SUPPRESSED
    labels: np.ndarray
    energy: float
    bound: float = -np.inf  # no solution has less energy

    @property
    def gap(self) -> float:
        """How much lower the best energy may be, as a share of this one."""
        return max(self.energy - self.bound - 1e-6, 0) / max(abs(self.energy), 1e-6)
