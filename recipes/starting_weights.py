"""Fill a trunk from a permissively licensed network: BlazePose full, or MobileNetV4-Conv-S."""

from pathlib import Path

import numpy as np
import tflite
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch.nn.utils.fusion import fuse_conv_bn_weights

from limbtrack.training.layers import Unit
from limbtrack.training.trunks import Trunk

Layer = tuple[torch.Tensor, torch.Tensor]  # filters and biases, with any batch norm folded in
_SKIP_CONNECTIONS = {15, 18, 41, 44, 67, 70, 132, 135}  # operators that feed BlazePose's decoder


def blazepose(path: Path) -> list[Layer]:
    model = tflite.Model.GetRootAs(path.read_bytes())
    graph = model.Subgraphs(0)
    constants, layers = {}, []
    for index in range(graph.OperatorsLength()):
        operator = graph.Operators(index)
        kind = tflite.opcode2name(model.OperatorCodes(operator.OpcodeIndex()).BuiltinCode())
        if kind == "DEQUANTIZE":
            tensor = graph.Tensors(operator.Inputs(0))
            values = model.Buffers(tensor.Buffer()).DataAsNumpy().view(np.float16)
            constants[operator.Outputs(0)] = torch.tensor(values.reshape(tensor.ShapeAsNumpy()))
        elif kind.endswith("CONV_2D") and index not in _SKIP_CONNECTIONS:
            order = (0, 3, 1, 2) if kind == "CONV_2D" else (3, 0, 1, 2)
            filters, biases = (constants[operator.Inputs(i)].float() for i in (1, 2))
            layers.append((filters.permute(order), biases))
    return [(layers[0][0] / 255, layers[0][1]), *layers[1:]]


def mobilenet() -> list[Layer]:
    state = load_file(
        hf_hub_download("timm/mobilenetv4_conv_small.e2400_r224_in1k", "model.safetensors")
    )
    parts = [("conv_stem", "bn1")]
    for block in (f"blocks.{stage}.{index}" for stage in range(4) for index in range(6)):
        parts.append((f"{block}.conv", f"{block}.bn1"))
        for unit in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            parts.append((f"{block}.{unit}.conv", f"{block}.{unit}.bn"))
    layers = []
    for conv, norm in parts:
        if f"{conv}.weight" in state:
            mean, variance, gain, bias = (
                state[f"{norm}.{name}"]
                for name in ("running_mean", "running_var", "weight", "bias")
            )
            layers.append(
                fuse_conv_bn_weights(
                    state[f"{conv}.weight"], None, mean, variance, 1e-5, gain, bias
                )
            )
    mean, deviation = torch.tensor([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]])
    filters = layers[0][0] / deviation[:, None, None]
    return [(filters, layers[0][1] - (filters * mean[:, None, None]).sum((1, 2, 3))), *layers[1:]]


@torch.no_grad()
def fill(trunk: Trunk, layers: list[Layer], images: torch.Tensor) -> None:
    """Make `trunk` compute what `layers` do, with unit filters and norms fitted to `images`."""

    def adopt(unit: Unit, inputs: tuple[torch.Tensor]) -> None:
        filters, biases = remaining.pop(0)
        length = filters.flatten(1).norm(dim=1).clamp(min=1e-8)
        unit.conv.weight.copy_(filters / length[:, None, None, None])
        variance, mean = torch.var_mean(unit.conv(inputs[0]), dim=(0, 2, 3))
        unit.norm.running_mean.copy_(mean)
        unit.norm.running_var.copy_(variance)
        unit.norm.weight.copy_((variance + unit.norm.eps).sqrt() * length)
        unit.norm.bias.copy_(mean * length + biases)

    remaining = list(layers)
    units = [unit for unit in trunk.modules() if isinstance(unit, Unit)]
    hooks = [unit.register_forward_pre_hook(adopt) for unit in units]
    trunk.eval()(images)
    for hook in hooks:
        hook.remove()
