"""One whole training run: labels in, a model folder out."""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.threads import ahead
from limbtrack.formats.checks import parsing
from limbtrack.formats.labels import read_labels
from limbtrack.models.manifest import (
    DETECTOR_FILE,
    MANIFEST_FILE,
    PARTS_FILE,
    PARTS_MANIFEST_FILE,
    PARTS_NUMBERS_FILE,
    PERSON_FILE,
    Manifest,
    model_folder,
)
from limbtrack.models.parts import MAX_JOINTS, PartsManifest
from limbtrack.training import classic_trunks, loop, losses, parts_files, report, weights
from limbtrack.training.detector_samples import DetectorSamples
from limbtrack.training.networks import Detector, PersonNetwork
from limbtrack.training.parts_losses import gather, parts_loss
from limbtrack.training.parts_samples import PartsSamples
from limbtrack.training.person_samples import PersonSamples
from limbtrack.training.pictures import Pictures
from limbtrack.training.plan import Plan, make_plan

_WORK = ".training"
_DETECTOR_SHARE, _PARTS_SHARE = 0.2, 0.5
_TERM_PAIRS, _PARTS_CLOSING_SECONDS = 80, 45
_CLOSING_SECONDS = 9  # kept back for exporting, validating and plotting


def run(
    labels: Path,
    output: Path,
    deadline: float,
    start_from: str | PathLike[str] | None,
    mirror: bool | None,
    parts_wish: tuple[str | None, bool] | None,
    device: str,
    say: Callable[[str], None],
    progress: Callable[[float, float], None],
) -> dict[str, Any]:
    start, pictures = model_folder(start_from), Pictures()
    base = Manifest.load(start)
    _check_output(output, start)
    found = read_labels(labels)
    with parsing(labels, problems=()):
        plan = make_plan(found, pictures, base, mirror)
        parts = _parts_manifest(plan, *parts_wish) if parts_wish else None
    work = output / _WORK / _run_name(plan, parts, start)
    work.mkdir(parents=True, exist_ok=True)
    with parsing(start, problems=(Exception,)):
        detector = Detector(base.detector_layout)
        weights.load(detector, start / DETECTOR_FILE)
        person = PersonNetwork(base.person_layout, len(plan.manifest.skeleton))
        weights.load(
            person,
            start / PERSON_FILE,
            weights.shared_head_rows(base.skeleton, plan.manifest.skeleton),
        )

    with _processes(device) as (place, leads):
        resumed = any(work.glob("*.safetensors"))
        for note in [*plan.notes, *["Resuming the interrupted run"] * resumed] * leads:
            say(note)
        rng = np.random.default_rng()
        seconds = deadline - time.monotonic() - _CLOSING_SECONDS - 0.06 * len(plan.validation)
        seconds -= _PARTS_CLOSING_SECONDS * bool(parts)
        seconds = _agree(max(0.98 * seconds, 1), place)
        person_loss = partial(losses.person_loss, sigmas=np.array(plan.manifest.sigmas))
        mosaics = DetectorSamples(plan.training, pictures, plan.augmentation, rng)
        crops = PersonSamples(plan.training, pictures, plan.manifest, plan.augmentation, rng)
        # Each takes its share of the time that is left.
        stages: list[tuple[str, torch.nn.Module, Any, Any, float]] = [
            (DETECTOR_FILE, detector, mosaics, losses.detector_loss, _DETECTOR_SHARE),
            (PERSON_FILE, person, crops, person_loss, 1.0),
        ]
        if parts:
            scenes = PartsSamples(
                plan.training, pictures, plan.manifest.skeleton, parts.side, plan.augmentation, rng
            )
            parts_network = parts_files.starting_network(parts, start, scenes)
            stages.insert(
                0, (PARTS_FILE, parts_network, map(gather, scenes), parts_loss, _PARTS_SHARE)
            )
        detector.trunk.freeze_early()
        person.trunk.freeze_early()
        histories, used = {}, 0.0
        for file, network, samples, loss, share in stages:
            done = loop.fit(
                network.to(place), ahead(samples, 2), loss, max(share * (seconds - used), 0.1),
                (work / file).with_suffix(".safetensors"),
                partial(lambda before, state: progress(before + state.seconds, seconds), used),
            )  # fmt: skip
            used += done.seconds
            histories[Path(file).stem] = done.history
    if not leads:
        return {}

    (made := work / "model").mkdir(exist_ok=True)
    for file, network, *_ in stages[-2:]:
        weights.export(network, start / file, made / file)
    plan.manifest.save(made)
    if parts:
        parts_files.write(parts_network, parts, start, made)
        parts_files.add_terms(made, scenes, _TERM_PAIRS)
    figures = report.write(made, plan.validation, pictures, histories)
    # Without its manifest a folder is no model, so a mix of old and new files never loads.
    for name in (MANIFEST_FILE, PARTS_MANIFEST_FILE, PARTS_FILE, PARTS_NUMBERS_FILE):
        (output / name).unlink(missing_ok=True)
    for path in sorted(made.iterdir(), key=lambda path: path.name == MANIFEST_FILE):
        path.replace(output / path.name)
    shutil.rmtree(output / _WORK)
    for line in [
        *report.summary(figures),
        f"The model, {report.LOSS_FILE} and {report.SHEET_FILE} are in {output}",
    ]:
        say(line)
    return figures


