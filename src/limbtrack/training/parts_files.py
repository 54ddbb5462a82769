"""A parts network out of a model folder and into a new one."""

from pathlib import Path

import numpy as np
import torch

from limbtrack.models.manifest import (
    PARTS_FILE,
    PARTS_MANIFEST_FILE,
    PARTS_NUMBERS_FILE,
    PERSON_FILE,
    Manifest,
)
from limbtrack.models.model import Model
from limbtrack.models.networks import PersonNetwork
from limbtrack.models.parts import Parts, PartsManifest, read_numbers
from limbtrack.training import classic_trunks, networks, weights
from limbtrack.training.graphs import export_graph
from limbtrack.training.parts_network import PartsNetwork
from limbtrack.training.parts_samples import PartsSamples
from limbtrack.training.terms import fit_terms

_FOR_ANY_SKELETON = ("extent", "ordinals", "centres", "codes", "looks")


def _has_layout(folder: Path, layout: str) -> bool:
    return (folder / PARTS_MANIFEST_FILE).exists() and PartsManifest.load(folder).layout == layout


def starting_network(manifest: PartsManifest, start: Path, samples: PartsSamples) -> PartsNetwork:
    """From the parts network in `start` if it has this layout, or else its person network."""
    network = PartsNetwork(manifest.layout, len(manifest.joints), manifest.regions)
    if _has_layout(start, manifest.layout):
        weights.load(network.features, start / PARTS_FILE)
        stored, same_joints = (
            read_numbers(start),
            PartsManifest.load(start).joints == manifest.joints,
        )
        for name, tensor in network.heads.state_dict().items():
            shared = same_joints or ".hidden." in name or name.startswith(_FOR_ANY_SKELETON)
            if shared and name in stored:
                tensor.copy_(torch.from_numpy(stored[name]))
    elif manifest.layout in classic_trunks.LAYOUTS:
        images = torch.from_numpy(np.stack([scene.image for scene in next(iter(samples))[-4:]]))
        network.features.trunk.adopt(classic_trunks.imagenet_layers(manifest.layout), images)
    else:
        _inherit(network, manifest, start)
    network.features.trunk.freeze_early()
    return network


def _inherit(network: PartsNetwork, manifest: PartsManifest, start: Path) -> None:
    """A person network's location maps are most of the way to part scores."""
    whole = Manifest.load(start)
    person = networks.PersonNetwork(manifest.layout, len(whole.skeleton))
    weights.load(person, start / PERSON_FILE)
    network.features.load_state_dict(person.state_dict(), strict=False)
    heads, filters = network.heads.state_dict(), person.head.weight.detach().flatten(1)
    for row, joint in enumerate(manifest.joints):
        for name in (
            ("scores.out.weight", "heat.out.weight") if joint in whole.skeleton.joints else ()
        ):
            heads[name][row] = 0
            heads[name][row, : filters.shape[1]] = 0.7 * filters[whole.skeleton.index(joint)]


def write(network: PartsNetwork, manifest: PartsManifest, start: Path, folder: Path) -> None:
    """Add the network to a model folder. It needs `add_terms` before any method can use it."""
    if _has_layout(start, manifest.layout):
        weights.export(network.features, start / PARTS_FILE, folder / PARTS_FILE)
    else:
        export_graph(network.features, folder / PARTS_FILE)
    heads = {name: tensor.cpu().numpy() for name, tensor in network.heads.state_dict().items()}
    _save_numbers(heads, folder)
    manifest.save(folder)


def add_terms(folder: Path, samples: PartsSamples, count: int) -> None:
    """Fit the terms to the folder's networks, on `count` pairs of frames."""
    parts, reader = Parts.load(folder), Model(folder).reader
    assert isinstance(reader, PersonNetwork)
    terms = fit_terms(parts, reader, (samples.pair((256, 320)) for _ in range(count)))
    _save_numbers(parts.numbers | terms, folder)


def _save_numbers(numbers: dict[str, np.ndarray], folder: Path) -> None:
    halves = {name: array.astype(np.float16) for name, array in numbers.items()}
    np.savez(folder / PARTS_NUMBERS_FILE, allow_pickle=False, **halves)
