"""Feature extractors that give maps at strides 8, 16 and 32."""

import itertools
from collections.abc import Callable, Sequence

import torch
from torch import nn

from limbtrack.training.layers import Activation, Block, Layer, Unit


def _inverted(
    inputs: int,
    hidden: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    first_kernel: int = 0,
    activation: Activation = "relu",
) -> Block:
    """Expand, filter, project. A kernel of 0 leaves that depthwise filter out."""
    before = [Unit(inputs, None, first_kernel, activation="none")] if first_kernel else []
    middle = [Unit(hidden, None, kernel, stride, activation)] if kernel else []
    expand = Unit(inputs, hidden, activation=activation)
    return Block(*before, expand, *middle, Unit(hidden, outputs, activation="none"))


def _blaze() -> list[Block]:
    """The layout of BlazePose full's encoder."""
    stem = Block(
        Unit(3, 24, 3, 2, "relu6"), Unit(24, None, 3, 1, "relu6"), Unit(24, 16, 1, 1, "none")
    )
    stages = [
        [(16, 64, 24, 3, 2), (24, 144, 24, 3, 1)],
        [(24, 144, 32, 5, 2), (32, 192, 32, 5, 1)],
        [(32, 192, 64, 3, 2), *[(64, 384, 64, 3, 1)] * 2],
        [(64, 384, 88, 5, 1), *[(88, 528, 88, 5, 1)] * 2],
        [(88, 528, 144, 5, 2), *[(144, 864, 144, 5, 1)] * 3],
    ]
    return [stem, *(_inverted(*row, activation="relu6") for stage in stages for row in stage)]


def _mobile() -> list[Block]:
    """The layout of MobileNetV4-Conv-S."""
    return [
        Block(Unit(3, 32, 3, 2)),
        Block(Unit(32, 32, 3, 2), Unit(32, 32)),
        Block(Unit(32, 96, 3, 2), Unit(96, 64)),
        _inverted(64, 192, 96, 5, 2, first_kernel=5),
        *(_inverted(96, 192, 96, 3) for _ in range(4)),
        _inverted(96, 384, 96, 0, first_kernel=3),
        _inverted(96, 576, 128, 3, 2, first_kernel=3),
        _inverted(128, 512, 128, 5, first_kernel=5),
        _inverted(128, 512, 128, 5),
        _inverted(128, 384, 128, 5),
        *(_inverted(128, 512, 128, 3) for _ in range(2)),
    ]


LAYOUTS: dict[str, Callable[[], list[Block]]] = {"blaze": _blaze, "mobile": _mobile}


class Trunk(nn.Module):
    """`early` takes RGB values of 0 to 255 to stride 8; `stages` go on from there."""

    def __init__(
        self,
        early: Sequence[nn.Module],
        early_width: int,
        stages: Sequence[Sequence[nn.Module]],
        widths: list[int],
    ) -> None:
        super().__init__()
        self.early = nn.Sequential(*early)
        self.stages = nn.ModuleList(nn.Sequential(*stage) for stage in stages)
        self.early_width, self.widths, self.frozen = early_width, widths, False

    @torch.no_grad()
    def adopt(self, layers: list[Layer], images: torch.Tensor) -> None:
        """Compute what `layers` do, with unit filters and norms fitted to `images`."""

        def take_next(unit: Unit, inputs: tuple[torch.Tensor]) -> None:
            filters, biases = remaining.pop(0)
            length = filters.flatten(1).norm(dim=1).clamp(min=1e-8)
            unit.conv.weight.copy_(filters / length[:, None, None, None])
            variance, mean = torch.var_mean(unit.conv(inputs[0]), dim=(0, 2, 3))
            gain = (variance + unit.norm.eps).sqrt() * length
            state = {"running_mean": mean, "running_var": variance, "weight": gain}
            unit.norm.load_state_dict(state | {"bias": mean * length + biases}, strict=False)

        remaining = list(layers)
        units = [unit for unit in self.modules() if isinstance(unit, Unit)]
        hooks = [unit.register_forward_pre_hook(take_next) for unit in units]
        self.eval()(images)
        for hook in hooks:
            hook.remove()

    def freeze_early(self) -> None:
        """Stop training the layers with the largest maps, which cost the most per weight."""
        self.frozen = True
        self.early.requires_grad_(False)
        for unit in self.early.modules():
            if isinstance(unit, Unit):
                unit.frozen = True

    def forward(
        self, images: torch.Tensor, extra: torch.Tensor | None = None
    ) -> list[torch.Tensor]:
        """Features of (N, H, W, 3) bytes, with `extra` added to the first stride-8 map."""
        # A few pictures at a time keep the large early maps in the processor's cache.
        chunked = self.frozen and self.training and images.is_cpu
        chunks = images.split(max(2**17 // images[0, ..., 0].numel(), 1)) if chunked else [images]
        maps = [self.early(chunk.float().permute(0, 3, 1, 2)) for chunk in chunks]
        x = torch.cat(maps) if chunked else maps[0]
        if extra is not None:
            x = x + extra
        features = []
        for stage in self.stages:
            x = stage(x)
            features.append(x)
        return features


def light_trunk(layout: str) -> Trunk:
    blocks = LAYOUTS[layout]()
    halvings = [index for index, block in enumerate(blocks) if block.stride == 2]
    starts = [halvings[2] + 1, halvings[3], halvings[4], len(blocks)]
    stages = [blocks[start:end] for start, end in itertools.pairwise(starts)]
    early_width, *widths = (blocks[end - 1].outputs for end in starts)
    return Trunk(blocks[: starts[0]], early_width, stages, widths)
