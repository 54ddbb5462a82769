"""TemporalNet's online matching, by human embeddings (HE) and temporal votes (TIE)."""

from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import Poses
from limbtrack.models.embedding_space import Joints, temporal_votes

_PATIENCE = 1.0  # seconds for which a lost body is remembered
_LOOK_MEMORY = 0.3  # seconds
_NO_MATCH = 2.5
_MAX_TIE = 1.5
_SPEED = 2.0  # body sizes a second


class Sighting(NamedTuple):
    """One frame's poses, and the joints that they were grouped from."""

    poses: Poses
    looks: np.ndarray  # (P, CODE_LENGTH)
    joints: Joints
    members: np.ndarray  # (P, N): how much each joint counts for each pose


class Weights(NamedTuple):
    looks: float
    votes: float


BOTH = Weights(1.0, 2.5)


def vote_distances(before: Sighting, after: Sighting) -> np.ndarray:
    """(before, after): how far each pose's votes fall from the other's centre, in body sizes."""

    def one_way(here: Sighting, there: Sighting) -> np.ndarray:
        votes = here.members @ temporal_votes(here.joints, there.joints)
        apart = np.linalg.norm(votes[:, None] - there.members @ there.joints.centres, axis=-1)
        return apart / (there.members @ there.joints.sizes)

    return (one_way(before, after) + one_way(after, before).T) / 2


class Matcher:
    """Ids count from 0."""

    def __init__(self, weights: Weights = BOTH) -> None:
        self._weights = weights
        self._previous: Sighting | None = None
        self._known: Poses | None = None  # the last frame's poses, and then the lost ones
        self._looks, self._count = np.zeros((0, 0)), 0

    def match(self, sighting: Sighting, time: float) -> np.ndarray:
        poses, looks = sighting.poses.taken_at(0, time), sighting.looks.copy()
        known, previous = self._known or poses[:0], self._previous or sighting
        ids, rows = np.full(len(poses), -1), np.zeros(0, np.intp)
        if len(known) and len(poses):
            merit = _NO_MATCH - self._costs(known, previous, sighting, time)
            rows, columns = best_pairs(
                merit * known.confidence[:, None] ** 0.5 * poses.confidence**0.5
            )
            ids[columns] = known.track_ids[rows]
            kept = np.exp((known.times[rows, None] - time) / _LOOK_MEMORY)
            looks[columns] += kept * (self._looks[rows] - looks[columns])
        new = np.flatnonzero(ids < 0)
        ids[new], self._count = self._count + np.arange(len(new)), self._count + len(new)
        lost = np.setdiff1d(np.flatnonzero(known.times >= time - _PATIENCE), rows)
        self._known = Poses.concatenate(poses.skeleton, [poses, known[lost]])
        self._known.track_ids[: len(ids)] = ids
        self._looks = np.concatenate([looks, self._looks[lost].reshape(len(lost), looks.shape[1])])
        self._previous = sighting
        return ids

    def _costs(
        self, known: Poses, previous: Sighting, sighting: Sighting, time: float
    ) -> np.ndarray:
        boxes, seen = sighting.poses.boxes, len(previous.poses)
        steps = geometry.centres(known.boxes)[:, None] - geometry.centres(boxes)
        apart = np.linalg.norm(steps, axis=-1) / np.sqrt(geometry.areas(known.boxes) + 1)[:, None]
        reach = 0.7 + _SPEED * (time - known.times)[:, None]
        # A lost body has no joints in the last frame to vote with, so its last place stands in.
        votes = 0.25 + 0.3 * apart / reach
        votes[:seen] = np.minimum(vote_distances(previous, sighting), _MAX_TIE)
        looks = np.square(self._looks[:, None] - sighting.looks).sum(axis=-1)
        costs = self._weights.looks * looks + self._weights.votes * votes
        return costs + 2 * np.maximum(apart - reach, 0)
