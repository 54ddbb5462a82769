"""`deepcut` and `deepercut`."""

from dataclasses import dataclass

from limbtrack.core.poses import Poses
from limbtrack.grouping import anatomy, candidates, deepcut, pair_terms
from limbtrack.grouping.candidates import Candidates
from limbtrack.methods.bottom_up import bottom_up
from limbtrack.methods.method import Method
from limbtrack.models.parts import Evidence, Parts
from limbtrack.video.picture import Picture


@dataclass(frozen=True)
class DeepCut:
    """The defaults are DeeperCut's."""

    parts: Parts
    solve: deepcut.Solver
    terms: str = "conditioned"
    staged: bool = True
    refine: bool = True

    def detect(self, picture: Picture, evidence: Evidence) -> Candidates:
        found = candidates.detect(evidence, self.parts.numbers["calibration.scores"], self.refine)
        if self.terms == "geometric":
            return candidates.by_layout(found, self.parts.numbers["layout"])
        return candidates.by_offsets(evidence, found)

    def group(self, found: Candidates, evidence: Evidence) -> Poses:
        parts = self.parts
        stages = anatomy.stages(parts.skeleton, parts.anchors) * self.staged
        odds = pair_terms.of(parts, self.terms).matrix(found)
        clusters = deepcut.group(found, odds, stages, self.staged, self.solve)
        return candidates.assemble(found, clusters, parts.skeleton, evidence.fit)

    def method(self) -> Method:
        return bottom_up(self.parts, lambda p, e: self.group(self.detect(p, e), e))
