"""The evidence that a perfect parts network would give. It tests grouping and matching alone."""

from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.models import parts_codec, person_codec
from limbtrack.models.parts import NOT_THERE, Evidence
from limbtrack.models.parts_codec import CODE_LENGTH, UNIT, Bodies
from limbtrack.models.person_codec import STRIDE
from limbtrack.models.stages import PersonMaps, Proposals

_TAG_STEP, _CODE_NORM = 3.0, 4.0


class IdealEvidence(Evidence):
    """`truth` is in picture pixels, with NaN for the joints that are not placed."""

    def __init__(self, truth: Poses, fit: np.ndarray, shape: tuple[int, int]) -> None:
        super().__init__(np.zeros((*shape, 3), np.uint8), fit, np.zeros((0, 0)), {})
        # A last body without joints stands in where there is nobody.
        nobody = Poses.of(truth.skeleton, np.array([[0, 0, 1, 1]]), track_ids=0)
        truth = Poses.concatenate(truth.skeleton, [truth, nobody])
        boxes = geometry.transform(fit, truth.boxes.reshape(-1, 2, 2)).reshape(-1, 4)
        self._bodies = Bodies(geometry.transform(fit, truth.keypoints), boxes)
        self._maps = parts_codec.encode(self._bodies, shape)
        generators = (np.random.default_rng(abs(track)) for track in truth.track_ids.tolist())
        self._codes = parts_codec.unit_length(
            np.array([g.normal(size=CODE_LENGTH) for g in generators])
        )

    def read(self, head: str, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        (near, heat, owners), bodies = (column[cells] for column in self._maps), self._bodies
        origins, joints = self.origins[cells], np.arange(near.shape[1])
        nearest = owners[np.arange(len(owners)), heat.argmax(axis=1)]
        match head:
            case "scores":
                values = np.where(near, 3 + heat, NOT_THERE)
            case "heat":
                values = np.log(heat / (1.001 - heat))
            case "refinement":
                points, sizes = bodies.keypoints[owners, joints], bodies.sizes[owners]
                values = parts_codec.encode_places(points, sizes, origins[:, None], STRIDE)
            case "pairs":
                values = parts_codec.encode_pairs(bodies.keypoints[owners], origins[:, None])
            case "extent":
                values = parts_codec.encode_pairs(bodies.boxes[nearest].reshape(-1, 2, 2), origins)
            case "tags":
                values = _TAG_STEP * owners
            case "centres":
                centres, sizes = bodies.centres[nearest], bodies.sizes[nearest]
                values = parts_codec.encode_places(centres, sizes, origins, UNIT)
            case _:
                values = _CODE_NORM * self._codes[nearest]
        return np.nan_to_num(values).reshape(len(values), np.prod(values.shape[1:]))

    def looks(self, boxes: np.ndarray) -> np.ndarray:
        own = np.nan_to_num(geometry.padded_extents(self._bodies.keypoints))
        return self._codes[geometry.iou(boxes[:, None], own).argmax(axis=1)]


class IdealReader(NamedTuple):
    """A perfect person network: it shows the true body that suits each proposal best."""

    truth: Poses

    def maps(self, picture: object, proposals: Proposals) -> PersonMaps:
        assert proposals.hints is not None
        similarity = geometry.joint_similarity(
            proposals.hints.keypoints[:, None], self.truth.keypoints, self.truth.boxes, 0.05
        )
        overlap = geometry.iou(proposals.boxes[:, None], self.truth.boxes)
        merits = np.nansum(similarity, axis=-1) + overlap
        meant = self.truth[[int(merit.argmax()) for merit in merits]]
        shape, sizes = (128, 128), geometry.sizes(meant.boxes).max(axis=1)
        fits = [
            geometry.affine(centre, np.array([63.5, 63.5]), 100 / max(size, 1))
            for centre, size in zip(geometry.centres(meant.boxes), sizes, strict=True)
        ]
        heat = []
        for fit, points in zip(fits, meant.keypoints, strict=True):
            apart = geometry.transform(fit, points)[..., None] - person_codec.cell_centres(16, 16)
            logits = np.nan_to_num(-np.square(apart / STRIDE).sum(axis=1), nan=0.0)
            heat.append(logits.reshape(-1, shape[0] // STRIDE, shape[1] // STRIDE))
        placed = np.isfinite(meant.keypoints[..., 0])
        keypoints = np.where(
            placed[..., None], meant.keypoints, geometry.centres(meant.boxes)[:, None]
        )
        return PersonMaps(
            Poses.of(meant.skeleton, meant.boxes, keypoints, 0.99 * placed), fits, heat
        )
