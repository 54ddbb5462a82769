"""A model folder, loaded: the detector and the person network, in a picture's own pixels."""

from __future__ import annotations

import hashlib
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.poses import groups
from limbtrack.models import detector_codec, person_codec
from limbtrack.models.manifest import DETECTOR_FILE, PERSON_FILE, Manifest, model_folder
from limbtrack.models.person_codec import Reading
from limbtrack.models.runtime import load_network
from limbtrack.video.picture import Picture, middle

MAX_BODIES = 200
_MIN_DETECTION = 0.04
_SHAPE_STEP = 128  # coarse, so that photos of any size share a few compiled networks
_BATCH = 32


class Detections(NamedTuple):
    boxes: np.ndarray  # (N, 4), around what shows of each body
    scores: np.ndarray  # (N,), best first


class Model:
    """Load it once and pass it as `model=` to save loading it for each video."""

    def __init__(self, name: str | PathLike[str] | None = None, device: str = "cpu") -> None:
        folder = model_folder(name)
        self.name = Path(folder).resolve().name
        self.manifest = Manifest.load(folder)
        contents = (path.read_bytes() for path in sorted(folder.glob("*.onnx")))
        self.fingerprint = hashlib.sha256(
            b"".join(contents) + repr(self.manifest).encode()
        ).hexdigest()[:16]
        self.skeleton = self.manifest.skeleton
        self.sigmas = np.array(self.manifest.sigmas, np.float32)
        self._detector = load_network(folder / DETECTOR_FILE, device)
        self._person = load_network(folder / PERSON_FILE, device)

    def detect(self, picture: Picture) -> Detections:
        side = self.manifest.detector_side
        scale = side / max(picture.shape)
        height, width = (
            min(int(np.ceil(length * scale / _SHAPE_STEP - 1e-6)) * _SHAPE_STEP, side)
            for length in picture.shape
        )
        fit = geometry.affine(middle(picture.shape), middle((height, width)), scale)
        output = self._detector.run([(picture.view(fit, (height, width))[None],)])[0]
        boxes, scores = detector_codec.decode(output, (height, width), _MIN_DETECTION)
        boxes = geometry.intersections((boxes - np.tile(fit[:, 2], 2)) / scale, picture.box)
        kept = np.flatnonzero(geometry.sizes(boxes).min(axis=1) * scale > 2)[:MAX_BODIES]
        return Detections(boxes[kept], scores[kept])

    def read(
        self, picture: Picture, boxes: np.ndarray, anchors: np.ndarray | None = None
    ) -> Reading:
        """The pose of the body that each box, and each anchor point that is not NaN, picks out."""
        anchors = np.full((len(boxes), 2), np.nan) if anchors is None else anchors
        shapes = self.manifest.crop_shapes
        scales = np.stack([person_codec.crop_scale(boxes, shape) for shape in shapes])
        # The smallest crop that loses next to no detail; enlarging a little helps small bodies.
        choices = (scales >= 0.92 * np.minimum(scales.max(axis=0), 1.3)).argmax(axis=0)
        count, joints = len(boxes), len(self.skeleton)
        columns = (joints, 2), (joints,), (4,), (4,), (), ()
        reading = Reading(*(np.empty((count, *shape), np.float32) for shape in columns))
        for group in groups(choices):
            for rows in np.split(group, range(_BATCH, len(group), _BATCH)):
                part = self._read_crops(
                    picture, boxes[rows], anchors[rows], shapes[choices[rows[0]]]
                )
                for column, values in zip(reading, part, strict=True):
                    column[rows] = values
        return reading

    def _read_crops(
        self, picture: Picture, boxes: np.ndarray, anchors: np.ndarray, shape: tuple[int, int]
    ) -> Reading:
        scales = person_codec.crop_scale(boxes, shape)[:, None]
        shifts = middle(shape) - geometry.centres(boxes) * scales
        box_shifts = np.concatenate([shifts, shifts], axis=1)
        hints = person_codec.encode_hints(
            boxes * scales + box_shifts, anchors * scales + shifts, shape
        )
        fits = np.concatenate([np.eye(2) * scales[..., None], shifts[..., None]], axis=2)
        samples = (
            (picture.view(fit, shape)[None], hint[None])
            for fit, hint in zip(fits, hints, strict=True)
        )
        found = person_codec.decode(self._person.run(samples))
        return found._replace(
            keypoints=(found.keypoints - shifts[:, None]) / scales[:, None],
            visible_boxes=(found.visible_boxes - box_shifts) / scales,
            boxes=(found.boxes - box_shifts) / scales,
        )


def as_model(model: Model | str | PathLike[str] | None, device: str) -> Model:
    return model if isinstance(model, Model) else Model(model, device)
