import itertools
import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import creatures
import numpy as np
import pytest
import torch

import limbtrack
from limbtrack.formats.labels import coco, read_labels
from limbtrack.models.manifest import BUNDLED, Manifest
from limbtrack.models.parts import Parts, PartsManifest
from limbtrack.training import classic_trunks, loop, parts_files, person_samples
from limbtrack.training import run as training_run
from limbtrack.training.augment import Augmentation
from limbtrack.training.networks import Detector
from limbtrack.training.parts_network import PartsNetwork
from limbtrack.training.parts_samples import PartsSamples
from limbtrack.training.pictures import Pictures
from limbtrack.training.plan import make_plan
from limbtrack.video.picture import Picture


@pytest.fixture
def labels(tmp_path):
    return creatures.dlc(tmp_path, *creatures.draw(30))


def by_steps(monkeypatch, person_steps, parts_steps=0):
    """Make each network train for a number of steps, whatever the machine's speed."""
    fit = loop.fit

    def counted(network, batches, loss, seconds, checkpoint, report):
        steps = person_steps // 3 if isinstance(network, Detector) else person_steps
        steps = parts_steps if isinstance(network, PartsNetwork) else steps
        return fit(
            network, batches, loss, steps, checkpoint, report, partial(next, itertools.count())
        )

    monkeypatch.setattr(loop, "fit", counted)


def test_an_interrupted_run_resumes_and_gives_a_working_model(labels, tmp_path, monkeypatch):
    by_steps(monkeypatch, 150)
    seen, lines = [], []

    def interrupt_once(done, total):
        seen.append(done)
        if len(seen) == 60:
            raise KeyboardInterrupt

    arguments = {"say": lines.append, "progress": interrupt_once}
    with pytest.raises(KeyboardInterrupt):
        limbtrack.train(labels, tmp_path / "model", **arguments)
    assert not (tmp_path / "model/manifest.json").exists()
    figures = limbtrack.train(labels, tmp_path / "model", **arguments)
    assert seen == sorted(set(seen))
    assert (
        "Left/right pairs: left_wing/right_wing" in lines
        and "Resuming the interrupted run" in lines
    )
    assert figures["found"] == figures["bodies"] == 3
    assert {"loss.png", "predictions.png"} < {path.name for path in (tmp_path / "model").iterdir()}

    pictures, joints = creatures.draw(6, seed=1)
    model = limbtrack.Model(tmp_path / "model")
    found = np.concatenate([limbtrack.pose(picture, model=model).keypoints for picture in pictures])
    assert np.nanmedian(np.linalg.norm(found - joints, axis=-1)) < 3


def test_training_goes_on_from_the_bundled_files_alone(scene, tmp_path, monkeypatch):
    by_steps(monkeypatch, 3)
    frames = [(frame, scene.draw(frame / 25)) for frame in range(0, 20, 4)]
    path = coco.write(scene.truth(), frames, tmp_path / "labels")
    figures = limbtrack.train(path, tmp_path / "model", start_from="body", say=lambda line: None)
    assert figures["found"] == figures["bodies"]
    assert figures["mean_error"] < 9


def test_two_processes_train_one_model_under_torchrun(labels, tmp_path):
    command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    command += ["-m", "limbtrack", "train", labels, "-o", tmp_path / "model", "--minutes", "0.3"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=240, env=os.environ | loopback
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Validation:") == 1
    assert limbtrack.Model(tmp_path / "model").skeleton.joints == tuple(creatures.NAMES)


def test_a_folder_of_other_things_is_not_taken_over(run, labels, tmp_path):
    assert run("train", labels, "-o", tmp_path / "labeled-data").refuses("not a model folder")


def test_augmented_joints_stay_on_their_body_parts(labels):
    found, pictures = read_labels(labels), Pictures()
    manifest = make_plan(found, pictures, Manifest.load(BUNDLED), None).manifest
    samples = person_samples.PersonSamples(
        found.images,
        pictures,
        manifest,
        Augmentation(True, 1, strength=0, bend=0.5),
        np.random.default_rng(0),
    )
    batch = next(iter(samples))
    for image, points in zip(batch.image, batch.keypoints, strict=True):
        if np.isfinite(points).all():
            head, left, right, tail = points @ [1, 1j]
            assert image[round(head.imag), round(head.real)].tolist() == pytest.approx(
                [230, 40, 40], abs=20
            )
            assert ((right - left) / (head - tail)).imag > 0
    assert np.isfinite(batch.keypoints).all(axis=(1, 2)).sum() > 20


@pytest.mark.parametrize("options", [{"parts": True}, {"regions": True}], ids=str)
def test_a_parts_network_is_trained_for_any_skeleton(labels, tmp_path, monkeypatch, options):
    by_steps(monkeypatch, 6, parts_steps=70)
    monkeypatch.setattr(training_run, "_TERM_PAIRS", 20)
    limbtrack.train(labels, tmp_path / "model", say=lambda line: None, **options)
    (pictures, joints), model = creatures.draw(4, seed=1), limbtrack.Model(tmp_path / "model")
    for method in ("deepercut", "arttrack-bu"):
        found = [
            limbtrack.pose(p, model=model, method=method, people=1, keep_doubtful=True)
            for p in pictures
        ]
        errors = np.linalg.norm(np.concatenate([f.keypoints for f in found]) - joints, axis=-1)
        assert np.nanmedian(errors) < 3


def test_parts_training_goes_on_from_the_bundled_files_alone(scene):
    network = parts_files.starting_network(PartsManifest.load(BUNDLED), BUNDLED, None).eval()
    evidence = Parts.load(BUNDLED).see(Picture(scene.draw(0)))
    with torch.no_grad():
        scores = network.heads["scores"](network(torch.from_numpy(evidence.pixels[None])))[0]
    assert np.corrcoef(scores.flatten(), evidence.read("scores").ravel())[0, 1] > 0.98


@pytest.mark.parametrize("layout", classic_trunks.LAYOUTS)
def test_a_dilated_trunk_stays_at_stride_8(layout):
    features = PartsNetwork(layout, 4).eval()(torch.zeros(1, 32, 64, 3, dtype=torch.uint8))
    assert features.shape[1] == 4 * 8


@pytest.mark.parametrize("tracked", [False, True])
def test_frame_pairs_are_real_where_labels_are_tracked_and_keep_their_joints(
    scene, tmp_path, tracked
):
    truth, frames = scene.truth(), [(frame, scene.draw(frame / 25)) for frame in (0, 8)]
    found = read_labels(coco.write(truth, frames, tmp_path))
    images = found.images if tracked else [replace(i, moment=None) for i in found.images]
    plain = Augmentation(strength=0)
    samples = PartsSamples(images, Pictures(), found.skeleton, 384, plain, np.random.default_rng(0))
    assert (samples._later(images[0]) is images[1]) == tracked
    shirts, right = np.array([walker.outfit.shirt for walker in scene.walkers]), []
    for scene_ in (samples.pair((192, 192))[1] for _ in range(15)):
        chests = scene_.bodies.keypoints[:, [5, 6, 11, 12]].mean(axis=1)
        for (x, y), body in zip(chests, scene_.identities, strict=True):
            if 0 <= x < 191 and 0 <= y < 191:
                colour = scene_.image[round(y), round(x)].astype(float)
                right.append((shirts @ colour / np.linalg.norm(shirts, axis=1)).argmax() == body)
    assert np.mean(right) > 0.8
