"""`arttrack-bu` and `arttrack-tdbu`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from limbtrack.core.poses import Poses
from limbtrack.grouping import anatomy, arttrack, candidates, pair_terms
from limbtrack.grouping.arttrack import Conditioned, Graph
from limbtrack.grouping.candidates import Candidates
from limbtrack.methods.bottom_up import bottom_up
from limbtrack.methods.method import Method
from limbtrack.models.parts import Evidence, Parts
from limbtrack.models.stages import MapReader
from limbtrack.multicut import fast
from limbtrack.tracking import space_time
from limbtrack.video.picture import Picture
from limbtrack.video.reader import Frame

_JOINTS_SHARE = 0.3  # of a pose's confidence; the rest is its person node's


@dataclass(frozen=True)
class ArtTrack:
    """With a `reader` of person-conditioned maps it is top-down/bottom-up."""

    parts: Parts
    reader: MapReader | None = None
    sparse: bool = False
    temporal: bool = True

    @cached_property
    def _terms(self) -> pair_terms.PairTerms:
        return pair_terms.of(self.parts, "conditioned")

    @cached_property
    def _stages(self) -> np.ndarray:
        return anatomy.stages(self.parts.skeleton, self.parts.anchors)

    @cached_property
    def _linked(self) -> np.ndarray:
        return anatomy.neighbours(self.parts.skeleton, self.parts.anchors) | (not self.sparse)

    def detect(self, picture: Picture, evidence: Evidence) -> Candidates | Conditioned:
        found = candidates.detect(evidence, self.parts.numbers["calibration.scores"])
        found = candidates.by_offsets(evidence, found)
        if self.reader is None:
            return found
        people = arttrack.find_people(self.parts, evidence, found, self._terms)
        maps = arttrack.person_maps(self.reader, picture, people)
        return arttrack.condition(self.parts, evidence, found, maps)

    def graph(self, found: Candidates | Conditioned) -> Graph:
        if isinstance(found, Candidates):
            return arttrack.bottom_up(found, self._terms, self._linked)
        return arttrack.with_people(found, self._terms, self._stages, self.parts.numbers["person"])

    def group(self, found: Candidates | Conditioned, evidence: Evidence) -> Poses:
        graph = self.graph(found)
        return self._poses(graph, fast.solve(graph.problem).clusters, evidence)

    def follow(self, seen: Iterable[tuple[Frame, Evidence]]) -> Iterator[tuple[Frame, Poses]]:
        moments = (space_time.Moment(f, e, self.graph(self.detect(f.picture, e))) for f, e in seen)
        for moment, clusters in space_time.follow(moments, self.parts.numbers["temporal"]):
            yield moment.tag, self._poses(moment.graph, clusters, moment.evidence)

    def method(self) -> Method:
        follow = self.follow if self.temporal else None
        return bottom_up(self.parts, lambda p, e: self.group(self.detect(p, e), e), follow)

    def _poses(self, graph: Graph, clusters: np.ndarray, evidence: Evidence) -> Poses:
        if self.reader is None:
            return candidates.assemble(graph.nodes, clusters, self.parts.skeleton, evidence.fit)
        joints, owners = np.split(clusters, [len(clusters) - len(graph.people)])
        kept = np.flatnonzero(np.isin(joints, owners))
        poses = candidates.assemble(
            graph.nodes.pick(kept), joints[kept], self.parts.skeleton, evidence.fit
        )
        own = (poses.track_ids[:, None] == owners) @ graph.people
        poses.confidence[:] = poses.confidence**_JOINTS_SHARE * own ** (1 - _JOINTS_SHARE)
        return poses
