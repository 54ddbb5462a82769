"""Places where a joint may be, and the poses that clusters of them make."""

from typing import NamedTuple

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.models import parts_codec, person_codec, stages
from limbtrack.models.parts import Evidence
from limbtrack.models.person_codec import STRIDE, sigmoid

MAX_PER_JOINT = 30
_LEAST_LOGIT = -2.3
_DUPLICATE = 0.07  # body sizes


class Candidates(NamedTuple):
    """In the network's pixels, in order of joint and then of falling score."""

    joints: np.ndarray  # (N,)
    cells: np.ndarray
    points: np.ndarray  # (N, 2)
    sizes: np.ndarray  # of each one's body
    odds: np.ndarray  # the log-odds that the joint is really there
    expected: np.ndarray  # (N, J, 2): where each expects its body's joints

    def pick(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(column[rows] for column in self))

    def followed_by(self, others: "Candidates") -> "Candidates":
        return Candidates(*map(np.concatenate, zip(self, others, strict=True)))

    def distinct(self) -> np.ndarray:
        """Which have no surer candidate of their joint in nearly the same place."""
        near = np.linalg.norm(self.points[:, None] - self.points, axis=-1) < _DUPLICATE * self.sizes
        return np.flatnonzero(~np.triu(near & (self.joints[:, None] == self.joints), 1).any(axis=0))


def peaks(logits: np.ndarray, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The cells and joints of the strongest local maxima of (cells, J) logits."""
    maps = np.ascontiguousarray(logits, np.float32).reshape(shape[0] // STRIDE, -1, logits.shape[1])
    cells, joints = np.nonzero(
        ((maps == cv2.dilate(maps, np.ones((3, 3)))) & (maps > _LEAST_LOGIT)).reshape(logits.shape)
    )
    order = np.lexsort((-logits[cells, joints], joints))
    order = order[
        np.arange(len(order)) - np.searchsorted(joints[order], joints[order]) < MAX_PER_JOINT
    ]
    return cells[order], joints[order]


def around(evidence: Evidence, cells: np.ndarray) -> np.ndarray:
    """(N, 3, 3) cells, with each given one in the middle. The border's are repeated."""
    steps = np.indices((3, 3))[::-1].reshape(2, 9).T - 1
    points = evidence.origins[cells, None] + STRIDE * steps
    return person_codec.cells_at(points, evidence.shape).reshape(-1, 3, 3)


def by_layout(found: Candidates, layout: np.ndarray) -> Candidates:
    """Expect each body to be in the mean pose."""
    offsets = layout - layout[found.joints, None]
    return found._replace(expected=found.points[:, None] + found.sizes[:, None, None] * offsets)


def by_offsets(evidence: Evidence, found: Candidates) -> Candidates:
    count, joints = found.expected.shape[:2]
    values = evidence.read("pairs", found.cells).reshape(count, joints, joints, 2)
    own = values[np.arange(count), found.joints]
    return found._replace(expected=parts_codec.decode_pairs(own, evidence.origins[found.cells]))


def detect(evidence: Evidence, calibration: np.ndarray, refine: bool = True) -> Candidates:
    """Peaks of the part scores, each moved to where the cells around it agree that it is."""
    logits = evidence.read("scores")
    cells, joints = peaks(logits, evidence.shape)
    voters, rows = around(evidence, cells).reshape(-1, 9), np.arange(len(cells))
    values = evidence.read("refinement", voters.ravel()).reshape(len(cells), 9, logits.shape[1], 3)
    votes, sizes = parts_codec.decode_places(
        values[rows, :, joints], evidence.origins[voters], STRIDE
    )
    reach = _DUPLICATE * sizes[:, 4] + 3
    agrees = np.linalg.norm(votes - votes[:, 4:5], axis=-1) < reach[:, None]
    weights = sigmoid(logits[voters, joints[:, None]]) * agrees
    points = (votes * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)
    points = points if refine else evidence.origins[cells]
    odds = calibration[0] * logits[cells, joints] + calibration[1]
    expected = np.zeros((len(cells), logits.shape[1], 2))
    found = Candidates(joints, cells, points, sizes[:, 4], odds, expected)
    return found.pick(found.distinct())


def assemble(found: Candidates, clusters: np.ndarray, skeleton: Skeleton, fit: np.ndarray) -> Poses:
    """One pose for each cluster, in picture pixels, with the cluster's number as its track id.

    A joint is the mean of its best candidate and those close to it. A joint without any is put
    where the others expect it, and scores 0.
    """
    kept = clusters >= 0
    found, (names, owners) = found.pick(kept), np.unique(clusters[kept], return_inverse=True)
    count, joints, chances = len(names), len(skeleton), sigmoid(found.odds)
    slots, order = owners * joints + found.joints, np.argsort(found.odds, kind="stable")
    best = np.zeros(count * joints, np.intp)
    best[slots[order]] = order
    apart = np.hypot(*(found.points - found.points[best[slots]]).T)
    weights = (chances + 1e-6) * (apart <= 2 * _DUPLICATE * found.sizes)
    totals = [np.bincount(slots, weights * v, count * joints) for v in (*found.points.T, 1)]
    means = (np.column_stack(totals[:2]) / (totals[2][:, None] + 1e-12)).reshape(count, joints, 2)
    scores = np.zeros((count, joints))
    scores[owners, found.joints] = chances[best[slots]]

    # A candidate knows best about the joints nearest to it.
    reach = np.square(found.expected - found.points[:, None]).sum(axis=-1)
    trust = (chances + 1e-6)[:, None] / (reach / found.sizes[:, None] ** 2 + 0.02)
    members = (np.arange(count)[:, None] == owners).astype(float)
    guesses = np.stack([members @ (trust * found.expected[..., axis]) for axis in (0, 1)], axis=-1)
    guesses /= (members @ trust)[..., None]
    keypoints = stages.undo(fit, np.where(totals[2].reshape(count, joints, 1) > 0, means, guesses))
    # Half of a body is often out of sight, so the better half of its joints speaks for it.
    confidence = np.sort(scores, axis=1)[:, joints // 2 :].mean(axis=1)
    return Poses.of(
        skeleton, geometry.padded_extents(keypoints), keypoints, scores, confidence, names
    )
