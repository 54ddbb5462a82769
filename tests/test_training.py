import itertools
import os
import subprocess
import sys
from functools import partial

import creatures
import numpy as np
import pytest

import limbtrack
from limbtrack.formats.labels import coco, read_labels
from limbtrack.models.manifest import BUNDLED, Manifest
from limbtrack.training import loop, person_samples
from limbtrack.training.augment import Augmentation
from limbtrack.training.networks import Detector
from limbtrack.training.pictures import Pictures
from limbtrack.training.plan import make_plan


@pytest.fixture
def labels(tmp_path):
    return creatures.dlc(tmp_path, *creatures.draw(30))


def by_steps(monkeypatch, person_steps):
    """Make each network train for a number of steps, whatever the machine's speed."""
    fit = loop.fit

    def counted(network, batches, loss, seconds, checkpoint, report):
        steps = person_steps // 3 if isinstance(network, Detector) else person_steps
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
        Augmentation(True, 1, strength=0),
        np.random.default_rng(0),
    )
    batch = next(iter(samples))
    for image, points in zip(batch.image, batch.keypoints, strict=True):
        if np.isfinite(points).all():
            head, left, right, tail = points @ [1, 1j]
            assert image[round(head.imag), round(head.real)].tolist() == [230, 40, 40]
            assert ((right - left) / (head - tail)).imag > 0
    assert np.isfinite(batch.keypoints).all(axis=(1, 2)).sum() > 20
