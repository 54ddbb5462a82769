"""The trunks of DeepCut and DeeperCut: VGG-16 and ResNet-18, dilated to stay at stride 8."""

from collections.abc import Iterator

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from limbtrack.core.errors import LimbtrackError
from limbtrack.training.layers import Layer, Unit
from limbtrack.training.trunks import Trunk

_IMAGENET = {
    "vgg": ("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"),
    "resnet": ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf"),
}
LAYOUTS = tuple(_IMAGENET)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> None:
        super().__init__()
        self.units = nn.Sequential(
            Unit(inputs, outputs, 3, stride, dilation=dilation),
            Unit(outputs, outputs, 3, 1, "none", dilation),
        )
        wider = inputs != outputs
        self.shortcut = Unit(inputs, outputs, 1, stride, "none") if wider else nn.Identity()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (self.units(x) + self.shortcut(x)).relu_()


def dilated_trunk(layout: str) -> Trunk:
    early: list[nn.Module] = []
    late: list[nn.Module]
    if layout == "vgg":
        for inputs, width, depth in ((3, 64, 2), (64, 128, 2), (128, 256, 3)):
            early += [Unit(width if i else inputs, width, 3) for i in range(depth)]
            early.append(nn.MaxPool2d(2))
        late = [Unit(512 if i else 256, 512, 3, dilation=1 + i // 3) for i in range(6)]
        return Trunk(early, 256, [late], [512])
    early = [Unit(3, 64, 7, 2), nn.MaxPool2d(3, 2, 1), _Residual(64, 64), _Residual(64, 64)]
    late = [
        _Residual(128, 128), _Residual(128, 256, 1, 2), _Residual(256, 256, 1, 2),
        _Residual(256, 512, 1, 4), _Residual(512, 512, 1, 4),
    ]  # fmt: skip
    return Trunk([*early, _Residual(64, 128, 2)], 128, [late], [512])


def imagenet_layers(layout: str) -> list[Layer]:
    """The filters to start from. They are downloaded once."""
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    repository, revision = _IMAGENET[layout]
    try:
        path = hf_hub_download(repository, "model.safetensors", revision=revision, token=False)
    except Exception as error:
        raise LimbtrackError(f"the {layout} trunk needs {repository} from Hugging Face") from error
    state = load_file(path)
    if layout == "vgg":
        names = [f"features.{i}" for i in range(30) if f"features.{i}.weight" in state]
        return for_bytes([(state[f"{name}.weight"], state[f"{name}.bias"]) for name in names])
    parts = [("conv1", "bn1")]
    for block in (f"layer{stage}.{index}" for stage in range(1, 5) for index in range(2)):
        names = ["conv1", "bn1", "conv2", "bn2", "downsample.0", "downsample.1"]
        parts += [
            (f"{block}.{a}", f"{block}.{b}") for a, b in zip(names[::2], names[1::2], strict=True)
        ]
    return for_bytes(list(folded(state, parts)))


def folded(state: dict[str, torch.Tensor], parts: list[tuple[str, str]]) -> Iterator[Layer]:
    """Those of the named convolutions that `state` has, each with its named batch norm."""
    for conv, norm in parts:
        if f"{conv}.weight" in state:
            mean, variance, gain, bias = (
                state[f"{norm}.{name}"]
                for name in ("running_mean", "running_var", "weight", "bias")
            )
            yield fuse_conv_bn_weights(
                state[f"{conv}.weight"], None, mean, variance, 1e-5, gain, bias
            )


def for_bytes(layers: list[Layer]) -> list[Layer]:
    """Fold ImageNet's input scaling into the first layer."""
    mean, deviation = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
    filters = layers[0][0] / deviation[:, None, None]
    return [(filters, layers[0][1] - (filters * mean[:, None, None]).sum((1, 2, 3))), *layers[1:]]
