"""Train the bundled detector or person network, and export it into the package.

It starts from the bundled network, or from third-party starting weights with `--fresh`. Run it
again with the same work folder to resume. `teacher` trains a large person network, and `student`
is `person` with that one's help.
"""

import argparse
from functools import partial
from pathlib import Path

import feeding
import figures
import fitting
import numpy as np
import people
import starting_weights
import teacher
import torch

from limbtrack.core import human
from limbtrack.models.manifest import BUNDLED, DETECTOR_FILE, PERSON_FILE, Manifest
from limbtrack.training import losses, weights
from limbtrack.training.augment import Augmentation
from limbtrack.training.detector_samples import DetectorSamples
from limbtrack.training.graphs import export_graph
from limbtrack.training.networks import Detector, PersonNetwork
from limbtrack.training.person_samples import PersonSamples

MANIFEST = Manifest(
    skeleton=human.BODY,
    sigmas=human.BODY_SIGMAS,
    anchor_joints=("left_shoulder", "right_shoulder"),
    crop_shapes=((128, 96), (192, 96), (192, 128), (192, 160)),
    detector_side=640,
    overview_side=256,
    detector_layout="mobile",
    person_layout="blaze",
    mirrored=True,
    crop_margin=1.12,
)
SIGMAS = np.array(MANIFEST.sigmas)


def start(
    network: Detector | PersonNetwork, file: str, draw: feeding.Draw, fresh: Path | None
) -> None:
    if not fresh:
        weights.load(network, BUNDLED / file)
        return
    layers = (
        starting_weights.blazepose(fresh) if file == PERSON_FILE else starting_weights.mobilenet()
    )
    network.trunk.adopt(layers, torch.from_numpy(next(iter(draw(np.random.default_rng())))[0]))


def train_detector(draw: feeding.Draw, options: argparse.Namespace) -> None:
    network = Detector(MANIFEST.detector_layout)
    start(network, DETECTOR_FILE, draw, options.fresh)
    if options.device == "cpu":
        network.trunk.freeze_early()
    batches = feeding.batches(draw, options.workers)
    fitting.fit("detector", network, batches, losses.detector_loss, options)
    export_graph(network, options.output / DETECTOR_FILE)


def train_teacher(draw: feeding.Draw, options: argparse.Namespace) -> None:
    fitting.fit(
        "teacher", teacher.Teacher(options.backbone), feeding.batches(draw, options.workers),
        partial(losses.person_loss, sigmas=SIGMAS), options, optimise=teacher.FineTuner,
    )  # fmt: skip


def train_person(draw: feeding.Draw, options: argparse.Namespace) -> None:
    person = PersonNetwork(MANIFEST.person_layout, len(human.BODY))
    start(person, PERSON_FILE, draw, options.fresh)
    person.trunk.freeze_early()
    network, batches, loss = person, feeding.batches(draw, options.workers), losses.person_loss
    if options.network == "student":
        network, loss = teacher.Student(person), teacher.lesson_loss
        checkpoint, device = options.work / "teacher.safetensors", torch.device(options.device)
        batches = teacher.lessons(batches, options.backbone, checkpoint, device)
        if device.type == "cuda":
            network.compile(mode="reduce-overhead", dynamic=False)
    fitting.fit(options.network, network, batches, partial(loss, sigmas=SIGMAS), options)
    export_graph(person, options.output / PERSON_FILE)


def main(arguments: list[str] | None = None) -> None:
    parser = fitting.parser(__doc__)
    parser.add_argument("network", choices=["detector", "person", "teacher", "student"])
    parser.add_argument("--fresh", type=Path, metavar="pose_landmark_full.tflite")
    parser.add_argument("--backbone", default="facebook/dinov2-base", help="the teacher's")
    parser.add_argument("--strength", type=float, default=1, help="share of the full augmentation")
    options = parser.parse_args(arguments)
    changes = Augmentation(strength=options.strength, any_angle=0.1 * options.strength)

    images = people.load(options.data, options.work)[0] + figures.draw(150, np.random.default_rng())
    pictures = feeding.decoded(images)
    options.output.mkdir(exist_ok=True)
    MANIFEST.save(options.output)
    if options.network == "detector":
        mosaics = partial(DetectorSamples, images, pictures, changes, batch=options.batch)
        train_detector(mosaics, options)
        return
    # People who have only a box teach little, unless a teacher places their joints.
    more = {"box_only_share": 0.14} if options.network == "student" else {}
    crops = partial(PersonSamples, images, pictures, MANIFEST, changes, batch=options.batch, **more)
    (train_teacher if options.network == "teacher" else train_person)(crops, options)


if __name__ == "__main__":
    main()
