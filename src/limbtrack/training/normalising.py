"""Batch norm and the clamp after it as one step.

On a CPU these cost what their passes over memory cost, and PyTorch makes twice as many.
"""

from typing import Any

import numba
import numpy as np
import torch
from torch import nn

# Everything but the assumption that no number is infinite, since bounds can be.
_kernel: Any = numba.njit(fastmath={"reassoc", "contract", "nsz"}, cache=True, nogil=True)
_RUN = 128  # rows summed in float32 before the sum is moved to float64


@_kernel
def _moments(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    total, origin = np.zeros((2, x.shape[1])), x[len(x) // 2].copy()
    for start in range(0, len(x), _RUN):
        first, second = np.zeros_like(origin), np.zeros_like(origin)
        for row in range(start, min(start + _RUN, len(x))):
            for c in range(x.shape[1]):
                away = x[row, c] - origin[c]
                first[c] += away
                second[c] += away * away
        total[0] += first
        total[1] += second
    total /= len(x)
    return origin + total[0], np.maximum(total[1] - total[0] ** 2, 0)


@_kernel
def _forward(x: np.ndarray, line: np.ndarray, bounds: np.ndarray, y: np.ndarray) -> None:
    mean, gain, bias, low, high = line[0], line[1], line[2], bounds[0], bounds[1]
    for row in range(len(x)):
        for c in range(x.shape[1]):
            y[row, c] = min(max((x[row, c] - mean[c]) * gain[c] + bias[c], low), high)


@_kernel
def _backward(
    x: np.ndarray,
    line: np.ndarray,
    bounds: np.ndarray,
    precision: np.ndarray,
    gradient: np.ndarray,
    to_x: np.ndarray,
) -> np.ndarray:
    """Fills `to_x`, and returns the gradients of the norm's bias and weight."""
    mean, gain, bias, low, high = line[0], line[1], line[2], bounds[0], bounds[1]
    total, zero = np.zeros((2, x.shape[1])), np.float32(0)
    for start in range(0, len(x), _RUN):
        first, second = np.zeros_like(mean), np.zeros_like(mean)
        for row in range(start, min(start + _RUN, len(x))):
            for c in range(x.shape[1]):
                away, given = x[row, c] - mean[c], gradient[row, c]
                y = away * gain[c] + bias[c]
                passed = given if (y > low) & (y < high) else zero
                first[c] += passed
                second[c] += passed * away
        total[0] += first
        total[1] += second * precision
    level = (total[0] / len(x)).astype(np.float32)
    slope = (total[1] / len(x) * precision).astype(np.float32)
    for row in range(len(x)):
        for c in range(x.shape[1]):
            away, given = x[row, c] - mean[c], gradient[row, c]
            y = away * gain[c] + bias[c]
            passed = given if (y > low) & (y < high) else zero
            to_x[row, c] = (passed - level[c] - away * slope[c]) * gain[c]
    return total.astype(np.float32)


def _rows(maps: torch.Tensor) -> np.ndarray:
    """One pixel to a row. This is a view if the maps are channels-last."""
    return maps.detach().permute(0, 2, 3, 1).contiguous().flatten(0, 2).numpy()


class _ClampedNorm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor,
        norm: nn.BatchNorm2d,
        bounds: tuple[float, float],
    ) -> torch.Tensor:
        assert norm.running_mean is not None and norm.running_var is not None and norm.momentum
        rows = _rows(x)
        mean, variance = (torch.from_numpy(moment).float() for moment in _moments(rows))
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * (len(rows) / max(len(rows) - 1, 1)), norm.momentum)
        precision = (variance + norm.eps).rsqrt()
        line = torch.stack([mean, weight * precision, bias]).numpy()
        ctx.save_for_backward(x)
        ctx.settings = line, np.array(bounds, np.float32), precision.numpy()
        y = torch.empty_like(x, memory_format=torch.channels_last)
        _forward(rows, *ctx.settings[:2], _rows(y))
        return y

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (x,) = ctx.saved_tensors
        to_x = torch.empty_like(x, memory_format=torch.channels_last)
        totals = _backward(_rows(x), *ctx.settings, _rows(gradients[0]), _rows(to_x))
        to_bias, to_weight = torch.from_numpy(totals)
        return to_x, to_weight, to_bias, None, None


def clamped_norm(
    x: torch.Tensor, norm: nn.BatchNorm2d, bounds: tuple[float, float]
) -> torch.Tensor:
    """`norm(x).clamp(*bounds)` in training mode, for float32 maps on a CPU."""
    return _ClampedNorm.apply(x, norm.weight, norm.bias, norm, bounds)
