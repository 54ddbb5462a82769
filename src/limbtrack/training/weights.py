"""Weights out of a model's ONNX file and into a new one.

The graphs keep batch norm unfolded and torch's parameter names, so a model is its own checkpoint,
and exporting is only putting new numbers into an old graph.
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.skeleton import Skeleton
from limbtrack.models import person_codec

HALF_SUFFIX = ".half"  # marks filters that are stored as float16


def load(network: torch.nn.Module, path: Path, head_rows: np.ndarray | None = None) -> None:
    """Fill `network` from an ONNX file. `head_rows` picks each output channel's old one, or -1."""
    stored = {
        tensor.name.removesuffix(HALF_SUFFIX): torch.tensor(numpy_helper.to_array(tensor)).float()
        for tensor in _read(path).graph.initializer
        if tensor.data_location == onnx.TensorProto.DEFAULT
    }
    for name, tensor in network.state_dict().items():
        if head_rows is not None and name.startswith("head."):
            tensor[head_rows >= 0] = stored[name][head_rows[head_rows >= 0]]
        elif name in stored and stored[name].shape == tensor.shape:
            tensor.copy_(stored[name])
        elif tensor.is_floating_point():
            raise LimbtrackError(f"{path}: has no weights that fit {name}")


def shared_head_rows(old: Skeleton, new: Skeleton) -> np.ndarray:
    """Joints of the same name keep their maps, and the pooled values are kept too."""
    joints = np.array([old.index(name) if name in old.joints else -1 for name in new.joints])
    maps = [np.where(joints < 0, -1, joints + block * len(old)) for block in range(4)]
    return np.concatenate([*maps, np.arange(4 * len(old), person_codec.channel_count(len(old)))])


def export(network: torch.nn.Module, template: Path, path: Path) -> None:
    """Write the graph of `template` with the weights of `network`."""
    model, state = _read(template), network.state_dict()
    for tensor in model.graph.initializer:
        if (name := tensor.name.removesuffix(HALF_SUFFIX)) in state:
            values = (
                state[name]
                .cpu()
                .numpy()
                .astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type))
            )
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
    if "head.bias" in state:
        model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = len(state["head.bias"])
    path.write_bytes(model.SerializeToString())


def _read(path: Path) -> onnx.ModelProto:
    return onnx.load_model_from_string(path.read_bytes())
