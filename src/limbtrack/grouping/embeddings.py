"""SpatialNet's grouping: heatmap peaks, drawn together by mean shift and matched type by type."""

import numpy as np

from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import groups
from limbtrack.grouping import candidates
from limbtrack.grouping.candidates import Candidates
from limbtrack.models import embedding_space, parts_codec
from limbtrack.models.embedding_space import Embedded
from limbtrack.models.parts import Evidence
from limbtrack.models.person_codec import STRIDE, sigmoid

_REACH = 2.0  # how far from a body's mean embedding its joints may be


def detect(evidence: Evidence, calibration: np.ndarray) -> tuple[Candidates, Embedded]:
    logits = evidence.read("heat")
    cells, joints = candidates.peaks(logits, evidence.shape)
    # The logarithm of a Gaussian is a parabola, so three values give its top.
    logs = -np.logaddexp(0, -logits[candidates.around(evidence, cells), joints[:, None, None]])
    before, here, after = np.stack([logs[:, 1], logs[:, :, 1]], axis=1).transpose(2, 0, 1)
    steps = (after - before) / (2 * np.maximum(2 * here - before - after, 1e-6))
    origins = evidence.origins[cells]
    centres, sizes = parts_codec.decode_places(
        evidence.read("centres", cells), origins, parts_codec.UNIT
    )
    odds = calibration[0] * logits[cells, joints].clip(max=3) + calibration[1]
    expected = np.zeros((len(cells), logits.shape[1], 2))
    found = Candidates(joints, cells, origins + STRIDE * steps, sizes, odds, expected)
    found = found.pick(rows := found.distinct())
    tags = evidence.read("tags", found.cells)[np.arange(len(rows)), found.joints]
    return found, Embedded(tags, centres[rows], found.sizes)


def group(
    found: Candidates, points: Embedded, stages: np.ndarray, shifts: int = embedding_space.SHIFTS
) -> np.ndarray:
    """Each candidate's body. Joints are visited from the root outwards."""
    chances, count = sigmoid(found.odds), len(found.joints)
    for _ in range(shifts):
        points = embedding_space.shift(points, chances)
    # A joint's distance to a body is its mean distance to the body's joints.
    distances = np.sqrt(embedding_space.squared_distances(points, points))
    totals, masses = np.zeros((count, count)), np.zeros(count)
    clusters, bodies = np.zeros(count, np.intp), 0
    for rows in groups(stages[found.joints] * len(stages) + found.joints):
        closeness = _REACH - totals[:bodies, rows] / masses[:bodies, None]
        # A sure joint goes to a sure body, before a faint one that is a little closer.
        owners, taken = best_pairs(closeness * chances[rows] * np.sqrt(masses[:bodies, None]))
        names = np.full(len(rows), -1)
        names[taken] = owners
        names[names < 0] = bodies + np.arange(len(rows) - len(taken))
        clusters[rows], bodies = names, bodies + len(rows) - len(taken)
        totals[names] += chances[rows, None] * distances[rows]
        masses[names] += chances[rows] + 1e-9
    return clusters
