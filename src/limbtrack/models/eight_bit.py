"""Turns a network's channel-mixing convolutions into 8-bit ones, as it is compiled.

Our graphs keep their batch norms, which say how far each channel's values spread. So this needs no
sample pictures, and serves any model that Limbtrack has trained. Depthwise filters gain nothing
from 8 bits, and stay as they are.
"""

from typing import Any, NamedTuple

import numpy as np

_REACH = 14  # standard deviations: features have long tails
_LEVELS = 255
_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, which larger weights overflow


class _Spread(NamedTuple):
    """Each channel's values lie within `reach` of `centre`, and are then clipped."""

    centre: np.ndarray
    reach: np.ndarray
    floor: float = -np.inf
    ceiling: float = np.inf

    def clipped(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self.floor, self.ceiling)


_PIXELS = _Spread(np.array([_LEVELS / 2]), np.array([_LEVELS / 2]), floor=0)


def quantise(model: Any, opset: Any) -> None:
    """Change an OpenVINO model in place. Convolutions of inputs with unknown spread are left."""
    spreads: dict[str, _Spread | None] = {}
    for node in model.get_ordered_ops():
        inputs = [spreads.get(port.get_node().get_name()) for port in node.input_values()]
        if node.get_type_name() == "Convolution" and inputs[0]:
            _replace(node, inputs[0], opset)
        else:
            spreads[node.get_name()] = _spread(node, inputs)
    model.validate_nodes_and_infer_types()


def _constant(node: Any, port: int) -> np.ndarray | None:
    source = node.input_value(port).get_node()
    if source.get_type_name() in ("Convert", "ConvertLike"):
        return _constant(source, 0)
    return source.data.astype(np.float32) if source.get_type_name() == "Constant" else None


def _spread(node: Any, inputs: list[_Spread | None]) -> _Spread | None:
    match node.get_type_name(), inputs:
        case "BatchNormInference", _:
            gain, bias = _constant(node, 1), _constant(node, 2)
            return None if gain is None or bias is None else _Spread(bias, _REACH * np.abs(gain))
        case "Relu", [_Spread() as given]:
            return given._replace(floor=0)
        case "Maximum", [None, _Spread() as given] if (bound := _constant(node, 0)) is not None:
            return given._replace(floor=bound.min())
        case "Minimum", [None, _Spread() as given] if (bound := _constant(node, 0)) is not None:
            return given._replace(ceiling=bound.max())
        case "Add", [_Spread() as a, _Spread() as b]:
            return _Spread(a.clipped(a.centre) + b.clipped(b.centre), np.hypot(a.reach, b.reach))
        case "Parameter", _ if node.get_element_type().to_dtype() == np.uint8:
            return _PIXELS
        case "Interpolate" | "Transpose" | "Convert", [given, *_]:
            return given
    return None


def _replace(convolution: Any, spread: _Spread, opset: Any) -> None:
    filters, layout = _constant(convolution, 1), convolution.get_attributes()
    # Padding adds level 0, which must then mean zero.
    if filters is None or (filters.shape[2:] != (1, 1) and spread.floor != 0):
        return
    low = np.zeros_like(spread.centre) if spread.floor == 0 else spread.centre - spread.reach
    high = np.maximum(spread.clipped(spread.centre + spread.reach), low + 1e-3)
    low, high, usual = (
        values.reshape(1, -1, 1, 1).astype(np.float32)
        for values in (low, high, spread.clipped(spread.centre))
    )
    step = (high - low) / _LEVELS
    unit = np.abs(filters * step).max(axis=(1, 2, 3), keepdims=True) / _LARGEST_WEIGHT + 1e-20
    # Neighbouring pixels are alike, so each tap makes up for the rounding of those before it.
    taps = (filters * step / unit).reshape(*filters.shape[:2], -1)
    weights = np.diff(taps.cumsum(axis=-1).round(), prepend=np.float32(0)).reshape(filters.shape)
    # With this bias, rounding the weights makes no error where the input has its usual value.
    bias = (filters * usual - weights * unit * (usual - low) / step).sum(axis=(1, 2, 3))

    levels = opset.fake_quantize(
        convolution.input_value(0), low, high, np.float32(0), np.float32(_LEVELS), _LEVELS + 1
    )
    rounded = opset.multiply(opset.convert(weights.astype(np.int8), np.float32), unit)
    geometry = (layout[name] for name in ("strides", "pads_begin", "pads_end", "dilations"))
    result = opset.add(opset.convolution(levels, rounded, *geometry), bias.reshape(1, -1, 1, 1))
    convolution.output(0).replace(result.output(0))
