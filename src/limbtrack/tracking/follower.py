"""Detection by tracking: the detector and the tracks both say where to look in each frame."""

from dataclasses import replace

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import NO_TRACK, Poses
from limbtrack.grouping import top_down
from limbtrack.models.model import Model
from limbtrack.models.stages import Detections, Proposals
from limbtrack.tracking import appearance
from limbtrack.tracking.association import Associator, Policy
from limbtrack.tracking.camera import Viewpoint
from limbtrack.video.reader import Frame

KEY_FRAME_INTERVAL = 0.19  # seconds: every sixth frame at 30 fps, every fifth at 25
_MIN_CONFIDENCE = 0.22
_NEWCOMER_DETECTION = 0.35  # weaker boxes seldom hold somebody who can start a track
# Without the detector's support a track's word fades, so that none lives on in the background.
_SUPPORT_HALF_LIFE = 0.25  # seconds
_MIN_SUPPORT = 0.04


class Follower:
    def __init__(self, model: Model, policy: Policy) -> None:
        self._model, self._associator = model, Associator(model.skeleton, policy)
        self._support: dict[int, float] = {}
        self._key_time = 0.0

    def step(
        self, frame: Frame, viewpoint: Viewpoint, detections: Detections | None
    ) -> tuple[Poses, np.ndarray]:
        """The next frame's tracked poses and their looks. Only key frames have `detections`."""
        self._associator.advance(frame.time, viewpoint)
        expected = self._associator.expected()
        support = np.array([self._support.get(track, 0.0) for track in expected.track_ids.tolist()])
        if detections is not None:
            support *= 0.5 ** (max(frame.time - self._key_time, 0) / _SUPPORT_HALF_LIFE)
            self._key_time = frame.time
        self._support = dict(zip(expected.track_ids.tolist(), support, strict=True))

        proposals = self._propose(frame, expected, support, detections)
        poses = top_down.read_whole(self._model.reader, frame.picture, proposals)
        kept = top_down.distinct(poses, _MIN_CONFIDENCE, self._model.max_bodies)
        poses = poses[kept].taken_at(frame.number, frame.time)
        looks = appearance.describe(poses, frame.picture)
        ids = self._associator.match(poses, looks)
        self._support.update(zip(ids.tolist(), proposals.support[kept], strict=True))
        return replace(poses, track_ids=ids)[ids != NO_TRACK], looks[ids != NO_TRACK]

    def _propose(
        self, frame: Frame, expected: Poses, support: np.ndarray, detections: Detections | None
    ) -> Proposals:
        own = top_down.proposals_from(expected, frame.picture, support)
        wanted = geometry.areas(own.boxes) > 0.25 * geometry.areas(expected.boxes)
        wanted &= support > _MIN_SUPPORT
        found = detections or Detections(np.zeros((0, 4)), np.zeros(0))

        # Each track takes the detection that suits it, however weak, in place of its own guess.
        overlap = geometry.iou(own.boxes[:, None], found.boxes)
        rows, columns = best_pairs((overlap > 0.4) * overlap * (found.scores + 0.1))
        scores, chosen = found.scores.copy(), found.scores >= _NEWCOMER_DETECTION
        scores[columns] = np.maximum(scores[columns], support[rows])
        chosen[columns], wanted[rows] = True, False
        assert own.hints is not None
        hints = [Poses.of(expected.skeleton, found.boxes[chosen]), own.hints[wanted]]
        return Proposals(
            np.concatenate([found.boxes[chosen], own.boxes[wanted]]),
            np.concatenate([scores[chosen], support[wanted]]),
            Poses.concatenate(expected.skeleton, hints),
        )
