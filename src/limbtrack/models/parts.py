"""The parts network of a model folder, and the evidence that it gives about one picture."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.skeleton import Skeleton
from limbtrack.models import parts_codec, regions, stages
from limbtrack.models.manifest import (
    PARTS_FILE,
    PARTS_MANIFEST_FILE,
    PARTS_NUMBERS_FILE,
    SIDES,
    Manifest,
)
from limbtrack.models.runtime import Runtime, load_network
from limbtrack.video.picture import Picture

MAX_JOINTS = 40  # pair offsets grow with the square
Numbers = Mapping[str, np.ndarray]  # the heads' weights and the fitted terms, by name
NOT_THERE = -20.0  # a logit


@dataclass(frozen=True)
class PartsManifest:
    joints: tuple[str, ...]  # all or some of the model's
    side: int  # the longer side of a picture as the network sees it
    layout: str
    regions: bool = False  # parts are found by the region detector, and not the dense one

    def __post_init__(self) -> None:
        if self.side not in SIDES or not 2 <= len(self.joints) <= MAX_JOINTS:
            raise ValueError(f"it needs 2 to {MAX_JOINTS} joints, and a side that is in {SIDES}")

    def save(self, folder: Path) -> None:
        (folder / PARTS_MANIFEST_FILE).write_text(json.dumps(asdict(self)) + "\n", encoding="utf-8")

    @staticmethod
    def load(folder: Path) -> PartsManifest:
        path = folder / PARTS_MANIFEST_FILE
        if not path.is_file():
            raise LimbtrackError(
                f"{folder}: has no parts network, which this method needs; see `train --parts`"
            )
        try:
            fields = json.loads(path.read_bytes())
            return PartsManifest(**fields | {"joints": tuple(fields["joints"])})
        except (ValueError, KeyError, TypeError) as error:
            raise LimbtrackError(f"{path}: not a valid manifest ({error})") from error


def read_numbers(folder: Path) -> dict[str, np.ndarray]:
    path = folder / PARTS_NUMBERS_FILE
    try:
        with np.load(path) as file:
            return {name: file[name].astype(np.float32) for name in file}
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile) as error:
        raise LimbtrackError(f"{path}: cannot be read ({error})") from error


@dataclass
class Evidence:
    """Everything is in the pixels of `pixels`, the view that `fit` maps the picture to."""

    pixels: np.ndarray
    fit: np.ndarray
    features: np.ndarray  # (cells, channels)
    numbers: Numbers

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @cached_property
    def origins(self) -> np.ndarray:
        return parts_codec.origins(self.shape)

    def read(self, head: str, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self._apply(head, self.features[cells])

    def looks(self, boxes: np.ndarray) -> np.ndarray:
        taps = parts_codec.taps(boxes, parts_codec.LOOK_GRID, self.shape)
        return parts_codec.unit_length(self._apply("looks", parts_codec.pool(self.features, *taps)))

    def _apply(self, head: str, x: np.ndarray) -> np.ndarray:
        numbers = self.numbers
        if f"{head}.hidden.bias" in numbers:
            x = np.maximum(
                x @ numbers[f"{head}.hidden.weight"].T + numbers[f"{head}.hidden.bias"], 0
            )
        return x @ numbers[f"{head}.out.weight"].T + numbers[f"{head}.out.bias"]


class RegionEvidence(Evidence):
    """Part scores and refinement come from proposed regions. Elsewhere there is no part."""

    def read(self, head: str, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        if head not in ("scores", "refinement"):
            return super().read(head, cells)
        scores, refinement = np.split(self._regions[cells], [self._regions.shape[1] // 4], axis=1)
        return scores if head == "scores" else refinement

    @cached_property
    def _regions(self) -> np.ndarray:
        cells = regions.propose(self._apply("hog", regions.hog(self.pixels)))
        pooled = parts_codec.pool(self.features, *regions.taps(cells, self.shape))
        found = self._apply("regions", pooled)
        values = np.zeros((len(self.features), found.shape[1]), np.float32)
        values[:, : found.shape[1] // 4], values[cells] = NOT_THERE, found
        return values


@dataclass
class Parts:
    manifest: PartsManifest
    skeleton: Skeleton
    anchors: np.ndarray  # the indices of the joints at a body's root
    numbers: dict[str, np.ndarray]
    network: Runtime

    @staticmethod
    def load(folder: Path, device: str = "cpu") -> Parts:
        manifest, whole = PartsManifest.load(folder), Manifest.load(folder)
        skeleton = whole.skeleton.only(manifest.joints)
        anchors, network = (
            skeleton.indices(whole.anchor_joints),
            load_network(folder / PARTS_FILE, device),
        )
        return Parts(manifest, skeleton, anchors, read_numbers(folder), network)

    def fit_for(self, picture: Picture) -> tuple[np.ndarray, tuple[int, int]]:
        shape = stages.stepped_shape(picture, self.manifest.side)
        return stages.letterbox(picture, shape), shape

    def see(self, picture: Picture) -> Evidence:
        fit, shape = self.fit_for(picture)
        return self.see_view(picture.view(fit, shape), fit)

    def see_view(self, pixels: np.ndarray, fit: np.ndarray) -> Evidence:
        ((features,),) = self.network.run([(pixels[None],)])
        kind = RegionEvidence if self.manifest.regions else Evidence
        return kind(pixels, fit, features[0], self.numbers)
