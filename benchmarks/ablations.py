"""The ablations of DeepCut, DeeperCut, ArtTrack and SpatialNet."""

import shutil
import sys
from pathlib import Path

from bench import Bench, Figures, execute
from graph_methods import Photos, variants

import limbtrack
from limbtrack.methods.arttrack import ArtTrack
from limbtrack.methods.embeddings import Embeddings
from limbtrack.models.embedding_space import SHIFTS
from limbtrack.models.manifest import BUNDLED
from limbtrack.models.parts import Parts

_RECIPE = Path(__file__).parents[1] / "recipes/train_parts.py"


def bundled(bench: Bench) -> Figures:
    model = limbtrack.Model()
    parts = Parts.load(model.path)
    photos = Photos(bench.data / "people/coco-dev", parts)
    for name, stages in variants(parts, model):
        yield name, photos.score(stages)


def _trained(bench: Bench, name: str, *options: str) -> Parts:
    """Every run starts without the bundled parts network, and has the same processor time."""
    start, folder = bench.work / "ablations/start", bench.work / "ablations" / name
    shutil.copytree(BUNDLED, start, ignore=shutil.ignore_patterns("parts.*"), dirs_exist_ok=True)
    if not (folder / "model/parts.json").exists():
        execute([
            sys.executable, _RECIPE, bench.data / "people", folder, "--minutes", bench.minutes,
            "--start", start, "--output", folder / "model", "--pairs", 100, *options,
        ])  # fmt: skip
    return Parts.load(folder / "model")


def retrained(bench: Bench) -> Figures:
    def score(parts: Parts, stages) -> float:
        return Photos(bench.data / "people/coco-dev", parts).score(stages)["AP"]

    dense = _trained(bench, "dense")
    yield "dense detector", score(dense, ArtTrack(dense))
    for name, options in {
        "region detector": ["--regions", "--without", "scores", "refinement"],
        "VGG-16": ["--trunk", "vgg"],
        "ResNet-18": ["--trunk", "resnet"],
    }.items():
        parts = _trained(bench, name, *options)
        yield name, score(parts, ArtTrack(parts))
    yield "embeddings", score(dense, Embeddings(dense))
    for loss, shifts in (("ordinals", SHIFTS), ("grouping", 0)):
        parts = _trained(bench, f"no {loss}", "--without", loss)
        yield f"embeddings without {loss}", score(parts, Embeddings(parts, shifts))
