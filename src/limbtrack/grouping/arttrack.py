"""ArtTrack's graphs for one picture: bottom-up, and top-down/bottom-up with person nodes."""

from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.grouping import anatomy, top_down
from limbtrack.grouping.candidates import Candidates
from limbtrack.grouping.pair_terms import PairTerms
from limbtrack.models import parts_codec, person_codec, stages
from limbtrack.models.parts import Evidence, Parts
from limbtrack.models.person_codec import sigmoid
from limbtrack.models.stages import MapReader, PersonMaps, Proposals
from limbtrack.multicut import fast
from limbtrack.multicut.problem import APART, SUPPRESSED, Problem
from limbtrack.video.picture import Picture

MAX_PEOPLE = 40
_LEAST_ROOT = 0.3  # the summed chances of the joints of a head
_LEAST_PERSON = 0.05
_PLAIN_DISCOUNT = 2.5  # log-odds; a peak of a conditioned map is the better placed
_KEPT = -10.0  # a person node's own cost


class Graph(NamedTuple):
    """The nodes are the candidates, and then the people, whose type is one past the last joint."""

    nodes: Candidates
    problem: Problem
    people: np.ndarray = np.zeros(0)  # the confidence of each


def bottom_up(found: Candidates, terms: PairTerms, linked: np.ndarray) -> Graph:
    """Edges join the (J, J) `linked` types. Those within a type attract or repel by distance."""
    first, second = np.nonzero(np.triu(linked[found.joints][:, found.joints], 1))
    edges, odds = np.column_stack([first, second]), terms.odds(found, first, second)
    return Graph(found, Problem.with_fixed_labels(-found.odds, edges, -odds))


def find_people(parts: Parts, evidence: Evidence, found: Candidates, terms: PairTerms) -> Proposals:
    """Group the heads alone. Each says where its body's root and box are, in picture pixels."""
    heads = found.pick(anatomy.stages(parts.skeleton, parts.anchors)[found.joints] == 0)
    clusters = fast.solve(
        bottom_up(heads, terms, np.ones(terms.weights.shape[:2], bool)).problem
    ).clusters
    # A joint too weak to be kept alone may still be all that shows of a head.
    alone = np.flatnonzero(clusters == SUPPRESSED)
    clusters[alone] = clusters.max(initial=0) + 1 + np.arange(len(alone))
    weights = (np.unique(clusters)[:, None] == clusters) * sigmoid(heads.odds)
    strength = weights.sum(axis=1)
    weights /= strength[:, None]
    corners = evidence.read("extent", heads.cells).reshape(-1, 2, 2)
    boxes = weights @ parts_codec.decode_pairs(corners, evidence.origins[heads.cells]).reshape(
        -1, 4
    )
    keypoints = np.tensordot(weights, heads.expected, 1)
    roots, sizes = keypoints[:, parts.anchors].mean(axis=1), weights @ heads.sizes
    same = np.linalg.norm(roots[:, None] - roots, axis=-1) < 0.12 * sizes
    kept = geometry.suppress(same & (geometry.iou(boxes[:, None], boxes) > 0.4), strength)
    kept = kept[(strength[kept] > _LEAST_ROOT) & (geometry.sizes(boxes[kept]) > 2).all(axis=1)]
    kept = kept[:MAX_PEOPLE]
    boxes, keypoints = (stages.undo(evidence.fit, a[kept]) for a in (boxes, keypoints))
    return Proposals(
        boxes, np.minimum(strength[kept], 1), Poses.of(parts.skeleton, boxes, keypoints)
    )


def person_maps(reader: MapReader, picture: Picture, people: Proposals) -> PersonMaps:
    """A head says little of its body's extent, so a first look only frames the second."""
    first = reader.maps(picture, people).poses
    rows = top_down.distinct(first, _LEAST_PERSON)
    return reader.maps(picture, top_down.proposals_from(first[rows], picture, people.support[rows]))


class Conditioned(NamedTuple):
    """Candidates, the conditioned maps' own peaks among them, and what each person says of each."""

    found: Candidates
    people: Candidates
    confidence: np.ndarray  # of each person
    features: np.ndarray  # (people, candidates, features)


