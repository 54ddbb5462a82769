"""Joining tracklets into identities: a multicut, solved again as the gaps allowed grow."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from limbtrack.core.poses import Poses
from limbtrack.multicut.greedy import contract
from limbtrack.multicut.problem import APART
from limbtrack.tracking.join_odds import Pieces
from limbtrack.tracking.look_odds import LookOdds
from limbtrack.tracking.timeline import Timeline

MotionOdds = Callable[[np.ndarray], np.ndarray]  # from `Pieces.features` to log-odds
MAX_GAP = 4.0
_REPULSION = 0.5


class Round(NamedTuple):
    max_gap: float  # seconds
    needed: float  # the log-odds that a join must pass
    shortest: float  # seconds; briefer pieces sit this round out


# Easy joins come first, because longer pieces have surer velocities and looks for the hard ones.
# Scraps left where bodies crossed would lead those astray, so they sit some rounds out.
ROUNDS = (
    Round(0.35, 2.5, 0), Round(0.8, 1.5, 0), Round(1.6, 0.5, 0.4), Round(MAX_GAP, 0.0, 0.4),
    Round(MAX_GAP, -1.2, 0.5), Round(0.8, 0.0, 0), Round(MAX_GAP, -1.0, 0.3),
    Round(MAX_GAP, -2.2, 1),
)  # fmt: skip


class Stitching:
    """Poses in pieces, which merge. `clusters` says where each of the first pieces has gone.

    Each piece's rows are in order of time, and `looks` is (pieces, 2, parts, bins) if known.
    """

    def __init__(
        self, poses: Poses, piece: np.ndarray, looks: np.ndarray | None, timeline: Timeline
    ) -> None:
        self.poses, self.piece, self.looks, self.timeline = poses, piece, looks, timeline
        self.clusters = np.arange(piece.max() + 1)

    def pieces(self) -> Pieces:
        return Pieces.of(self.poses, self.piece, self.timeline)

    def join(self, motion_odds: MotionOdds) -> None:
        for max_gap, needed, shortest in ROUNDS:
            pieces = self.pieces()
            earlier, later = pieces.pairs(max_gap, shortest)
            if not len(earlier):
                continue
            look_odds = np.zeros(len(earlier))
            if self.looks is not None:
                look_odds = LookOdds(self.looks, pieces)(earlier, later)
            odds = motion_odds(pieces.features(earlier, later)) + look_odds - needed
            # Unlikely motion between two pieces says little once a third fills the gap between
            # them. Unlike looks still count against their being one body.
            repulsion = _REPULSION * np.minimum(look_odds, 0)
            self.merge(partition(pieces, earlier, later, np.where(odds > 0, odds, repulsion)))

    def merge(self, clusters: np.ndarray) -> None:
        self.piece, self.clusters = clusters[self.piece], clusters[self.clusters]
        if (parts := self.looks) is not None:
            self.looks = np.zeros((clusters.max() + 1, *parts.shape[1:]), np.float32)
            np.add.at(self.looks, clusters, parts)


def partition(
    pieces: Pieces, earlier: np.ndarray, later: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """Cluster the pieces so that none in a cluster overlap in time."""
    joinable = np.zeros(len(pieces.heads.time), bool)
    joinable[earlier[odds > 0]] = joinable[later[odds > 0]] = True
    used = joinable[earlier] & joinable[later] & (odds != 0)
    # In order of their starts, each piece overlaps the run of those that start before it ends.
    order = np.flatnonzero(joinable)[np.argsort(pieces.heads.time[joinable], kind="stable")]
    stops = np.searchsorted(pieces.heads.time[order], pieces.tails.time[order], side="right")
    counts = stops - np.arange(len(order)) - 1
    rivals = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
    return contract(
        len(joinable),
        np.append(earlier[used], np.repeat(order, counts)).tolist(),
        np.append(later[used], order[rivals]).tolist(),
        np.append(-odds[used], np.full(len(rivals), APART)).tolist(),
    )
