"""A model, loaded: something that finds bodies, and something that reads their joints."""

from __future__ import annotations

import hashlib
from os import PathLike
from pathlib import Path

from limbtrack.models import hub, networks
from limbtrack.models.manifest import (
    BUNDLED,
    DETECTOR_FILE,
    PARTS_MANIFEST_FILE,
    PARTS_NUMBERS_FILE,
    PERSON_FILE,
    Manifest,
    model_folder,
)
from limbtrack.models.runtime import load_network
from limbtrack.models.stages import Finder, Reader


class Model:
    """A bundled or fetched model's name, a model folder, or another tool's `.onnx` file.

    Load it once and pass it as `model=` to save loading it for each video.
    """

    def __init__(self, name: str | PathLike[str] | None = None, device: str = "cpu") -> None:
        fetched = name in hub.CATALOGUE and not Path(str(name)).exists()
        path = hub.fetch(str(name)) if fetched else model_folder(name)
        self.name = str(name) if fetched else path.resolve().name
        self.path, self.device = path, device
        folder = path if path.is_dir() else BUNDLED
        manifest = Manifest.load(folder)
        detector = load_network(folder / DETECTOR_FILE, device)
        self.finder: Finder = networks.Detector(detector, manifest)
        if path.is_dir():
            network = load_network(folder / PERSON_FILE, device)
            self.reader: Reader = networks.PersonNetwork(network, manifest)
        else:
            from limbtrack.models.adapters import adapt

            network = load_network(path, device, own=False)
            self.finder, self.reader = adapt(path, network, self.finder)
        self.skeleton, self.max_bodies = self.reader.skeleton, manifest.max_bodies
        digest = hashlib.sha256((detector.digest + network.digest + repr(manifest)).encode())
        # The heads and terms are fitted to the parts network, so they change whenever it does.
        for file in (folder / PARTS_MANIFEST_FILE, folder / PARTS_NUMBERS_FILE):
            digest.update(file.read_bytes() if file.is_file() else b"")
        self.fingerprint = digest.hexdigest()[:16]


def as_model(model: Model | str | PathLike[str] | None, device: str) -> Model:
    return model if isinstance(model, Model) else Model(model, device)
