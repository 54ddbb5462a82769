"""Fit the network that says whether two pieces of track are one body.

    python recipes/fit_joins.py DATA/detections

Each sequence is also thinned to key-frame rate, sped up and given pillars, for harder gaps.
"""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize
from scipy.special import expit

import limbtrack
from limbtrack.core import geometry
from limbtrack.core.poses import Poses, groups
from limbtrack.tracking import stitching, tracklets
from limbtrack.tracking.join_odds import WEIGHTS_FILE, JoinNetwork, Pieces

# These are also among the videos that `track` is scored on, so nothing is fitted to them.
EVALUATION_ONLY = {"MOT17-09", "PETS09-S2L1", "TUD-Campus", "TUD-Stadtmitte"}
VARIANTS = 12
MEMBERS, UNITS, DECAY = 4, 10, 1.0
Examples = tuple[np.ndarray, np.ndarray, np.ndarray]  # features, whether the same body, weights


def examples(folder: Path) -> Examples:
    detections, truth = limbtrack.load(folder / "det/det.txt"), limbtrack.load(folder / "gt/gt.txt")
    rng, step = np.random.default_rng(0), max(round(detections.video.fps / 6.5), 1)
    detections = detections[detections.confidence > 0.1]
    across = geometry.centres(detections.boxes)[:, 0]
    width = np.median(geometry.sizes(detections.boxes)[:, 0])
    found = []
    for variant in range(VARIANTS):
        kept = (
            detections.frames % step == variant % step
            if variant % 2
            else np.ones(len(across), bool)
        )
        for centre in rng.choice(across, variant // 2 % 3):
            kept &= np.abs(across - centre) > width * rng.uniform(0.4, 1.2)
        pace = np.exp(rng.uniform(-0.3, 0.8)) if variant >= 6 else 1
        hurried = replace(detections, times=detections.times / pace)[kept]
        found += _pairs(tracklets.from_detections(hurried), truth, rng)
    return tuple(np.concatenate(column) for column in zip(*found, strict=True))


def _pairs(pieces: tracklets.Tracklets, truth: Poses, rng: np.random.Generator) -> list[Examples]:
    """The candidate pairs of each round, with most of the earlier rounds' true joins made."""
    poses = pieces.poses[np.argsort(pieces.poses.frames, kind="stable")]
    owners, piece = _true_ids(poses, truth), np.unique(poses.track_ids, return_inverse=True)[1]
    found = []
    for max_gap, _, shortest in stitching.ROUNDS[:6]:
        summary, members = Pieces.of(poses, piece, pieces.timeline), groups(piece)
        earlier, later = summary.pairs(max_gap, shortest)
        heads, tails = (
            np.array([_owner(owners[rows[::way]]) for rows in members]) for way in (1, -1)
        )
        same = (tails[earlier] == heads[later]) & (tails[earlier] >= 0)
        # Two pieces that both match nobody may well be one unlabelled person.
        judged = (tails[earlier] >= 0) | (heads[later] >= 0)
        seconds = np.minimum(summary.tails.time - summary.heads.time, 1) + 0.3
        weights = np.minimum(seconds[earlier], seconds[later])
        found.append((summary.features(earlier, later)[judged], same[judged], weights[judged]))
        gaps = summary.heads.time[later] - summary.tails.time[earlier]
        odds = np.where(same & (rng.random(len(same)) < 0.8), 1 / gaps, 0)
        piece = stitching.partition(summary, earlier, later, odds)[piece]
    return found


def _true_ids(poses: Poses, truth: Poses) -> np.ndarray:
    owners = np.full(len(poses), -1)
    for rows in groups(poses.frames):
        there = truth.at(poses.frames[rows[0]])
        overlap = geometry.iou(poses.boxes[rows, None], there.boxes)
        a, b = linear_sum_assignment(overlap * (overlap > 0.4), maximize=True)
        owners[rows[a]] = np.where(overlap[a, b] > 0.4, there.track_ids[b], -1)
    return owners


def _owner(ids: np.ndarray) -> int:
    """Whom a piece mostly follows, with its first rows counting most."""
    weights = 0.97 ** np.arange(len(ids)) * np.where(ids < 0, 0.4, 1)
    return int(np.bincount(ids + 1, weights).argmax()) - 1


def fit(sets: list[Examples]) -> JoinNetwork:
    """The mean of a few networks, which is steadier than any one, as one wider network."""
    members = [_fit_one(sets, np.random.default_rng(seed)) for seed in range(MEMBERS)]
    output = [*(member.output[:-1] for member in members), [sum(m.output[-1] for m in members)]]
    return JoinNetwork(np.hstack([m.hidden for m in members]), np.concatenate(output) / MEMBERS)


def _fit_one(sets: list[Examples], rng: np.random.Generator) -> JoinNetwork:
    chosen = []
    for features, same, weights in sets:
        # Large sequences must not drown small ones, and most wrong pairs are easy.
        share = min(8000 / (~same).sum(), 1)
        kept = same | (rng.random(len(same)) < share)
        weights = weights * np.where(same, 1, 1 / share) * (300 / same.sum()) ** 0.5
        chosen.append((features[kept], same[kept], weights[kept]))
    features, same, weights = (np.concatenate(column) for column in zip(*chosen, strict=True))
    mean, scale = features.mean(axis=0), features.std(axis=0)
    inputs = np.column_stack([(features - mean) / scale, np.ones(len(same))]).astype(np.float32)
    count = inputs.shape[1] * UNITS
    decay = DECAY * np.concatenate([np.ones(count), np.full(UNITS, 0.1), [0]])

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        units = np.tanh(inputs @ values[:count].reshape(-1, UNITS).astype(np.float32))
        odds = units @ values[count:-1] + values[-1]
        slope = weights * (expit(odds) - same)
        inner = inputs.T @ (np.outer(slope, values[count:-1]).astype(np.float32) * (1 - units**2))
        total = weights @ np.logaddexp(0, np.where(same, -odds, odds)) + decay @ values**2
        return total, np.concatenate(
            [inner.ravel(), slope @ units, [slope.sum()]]
        ) + 2 * decay * values

    start = rng.normal(0, 0.1, count + UNITS + 1)
    values = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 150}).x
    hidden = values[:count].reshape(-1, UNITS)
    bias = hidden[-1] - (mean / scale) @ hidden[:-1]
    return JoinNetwork(np.vstack([hidden[:-1] / scale[:, None], bias]), values[count:])


def fitting_sets(data: Path) -> dict[str, Examples]:
    return {f.name: examples(f) for f in sorted(data.iterdir()) if f.name not in EVALUATION_ONLY}


if __name__ == "__main__":
    network = fit(list(fitting_sets(Path(sys.argv[1])).values()))
    WEIGHTS_FILE.write_text(
        json.dumps({k: v.round(4).tolist() for k, v in network._asdict().items()})
    )
