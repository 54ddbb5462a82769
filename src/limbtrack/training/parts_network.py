"""The network of every bottom-up method. Its heads are described beside their codec."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from limbtrack.models import parts_codec, regions
from limbtrack.models.person_codec import STRIDE
from limbtrack.training import classic_trunks
from limbtrack.training.layers import Block, Unit, separable
from limbtrack.training.networks import Pyramid
from limbtrack.training.trunks import light_trunk

_RARE = -5.0  # the logit that scores start at
_LOOK_WIDTH = 29


class PartsFeatures(nn.Module):
    """Gives (N, cells, channels): what knows of joints, then early features and plain colour."""

    def __init__(self, layout: str, width: int = 96) -> None:
        super().__init__()
        dilated = layout in classic_trunks.LAYOUTS
        self.trunk = classic_trunks.dilated_trunk(layout) if dilated else light_trunk(layout)
        self.pyramid = Pyramid(self.trunk.widths, width)
        self.context = Block(
            Unit(width, None, 7, activation="none"), Unit(width, 2 * width),
            last := Unit(2 * width, width, activation="none"),
        )  # fmt: skip
        nn.init.constant_(last.norm.weight, 0.05)
        self.tower = separable(width, width, 3)
        self.texture = Unit(self.trunk.widths[0], _LOOK_WIDTH)
        self.width = width + _LOOK_WIDTH + 3

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = self.trunk(images)
        joints = self.tower(self.context(self.pyramid(levels)[0]))
        colour = functional.avg_pool2d(images.float().permute(0, 3, 1, 2), STRIDE) / 64 - 2
        features = torch.cat([joints.float(), self.texture(levels[0]).float(), colour], dim=1)
        return features.permute(0, 2, 3, 1).flatten(1, 2)


class PartsNetwork(nn.Module):
    def __init__(self, layout: str, joints: int, with_regions: bool = False) -> None:
        super().__init__()
        self.features = PartsFeatures(layout)
        width = self.features.width
        sizes = {
            name: (head.cells * width, head.hidden, head.outputs)
            for name, head in parts_codec.heads(joints).items()
        }
        if with_regions:
            sizes["hog"] = regions.HOG_LENGTH, 0, joints
            # A score for each joint, and then what the refinement head would say.
            sizes["regions"] = int(np.prod(parts_codec.REGION_GRID)) * width, 256, 4 * joints
        self.heads = nn.ModuleDict({name: _perceptron(*size) for name, size in sizes.items()})
        for name in {"scores", "heat", "hog", "regions"} & set(sizes):
            self.heads[name].state_dict()["out.bias"][:joints] = _RARE

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.features(images)


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    layers = nn.Sequential()
    if hidden:
        layers.add_module("hidden", nn.Linear(inputs, hidden))
        layers.add_module("relu", nn.ReLU())
    layers.add_module("out", nn.Linear(hidden or inputs, outputs))
    return layers