def condition(parts: Parts, evidence: Evidence, found: Candidates, maps: PersonMaps) -> Conditioned:
    poses, joints = maps.poses, len(parts.skeleton)
    channels = poses.skeleton.indices(parts.skeleton.joints)
    keypoints = geometry.transform(evidence.fit, poses.keypoints[:, channels])
    scores = (poses.scores[:, channels] * poses.confidence[:, None] ** 0.5).clip(1e-4, 0.999)
    sizes = np.sqrt(np.maximum(geometry.areas(poses.boxes), 1)) * evidence.fit[0, 0]

    def nodes(
        owners: np.ndarray, types: np.ndarray, points: np.ndarray, odds: np.ndarray
    ) -> Candidates:
        cells = person_codec.cells_at(points, evidence.shape)
        return Candidates(types, cells, points, sizes[owners], odds, keypoints[owners])

    rows, types = np.nonzero(scores > 0.02)
    peaks = nodes(rows, types, keypoints[rows, types], np.log(scores / (1 - scores))[rows, types])
    found = found._replace(odds=found.odds - _PLAIN_DISCOUNT)
    found = found.followed_by(peaks)
    found = found.pick(np.lexsort((-found.odds, found.joints)))
    everyone, roots = np.arange(len(poses)), keypoints[:, parts.anchors].mean(axis=1)
    people = nodes(everyone, np.full(len(poses), joints), roots, np.full(len(poses), -_KEPT))

    values = maps.at(stages.undo(evidence.fit, found.points), channels[found.joints])
    apart = np.linalg.norm(keypoints[:, found.joints] - found.points, axis=-1) / sizes[:, None]
    near, sure = np.exp(-10 * apart), scores[:, found.joints]
    alone = np.ones_like(near), np.broadcast_to(poses.confidence[:, None], near.shape)
    columns = [*alone, values, np.exp(values), apart.clip(max=2), near, sure, near * sure]
    return Conditioned(found, people, poses.confidence, np.stack(columns, axis=-1))


def propagate(
    conditioned: Conditioned, stages: np.ndarray, stage: int, odds: np.ndarray, terms: PairTerms
) -> tuple[np.ndarray, np.ndarray]:
    """A stage's candidates and their features. The last is how well they suit the earlier joints.

    `odds` are those of the person edges of the earlier stages.
    """
    found = conditioned.found
    rows = np.flatnonzero(stages[found.joints] == stage)
    belief = sigmoid(odds) * sigmoid(found.odds) * (stages[found.joints] < stage)
    earlier = np.flatnonzero((belief > 0.3).any(axis=0))
    first, second = (end(rows[:, None], earlier).ravel() for end in (np.minimum, np.maximum))
    suits = terms.odds(found, first, second).reshape(len(rows), len(earlier)).clip(-5, 5) / 5
    support = belief[:, earlier] @ suits.T / (belief[:, earlier].sum(axis=1, keepdims=True) + 0.5)
    return rows, np.concatenate([conditioned.features[:, rows], support[..., None]], axis=-1)


def with_people(
    conditioned: Conditioned, terms: PairTerms, stages: np.ndarray, weights: np.ndarray
) -> Graph:
    """Person edges replace the cross-type ones. They are settled from the root outwards."""
    found, people, confidence, _ = conditioned
    count = len(found.joints)
    odds = np.zeros((len(people.joints), count))
    for stage, own in enumerate(weights):
        rows, features = propagate(conditioned, stages, stage, odds, terms)
        odds[:, rows] = features @ own
    alike = bottom_up(found, terms, np.eye(len(stages), dtype=bool)).problem
    owners, joints = np.indices(odds.shape).reshape(2, -1)
    rivals = np.column_stack(np.triu_indices(len(odds), 1)) + count
    nodes = found.followed_by(people)
    problem = Problem.with_fixed_labels(
        -nodes.odds,
        np.vstack([alike.edges, np.column_stack([joints, owners + count]), rivals]),
        np.concatenate([alike.joins.ravel(), -odds.ravel(), np.full(len(rivals), APART)]),
    )
    return Graph(nodes, problem, confidence)
