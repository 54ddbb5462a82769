"""Train one of the bundled model's networks on one core, and export it into the package.

It starts from the bundled network, or from third-party starting weights with `--fresh`. Run it
again with the same work folder to resume.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import cv2
import figures
import numpy as np
import people
import starting_weights
import torch

from limbtrack.core import human
from limbtrack.models.manifest import BUNDLED, DETECTOR_FILE, PERSON_FILE, Manifest
from limbtrack.training import loop, losses, weights
from limbtrack.training.augment import Augmentation
from limbtrack.training.detector_samples import DetectorSamples
from limbtrack.training.graphs import export_graph
from limbtrack.training.networks import Detector, PersonNetwork
from limbtrack.training.person_samples import PersonSamples
from limbtrack.training.pictures import Pictures

MANIFEST = Manifest(
    skeleton=human.BODY,
    sigmas=human.BODY_SIGMAS,
    anchor_joints=("left_shoulder", "right_shoulder"),
    crop_shapes=((128, 96), (192, 96), (192, 128), (192, 160)),
    detector_side=640,
    overview_side=256,
    detector_layout="mobile",
    person_layout="blaze",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("network", choices=["person", "detector"])
    parser.add_argument("data", type=Path, help="the folder that holds coco-train and lsp")
    parser.add_argument("work", type=Path, help="for checkpoints; holds feet.npz")
    parser.add_argument("--minutes", type=float, required=True, help="of processor time")
    parser.add_argument("--fresh", type=Path, metavar="pose_landmark_full.tflite")
    parser.add_argument("--output", type=Path, default=BUNDLED)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)

    rng = np.random.default_rng()
    images = people.load(options.data, options.work / "feet.npz")[0] + figures.draw(150, rng)
    if options.network == "person":
        file, layout = PERSON_FILE, MANIFEST.person_layout
        network = PersonNetwork(layout, len(human.BODY))
        batches = PersonSamples(images, Pictures(), MANIFEST, Augmentation(), rng)
        loss = partial(losses.person_loss, sigmas=np.array(MANIFEST.sigmas))
    else:
        file, layout = DETECTOR_FILE, MANIFEST.detector_layout
        network = Detector(layout)
        batches = DetectorSamples(images, Pictures(), Augmentation(), rng)
        loss = losses.detector_loss

    if options.fresh:
        blaze = layout == "blaze"
        layers = (
            starting_weights.blazepose(options.fresh) if blaze else starting_weights.mobilenet()
        )
        network.trunk.adopt(layers, torch.from_numpy(next(iter(batches))[0]))
    else:
        weights.load(network, BUNDLED / file)
    network.trunk.freeze_early()

    def report(progress: loop.Progress) -> None:
        print(progress.steps, {k: round(v, 3) for k, v in progress.history[-1].items()}, flush=True)

    checkpoint = options.work / f"{options.network}.safetensors"
    clock = time.process_time if options.device == "cpu" else time.monotonic
    loop.fit(
        network.to(options.device), batches, loss, options.minutes * 60, checkpoint, report, clock
    )
    options.output.mkdir(exist_ok=True)
    export_graph(network, options.output / file)
    MANIFEST.save(options.output)


if __name__ == "__main__":
    main()
