"""Our own detector and person network, in a picture's own pixels."""

from collections.abc import Iterable, Iterator

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import Poses, groups
from limbtrack.models import detector_codec, person_codec, stages
from limbtrack.models.manifest import Manifest
from limbtrack.models.runtime import Inputs, Runtime
from limbtrack.models.stages import Detections, PersonMaps, Proposals
from limbtrack.video.picture import Picture

_MIN_DETECTION = 0.1
_LARGE_BODY = (130, 220, 330)  # detector pixels over which the overview takes over
_OVERVIEW_STEP = 96
_BATCH = 32
_CLOSE_MARGIN, _CLOSE_ZOOM = 0.96, 2.0  # a second look knows where the body ends


class Detector:
    least_useful_score = 0.25

    def __init__(self, network: Runtime, manifest: Manifest) -> None:
        self._network, self._manifest = network, manifest

    def detect(self, picture: Picture) -> Detections:
        side, overview = self._manifest.detector_side, self._manifest.overview_side
        shapes = [stages.stepped_shape(picture, side)]
        shapes += [stages.stepped_shape(picture, overview, _OVERVIEW_STEP)] if overview else []
        fits = [stages.letterbox(picture, shape) for shape in shapes]
        outputs = self._network.run(
            (picture.view(fit, shape)[None],) for fit, shape in zip(fits, shapes, strict=True)
        )
        found = []
        # The detector is trained on small mosaics, so it sees large bodies best from afar.
        shares = [(1, 1, 0.3), (0, 1, 1)] if overview else [(1, 1, 1)]
        for (output,), fit, shape, share in zip(outputs, fits, shapes, shares, strict=True):
            boxes, scores = detector_codec.decode(output[0], shape, _MIN_DETECTION)
            boxes = geometry.intersections(stages.undo(fit, boxes), picture.box)
            sizes = geometry.sizes(boxes) * fits[0][0, 0]
            scores = scores * np.interp(sizes.max(axis=1), _LARGE_BODY, share)
            kept = (sizes.min(axis=1) > 2) & (scores > _MIN_DETECTION)
            found.append((boxes[kept], scores[kept]))
        boxes, scores = (np.concatenate(column) for column in zip(*found, strict=True))
        best = detector_codec.best_boxes(boxes, scores, 0.6)
        return Detections(boxes[best], scores[best])


class PersonNetwork:
    cheap = True

    def __init__(self, network: Runtime, manifest: Manifest) -> None:
        self._network, self._manifest, self.skeleton = network, manifest, manifest.skeleton

    def read(self, picture: Picture, proposals: Proposals) -> Poses:
        return self.maps(picture, proposals).poses

    def maps(self, picture: Picture, proposals: Proposals) -> PersonMaps:
        boxes, shapes = proposals.boxes, self._manifest.crop_shapes
        poses = Poses.of(self.skeleton, boxes)
        hints = proposals.hints or poses
        anchors = self._manifest.anchors(hints.keypoints, hints.skeleton)
        all_fits, heat = np.zeros((len(boxes), 2, 3)), [np.zeros(0)] * len(boxes)
        margin, zoom = self._manifest.crop_margin, person_codec.ZOOM
        if proposals.again:
            margin, zoom = _CLOSE_MARGIN * margin, _CLOSE_ZOOM
        choices, scales = person_codec.choose_crops(boxes, shapes, margin, zoom)
        run = self._run_mirrored if proposals.again and self._manifest.mirrored else self._run
        for group in groups(choices):
            shape = shapes[choices[group[0]]]
            for rows in np.split(group, range(_BATCH, len(group), _BATCH)):
                fits = stages.crop_fits(boxes[rows], scales[rows], shape)
                maps = run(self._crops(picture, fits, boxes[rows], anchors[rows], shape))
                found, all_fits[rows] = person_codec.decode(maps), fits
                for row, own in zip(rows, maps, strict=True):
                    heat[row] = own[: len(self.skeleton)]
                # The whole body holds at least what shows.
                corners = np.concatenate([found.boxes, found.visible_boxes], axis=1).reshape(
                    -1, 4, 2
                )
                poses.boxes[rows] = stages.undo(fits, geometry.extents(corners))
                poses.keypoints[rows], poses.scores[rows] = (
                    stages.undo(fits, found.keypoints),
                    found.scores,
                )
                is_body = proposals.support[rows] ** 0.2 * found.presence**0.4
                poses.confidence[rows] = is_body * found.quality**0.7
        poses.scores[~geometry.contains(picture.box, poses.keypoints)] = 0
        return PersonMaps(poses, list(all_fits), heat)

    def _crops(
        self,
        picture: Picture,
        fits: np.ndarray,
        boxes: np.ndarray,
        anchors: np.ndarray,
        shape: tuple[int, int],
    ) -> Iterator[Inputs]:
        scales, shifts = fits[:, 0, :1], fits[:, :, 2]
        hints = person_codec.encode_hints(
            boxes * scales + np.hstack([shifts, shifts]), anchors * scales + shifts, shape
        )
        return (
            (picture.view(fit, shape)[None], hint[None])
            for fit, hint in zip(fits, hints, strict=True)
        )

    def _run(self, crops: Iterable[Inputs]) -> np.ndarray:
        return np.concatenate([maps for (maps,) in self._network.run(crops)])

    def _run_mirrored(self, crops: Iterable[Inputs]) -> np.ndarray:
        """A crop and its mirror image make different mistakes."""
        maps = self._run((image[:, :, ::-1], hints[..., ::-1]) for image, hints in crops)
        return person_codec.mirror(maps, self.skeleton.flip_indices)
