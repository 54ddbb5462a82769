"""The convolution unit and the blocks that every network is made of."""

from typing import Literal

import torch
from torch import nn
from torch.nn import functional

from limbtrack.training.depthwise import DepthwiseConvolution
from limbtrack.training.normalising import clamped_norm

Activation = Literal["relu", "relu6", "none"]
Layer = tuple[torch.Tensor, torch.Tensor]  # filters and biases, with any batch norm folded in
_BOUNDS = {"relu": (0, torch.inf), "relu6": (0, 6), "none": (-torch.inf, torch.inf)}


class Unit(nn.Module):
    """Convolution, batch norm, activation. `outputs=None` makes it depthwise."""

    def __init__(
        self,
        inputs: int,
        outputs: int | None,
        kernel: int = 1,
        stride: int = 1,
        activation: Activation = "relu",
        dilation: int = 1,
    ) -> None:
        super().__init__()
        self.outputs = outputs or inputs
        self.stride = stride
        self.activation = activation
        self.frozen = False
        groups = 1 if outputs else inputs
        padding = kernel // 2 * dilation
        self.conv = nn.Conv2d(
            inputs, self.outputs, kernel, stride, padding, dilation, groups, False
        )
        self.norm = nn.BatchNorm2d(self.outputs, momentum=0.03)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        conv, norm = self.conv, self.norm
        if self.frozen:
            assert norm.running_mean is not None and norm.running_var is not None
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight, bias = (
                conv.weight * gain.view(-1, 1, 1, 1),
                norm.bias - norm.running_mean * gain,
            )
            x = functional.conv2d(
                x, weight, bias, conv.stride, conv.padding, conv.dilation, conv.groups
            )
        elif self.training and x.is_cpu:
            x = self._convolve_quickly(x)
            # Ours runs on one thread, so PyTorch's overtakes it when given many.
            if x.dtype == torch.float32 and torch.get_num_threads() <= 2:
                return clamped_norm(x, norm, _BOUNDS[self.activation])
            x = norm(x)
        else:
            x = norm(conv(x))
        if self.activation == "none":
            return x
        return functional.relu6(x, inplace=True) if self.activation == "relu6" else x.relu_()

    def _convolve_quickly(self, x: torch.Tensor) -> torch.Tensor:
        conv = self.conv
        if conv.groups > 1:
            return DepthwiseConvolution.apply(x, conv.weight, self.stride)
        if conv.kernel_size == conv.stride == (1, 1):
            mixed = functional.linear(x.permute(0, 2, 3, 1), conv.weight.flatten(1))
            return mixed.permute(0, 3, 1, 2)
        return conv(x)


class Block(nn.Module):
    """Units in a row, with a shortcut where the last is linear and the shapes allow one."""

    def __init__(self, *units: Unit) -> None:
        super().__init__()
        self.units = nn.Sequential(*units)
        self.outputs = units[-1].outputs
        self.stride = max(unit.stride for unit in units)
        same_shape = self.stride == 1 and self.outputs == units[0].conv.in_channels
        self.residual = same_shape and units[-1].activation == "none"

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.units(x) if self.residual else self.units(x)


def separable(inputs: int, outputs: int, kernel: int) -> Block:
    return Block(Unit(inputs, None, kernel, activation="none"), Unit(inputs, outputs))
