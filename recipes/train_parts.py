"""Train the bundled parts network on one core, fit its terms, and put both in a model folder.

It goes on from the bundled parts network where that has the chosen trunk. Run it again with the
same work folder to resume. With `--minutes 0` it only fits the terms again.
"""

import argparse
import shutil
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import figures
import numpy as np
import people
import torch

from limbtrack.core import human
from limbtrack.core.labels import LabelledImage
from limbtrack.models.manifest import BUNDLED
from limbtrack.models.parts import PartsManifest
from limbtrack.training import loop, parts_files
from limbtrack.training.augment import Augmentation
from limbtrack.training.parts_losses import parts_loss
from limbtrack.training.parts_samples import PartsSamples
from limbtrack.training.pictures import Pictures

SIDE = 384


def coco_joints(image: LabelledImage) -> LabelledImage:
    kept = human.BODY.indices(human.COCO.joints)
    return replace(image, keypoints=image.keypoints[:, kept], visibility=image.visibility[:, kept])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds coco-train and lsp")
    parser.add_argument("work", type=Path, help="for checkpoints; may hold feet.npz")
    parser.add_argument("--minutes", type=float, required=True, help="of processor time")
    parser.add_argument("--trunk", default="blaze", choices=["blaze", "vgg", "resnet"])
    parser.add_argument("--regions", action="store_true", help="also train the region detector")
    parser.add_argument("--without", nargs="*", default=[], metavar="LOSS", help="for ablations")
    parser.add_argument("--start", type=Path, default=BUNDLED)
    parser.add_argument("--output", type=Path, default=BUNDLED)
    parser.add_argument("--pairs", type=int, default=800, help="of frames, to fit the terms on")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args(arguments)
    torch.set_num_threads(1)
    cv2.setNumThreads(1)

    rng, feet = np.random.default_rng(), options.work / "feet.npz"
    images = people.load(options.data, feet if feet.exists() else None)[0] + figures.draw(60, rng)
    manifest = PartsManifest(human.COCO.joints, SIDE, options.trunk, options.regions)
    draw = partial(PartsSamples, [*map(coco_joints, images)], Pictures(), human.COCO, SIDE, rng=rng)
    samples = draw(Augmentation(any_angle=0.03, strength=0.6))
    network = parts_files.starting_network(manifest, options.start, samples)

    def report(progress: loop.Progress) -> None:
        print(progress.steps, {k: round(v, 3) for k, v in progress.history[-1].items()}, flush=True)

    options.work.mkdir(parents=True, exist_ok=True)
    loop.fit(
        network.to(options.device), samples, partial(parts_loss, without=options.without),
        options.minutes * 60, options.work / "parts.safetensors", report,
        time.process_time if options.device == "cpu" else time.monotonic,
    )  # fmt: skip
    if options.output != options.start:
        shutil.copytree(options.start, options.output, dirs_exist_ok=True)
    parts_files.write(network, manifest, options.start, options.output)
    parts_files.add_terms(
        options.output, draw(Augmentation(any_angle=0, strength=0.2)), options.pairs
    )


if __name__ == "__main__":
    main()