def _check_output(output: Path, start: Path) -> None:
    if output.resolve() == start.resolve():
        raise LimbtrackError(f"{output}: is the model to start from; choose another output")
    ours = (output / _WORK).exists() or all(
        (output / f).exists() for f in (MANIFEST_FILE, PERSON_FILE)
    )
    if output.exists() and not ours and (output.is_file() or any(output.iterdir())):
        raise LimbtrackError(f"{output}: exists and is not a model folder")


def _parts_manifest(plan: Plan, trunk: str | None, regions: bool) -> PartsManifest:
    joints, trunks = (
        plan.manifest.skeleton.joints,
        (plan.manifest.person_layout, *classic_trunks.LAYOUTS),
    )
    if trunk not in (None, *trunks):
        raise LimbtrackError(f"no trunk is called {trunk!r}; there are {', '.join(trunks)}")
    if not 2 <= len(joints) <= MAX_JOINTS:
        raise LimbtrackError(f"a parts network takes 2 to {MAX_JOINTS} joints, not {len(joints)}")
    return PartsManifest(joints, plan.parts_side, trunk or trunks[0], regions)


def _run_name(plan: Plan, parts: PartsManifest | None, start: Path) -> str:
    """Changes with the labels and the starting model, so that only the same run resumes."""
    digest = hashlib.sha256(repr((plan.manifest, plan.augmentation, parts)).encode())
    digest.update((start / PERSON_FILE).read_bytes())
    for image in plan.training:
        digest.update(image.name.encode() + image.keypoints.tobytes())
    return digest.hexdigest()[:16]


@contextmanager
def _processes(device: str) -> Iterator[tuple[torch.device, bool]]:
    """This process's device and whether it leads. Under torchrun it joins the others."""
    if device not in ("auto", "cpu", "cuda"):
        raise LimbtrackError(f"no device is called {device!r}; there are auto, cpu and cuda")
    if device == "cuda" and not torch.cuda.is_available():
        raise LimbtrackError("PyTorch finds no CUDA device")
    place = torch.device("cpu")
    if device != "cpu" and torch.cuda.is_available():
        place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        torch.cuda.set_device(place)
    if not distributed.is_torchelastic_launched():
        yield place, True
        return
    distributed.init_process_group("nccl" if place.type == "cuda" else "gloo")
    try:
        yield place, distributed.get_rank() == 0
    finally:
        distributed.destroy_process_group()


def _agree(seconds: float, place: torch.device) -> float:
    """The least that any process has left."""
    shared = torch.tensor([seconds], device=place)
    if distributed.is_initialized():
        distributed.all_reduce(shared, distributed.ReduceOp.MIN)
    return shared.item()
