"""Train the bundled parts network, fit its terms, and put both in a model folder.

It goes on from the bundled parts network where that has the chosen trunk. Run it again with the
same work folder to resume. With `--minutes 0` it only fits the terms again.
"""

import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import feeding
import figures
import fitting
import numpy as np
import people

from limbtrack.core import human
from limbtrack.core.labels import LabelledImage
from limbtrack.models.manifest import BUNDLED
from limbtrack.models.parts import PartsManifest
from limbtrack.training import parts_files
from limbtrack.training.augment import Augmentation
from limbtrack.training.parts_losses import gather, parts_loss
from limbtrack.training.parts_samples import PartsSamples
from limbtrack.training.pictures import Pictures

SIDE = 384


def coco_joints(image: LabelledImage) -> LabelledImage:
    kept = human.BODY.indices(human.COCO.joints)
    return replace(image, keypoints=image.keypoints[:, kept], visibility=image.visibility[:, kept])


def main(arguments: list[str] | None = None) -> None:
    parser = fitting.parser(__doc__)
    parser.set_defaults(batch=16)
    parser.add_argument("--trunk", default="blaze", choices=["blaze", "vgg", "resnet"])
    parser.add_argument("--regions", action="store_true", help="also train the region detector")
    parser.add_argument("--without", nargs="*", default=[], metavar="LOSS", help="for ablations")
    parser.add_argument("--start", type=Path, default=BUNDLED)
    parser.add_argument("--pairs", type=int, default=800, help="of frames, to fit the terms on")
    options = parser.parse_args(arguments)

    rng = np.random.default_rng()
    images = [*map(coco_joints, people.load(options.data, options.work)[0] + figures.draw(60, rng))]
    pictures = feeding.decoded(images) if options.workers else Pictures()
    manifest = PartsManifest(human.COCO.joints, SIDE, options.trunk, options.regions)
    scenes = partial(PartsSamples, images, pictures, human.COCO, SIDE, batch=options.batch)
    draw = partial(scenes, Augmentation(any_angle=0.03, strength=0.6))
    network = parts_files.starting_network(manifest, options.start, draw(rng))
    batches = feeding.batches(lambda rng: map(gather, draw(rng)), options.workers)
    fitting.fit("parts", network, batches, partial(parts_loss, without=options.without), options)
    if options.output != options.start:
        shutil.copytree(options.start, options.output, dirs_exist_ok=True)
    parts_files.write(network, manifest, options.start, options.output)
    plain = scenes(Augmentation(any_angle=0, strength=0.2), rng)
    parts_files.add_terms(options.output, plain, options.pairs)


if __name__ == "__main__":
    main()
