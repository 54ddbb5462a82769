"""Trace a new architecture to an ONNX graph, which later exports reuse with their own weights."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from limbtrack.models import person_codec
from limbtrack.training.layers import Unit
from limbtrack.training.networks import PersonNetwork
from limbtrack.training.weights import HALF_SUFFIX


def export_graph(network: torch.nn.Module, path: Path) -> None:
    """Write `network`, which is left on the CPU in evaluation mode, for any batch and size."""
    network.cpu().eval()
    for unit in network.modules():
        if isinstance(unit, Unit):
            unit.frozen = False
    batch, rows, columns = (torch.export.Dim(name) for name in ("batch", "rows", "columns"))
    inputs = {"images": torch.zeros(2, 128, 96, 3, dtype=torch.uint8)}
    shapes = {"images": {0: batch, 1: 32 * rows, 2: 32 * columns}}
    if isinstance(network, PersonNetwork):
        inputs["hints"] = torch.zeros(2, person_codec.HINT_CHANNELS, 16, 12)
        shapes["hints"] = {0: batch, 2: 4 * rows, 3: 4 * columns}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, kwargs=inputs, dynamic_shapes=shapes, output_names=["output"],
            optimize=False, verbose=False,
        )  # fmt: skip
    assert program is not None
    model = program.model_proto
    _strip_debug_notes(model.graph)
    _store_filters_as_half(model.graph)
    onnx.save(model, path)


def _strip_debug_notes(graph: onnx.GraphProto) -> None:
    """The exporter records stack traces, and with them the trainer's file paths."""
    del graph.value_info[:]
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del item.metadata_props[:]


def _store_filters_as_half(graph: onnx.GraphProto) -> None:
    """Halves the file. Runtimes fold the casts away when they load it."""
    for tensor in graph.initializer:
        if len(tensor.dims) == 4:
            name, values = tensor.name, numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(values, name + HALF_SUFFIX))
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
