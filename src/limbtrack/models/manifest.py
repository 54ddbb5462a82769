"""The description that sits beside a model's networks."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.skeleton import Skeleton

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
DETECTOR_FILE = "detector.onnx"
PERSON_FILE = "person.onnx"
PARTS_MANIFEST_FILE, PARTS_FILE, PARTS_NUMBERS_FILE = "parts.json", "parts.onnx", "parts.npz"
CROP_MARGIN = 1.25
SIDES = range(32, 2049, 32)
BUNDLED = Path(__file__).parent / "body"


def model_folder(name: str | PathLike[str] | None) -> Path:
    if name is None or (name == BUNDLED.name and not Path(name, MANIFEST_FILE).exists()):
        return BUNDLED
    if not Path(name).exists():
        raise LimbtrackError(
            f"{name}: no such model; give a folder, an .onnx file or a name in `limbtrack models`"
        )
    return Path(name)


@dataclass(frozen=True)
class Manifest:
    skeleton: Skeleton
    sigmas: tuple[float, ...]  # each joint's tolerance, as in COCO's keypoint similarity
    anchor_joints: tuple[str, ...]  # their mean tells the person network who is meant
    crop_shapes: tuple[tuple[int, int], ...]  # (height, width), smallest first
    detector_side: int  # the longer side of a picture as the detector sees it
    detector_layout: str
    person_layout: str
    overview_side: int | None = None  # a second, smaller look, for bodies that fill the picture
    max_bodies: int | None = None  # set where a picture never shows more
    mirrored: bool = False  # it has learnt from mirror images too, so it can read them
    crop_margin: float = CROP_MARGIN  # a crop's size over its box's

    def __post_init__(self) -> None:
        sides = [self.detector_side, self.overview_side or 32, *np.ravel(self.crop_shapes).tolist()]
        if np.shape(self.crop_shapes)[1:] != (2,) or any(side not in SIDES for side in sides):
            raise ValueError(f"input sizes must be multiples of 32, up to {SIDES[-1]}")
        if not 1 <= self.crop_margin <= 3:
            raise ValueError("the crop margin must be from 1 to 3")
        if len(self.sigmas) != len(self.skeleton) or not set(self.anchor_joints) <= set(
            self.skeleton.joints
        ):
            raise ValueError("the sigmas or anchor joints do not fit the skeleton")

    def anchors(self, keypoints: np.ndarray, skeleton: Skeleton | None = None) -> np.ndarray:
        """The anchor points of (..., J, 2) poses: NaN where no anchor joint is placed."""
        points = keypoints[..., (skeleton or self.skeleton).indices(self.anchor_joints), :]
        placed = np.isfinite(points).sum(axis=-2)
        return np.nansum(points, axis=-2) / np.where(placed, placed, np.nan)

    def save(self, folder: Path) -> None:
        fields = {"format_version": FORMAT_VERSION, **asdict(self)}
        lines = ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in fields.items())
        (folder / MANIFEST_FILE).write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")

    @staticmethod
    def load(folder: Path) -> Manifest:
        path = folder / MANIFEST_FILE
        if not path.is_file():
            raise LimbtrackError(f"{folder}: not a model folder (it has no {MANIFEST_FILE})")
        try:
            fields = json.loads(path.read_bytes())
            if fields.pop("format_version") > FORMAT_VERSION:
                raise LimbtrackError(f"{folder}: made by a newer Limbtrack; upgrade to use it")
            fields["skeleton"] = Skeleton(**fields["skeleton"])
            fields["crop_shapes"] = [tuple(shape) for shape in fields["crop_shapes"]]
            fields |= {name: tuple(v) for name, v in fields.items() if isinstance(v, list)}
            return Manifest(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise LimbtrackError(f"{path}: not a valid manifest ({error})") from error
