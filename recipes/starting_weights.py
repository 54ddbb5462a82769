"""The layers of a permissively licensed network: BlazePose full, or MobileNetV4-Conv-S."""

from pathlib import Path

import numpy as np
import tflite
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from limbtrack.training.classic_trunks import folded, for_bytes
from limbtrack.training.layers import Layer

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
    return for_bytes(list(folded(state, parts)))
