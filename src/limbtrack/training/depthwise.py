"""A depthwise convolution whose backward pass is quick on a CPU.

PyTorch's CPU weight gradient for these layers takes longer than the rest of a training step.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch.nn import functional


@numba.njit(fastmath=True, cache=True, nogil=True)
def _add_weight_gradient(
    inputs: np.ndarray, gradient: np.ndarray, stride: int, total: np.ndarray
) -> None:
    count, height, width, channels = inputs.shape
    kernel = len(total)
    for sample in range(count):
        for row in range(gradient.shape[1]):
            for tap_row in range(kernel):
                y = row * stride + tap_row - kernel // 2
                if y < 0 or y >= height:
                    continue
                for tap_column in range(kernel):
                    tap = total[tap_row, tap_column]
                    for column in range(gradient.shape[2]):
                        x = column * stride + tap_column - kernel // 2
                        if 0 <= x < width:
                            for c in range(channels):
                                tap[c] += gradient[sample, row, column, c] * inputs[sample, y, x, c]


def _channels_last_array(tensor: torch.Tensor) -> np.ndarray:
    return tensor.detach().permute(0, 2, 3, 1).float().contiguous().numpy()


class DepthwiseConvolution(torch.autograd.Function):
    """`apply(inputs, weight, stride)` with "same" padding and no bias."""

    @staticmethod
    def forward(ctx: Any, inputs: torch.Tensor, weight: torch.Tensor, stride: int) -> torch.Tensor:
        weight = weight.to(inputs.dtype)
        ctx.save_for_backward(inputs, weight)
        ctx.stride = stride
        return functional.conv2d(inputs, weight, None, stride, weight.shape[2] // 2, 1, len(weight))

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        inputs, weight = ctx.saved_tensors
        channels, _, kernel, _ = weight.shape
        spread = gradient = gradients[0].contiguous(memory_format=torch.channels_last)
        if ctx.stride > 1:
            spread = torch.zeros_like(inputs)
            spread[:, :, :: ctx.stride, :: ctx.stride] = gradient
        to_inputs = functional.conv2d(spread, weight.flip(2, 3), None, 1, kernel // 2, 1, channels)
        total = np.zeros((kernel, kernel, channels), np.float32)
        # A few samples at a time, so that their float32 copies stay in the cache.
        for some_inputs, some_gradient in zip(inputs.split(4), gradient.split(4), strict=True):
            arrays = _channels_last_array(some_inputs), _channels_last_array(some_gradient)
            _add_weight_gradient(*arrays, ctx.stride, total)
        return to_inputs, torch.from_numpy(total).permute(2, 0, 1)[:, None].contiguous(), None
