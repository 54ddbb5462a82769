"""The detector and the person network. Their outputs are described beside their codecs."""

import torch
from torch import nn
from torch.nn import functional

from limbtrack.models import person_codec
from limbtrack.training.layers import Unit, separable
from limbtrack.training.trunks import light_trunk


class Pyramid(nn.Module):
    """Carries coarse features down to the finer maps."""

    def __init__(self, inputs: list[int], width: int) -> None:
        super().__init__()
        self.lateral = nn.ModuleList(Unit(count, width, activation="none") for count in inputs)
        self.mix = nn.ModuleList(separable(width, width, 5) for _ in inputs)

    def forward(self, features: list[torch.Tensor]) -> list[torch.Tensor]:
        levels: list[torch.Tensor] = []
        for index in reversed(range(len(features))):
            x = self.lateral[index](features[index])
            if levels:
                x = x + functional.interpolate(levels[0], scale_factor=2.0)
            levels.insert(0, self.mix[index](x))
        return levels


class Detector(nn.Module):
    def __init__(self, layout: str, width: int = 64) -> None:
        super().__init__()
        self.trunk = light_trunk(layout)
        self.pyramid = Pyramid(self.trunk.widths, width)
        self.towers = nn.ModuleList(
            [separable(width, width, 3), Unit(width, width, 3), Unit(width, width, 3)]
        )
        heads = [nn.Conv2d(width, 5, 1) for _ in self.towers]
        for head in heads:
            nn.init.normal_(head.weight, std=0.01)
            head.bias = nn.Parameter(torch.tensor([-5.0, 0.4, 1.0, 0.4, 1.0]))
        self.heads = nn.ModuleList(heads)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        levels = zip(self.pyramid(self.trunk(images)), self.towers, self.heads, strict=True)
        rows = [head(tower(x)).permute(0, 2, 3, 1).flatten(1, 2) for x, tower, head in levels]
        return torch.cat(rows, dim=1)


class PersonNetwork(nn.Module):
    def __init__(self, layout: str, joints: int, width: int = 96) -> None:
        super().__init__()
        self.trunk = light_trunk(layout)
        self.hint = nn.Conv2d(person_codec.HINT_CHANNELS, self.trunk.early_width, 1, bias=False)
        self.pyramid = Pyramid(self.trunk.widths, width)
        self.tower = separable(width, width, 3)
        self.head = nn.Conv2d(width, person_codec.channel_count(joints), 1)
        nn.init.zeros_(self.hint.weight)
        nn.init.normal_(self.head.weight, std=0.01)

    def levels(self, images: torch.Tensor, hints: torch.Tensor) -> list[torch.Tensor]:
        # Trunk features are several units large; the factor lets the hint reach them soon.
        return self.pyramid(self.trunk(images, self.hint(hints * 8)))

    def forward(self, images: torch.Tensor, hints: torch.Tensor) -> torch.Tensor:
        return self.head(self.tower(self.levels(images, hints)[0]))
