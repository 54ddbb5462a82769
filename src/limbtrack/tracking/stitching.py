"""Joining tracklets into identities: a multicut, solved again as the gaps allowed grow."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from limbtrack.multicut.greedy import contract
from limbtrack.tracking.join_odds import Pieces
from limbtrack.tracking.look_odds import LookOdds
from limbtrack.tracking.tracklets import Tracklets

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
    Round(MAX_GAP, -1.2, 0.5), Round(0.8, 0.0, 0), Round(MAX_GAP, -1.0, 0.3), Round(MAX_GAP, -2.2, 1),
)  # fmt: skip


def stitch(tracklets: Tracklets, motion_odds: Callable[[np.ndarray], np.ndarray]) -> Tracklets:
    """The same poses in order of time, with ids that each stand for a body."""
    poses = tracklets.poses[np.argsort(tracklets.poses.frames, kind="stable")]
    if not len(poses):
        return tracklets
    names, piece = np.unique(poses.track_ids, return_inverse=True)
    looks = np.stack([tracklets.looks[name] for name in names]) if tracklets.looks else None
    for max_gap, needed, shortest in ROUNDS:
        pieces = Pieces.of(poses, piece, tracklets.timeline)
        earlier, later = pieces.pairs(max_gap, shortest)
        look_odds = (
            np.zeros(len(earlier)) if looks is None else LookOdds(looks, pieces)(earlier, later)
        )
        odds = motion_odds(pieces.features(earlier, later)) + look_odds - needed
        # Unlikely motion between two pieces says little once a third fills the gap between them.
        # Unlike looks still count against their being one body.
        repulsion = _REPULSION * np.minimum(look_odds, 0)
        clusters = partition(pieces, earlier, later, np.where(odds > 0, odds, repulsion))
        piece = clusters[piece]
        if looks is not None:
            looks, parts = np.zeros((clusters.max() + 1, *looks.shape[1:]), np.float32), looks
            np.add.at(looks, clusters, parts)
    merged = {} if looks is None else dict(enumerate(looks))
    return Tracklets(replace(poses, track_ids=piece), tracklets.timeline, merged)


def partition(
    pieces: Pieces, earlier: np.ndarray, later: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """Cluster the pieces so that none in a cluster overlap in time."""
    spans = list(zip(pieces.heads.time.tolist(), pieces.tails.time.tolist(), strict=True))

    def apart_in_time(some: list[int], others: list[int]) -> bool:
        ordered = sorted(spans[piece] for piece in some + others)
        return all(a[1] < b[0] for a, b in itertools.pairwise(ordered))

    joinable = np.zeros(len(spans), bool)
    joinable[earlier[odds > 0]] = joinable[later[odds > 0]] = True
    used = joinable[earlier] & joinable[later] & (odds != 0)
    return contract(len(spans), np.column_stack([earlier, later])[used], odds[used], apart_in_time)
