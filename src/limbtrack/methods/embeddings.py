"""`embeddings`: SpatialNet and TemporalNet."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.grouping import anatomy, candidates, embeddings
from limbtrack.grouping.candidates import Candidates
from limbtrack.methods.bottom_up import LEAST_TRACKED, bottom_up, in_view
from limbtrack.methods.method import Method
from limbtrack.models.embedding_space import SHIFTS, Embedded, Joints
from limbtrack.models.parts import Evidence, Parts
from limbtrack.models.person_codec import sigmoid
from limbtrack.tracking.by_embeddings import Matcher, Sighting
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame


@dataclass(frozen=True)
class Embeddings:
    parts: Parts
    shifts: int = SHIFTS

    @cached_property
    def _stages(self) -> np.ndarray:
        return anatomy.stages(self.parts.skeleton, self.parts.anchors)

    def detect(self, picture: Picture, evidence: Evidence) -> tuple[Candidates, Embedded]:
        found, points = embeddings.detect(evidence, self.parts.numbers["calibration.heat"])
        return candidates.by_layout(found, self.parts.numbers["layout"]), points

    def group(self, detected: tuple[Candidates, Embedded], evidence: Evidence) -> Poses:
        clusters = embeddings.group(*detected, self._stages, self.shifts)
        return candidates.assemble(detected[0], clusters, self.parts.skeleton, evidence.fit)

    def sight(self, picture: Picture, evidence: Evidence) -> Sighting:
        found, points = self.detect(picture, evidence)
        clusters = embeddings.group(found, points, self._stages, self.shifts)
        poses = candidates.assemble(found, clusters, self.parts.skeleton, evidence.fit)
        poses = in_view(poses, picture, LEAST_TRACKED)
        rows = np.flatnonzero(np.isin(clusters, poses.track_ids))
        found, members = found.pick(rows), poses.track_ids[:, None] == clusters[rows]
        weights = members * sigmoid(found.odds)
        codes = evidence.read("codes", found.cells)
        joints = Joints(found.joints, found.points, codes, points.centres[rows], found.sizes)
        # Training pools over what shows of a body, so the guessed joints stay out of the box.
        boxes = geometry.padded_extents(np.where(members[..., None], found.points, np.nan))
        return Sighting(
            poses, evidence.looks(boxes), joints, weights / weights.sum(axis=1)[:, None]
        )

    def follow(self, seen: Iterable[tuple[Frame, Evidence]]) -> Iterator[tuple[Frame, Poses]]:
        matcher = Matcher()
        return ((frame, self._matched(matcher, frame, evidence)) for frame, evidence in seen)

    def live(self) -> Callable[[Frame], Poses]:
        matcher = Matcher()
        return lambda frame: self._matched(matcher, frame, self.parts.see(frame.picture))

    def method(self) -> Method:
        method = bottom_up(self.parts, lambda p, e: self.group(self.detect(p, e), e), self.follow)
        return replace(method, live=self.live)

    def _matched(self, matcher: Matcher, frame: Frame, evidence: Evidence) -> Poses:
        sighting = self.sight(frame.picture, evidence)
        poses = replace(sighting.poses, track_ids=matcher.match(sighting, frame.time))
        return poses.taken_at(frame.number, frame.time)
