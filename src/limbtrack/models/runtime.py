"""Running an ONNX network: with OpenVINO on a CPU, and with ONNX Runtime on CUDA."""

import hashlib
import io
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol

import numpy as np
import platformdirs

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import replacing, require_file
from limbtrack.core.threads import core_count

Inputs = tuple[np.ndarray, ...]  # one sample's, each with a leading axis of length 1


class Runtime(Protocol):
    def run(self, samples: Iterable[Inputs]) -> np.ndarray:
        """The stacked outputs for one or more samples of the same shape."""


def load_network(path: Path, device: str) -> Runtime:
    require_file(path)
    if device == "cpu":
        return OpenVinoRuntime(path)
    if device == "cuda":
        return OnnxRuntime(path, "CUDAExecutionProvider")
    raise LimbtrackError(f"no device is called {device!r}; there are cpu and cuda")


def import_openvino() -> ModuleType:
    """OpenVINO without its model converter, which reports every import to its makers."""
    converter = "openvino.tools.ovc"
    blocked = sys.modules.setdefault(converter, None) is None  # type: ignore[arg-type]
    try:
        import openvino
    finally:
        if blocked:
            sys.modules.pop(converter, None)
    return openvino


@cache
def _core() -> Any:
    return import_openvino().Core()


class OpenVinoRuntime:
    """Compiles the network once for each shape, and runs samples side by side, one to a core."""

    def __init__(self, path: Path) -> None:
        self._path, self._graph = path, path.read_bytes()
        self._compiled: dict[tuple[int, ...], tuple[Any, list[Any]]] = {}
        self._lock = threading.Lock()

    def run(self, samples: Iterable[Inputs]) -> np.ndarray:
        with self._lock:
            started = []
            # Each sample starts as soon as it is cut, while the caller cuts the next.
            for index, sample in enumerate(samples):
                if sample[0].shape not in self._compiled:
                    self._compiled[sample[0].shape] = self._compile([a.shape for a in sample]), []
                network, requests = self._compiled[sample[0].shape]
                if index == len(requests):
                    request = network.create_infer_request()
                    views = [tensor.data for tensor in request.input_tensors]
                    requests.append((request, views, request.get_output_tensor().data))
                request, views, output = requests[index]
                for view, array in zip(views, sample, strict=True):
                    view[...] = array
                request.start_async()
                started.append((request, output))
            for request, _ in started:
                request.wait()
            return np.concatenate([output for _, output in started])

    def _compile(self, shapes: list[tuple[int, ...]]) -> Any:
        core, cores = _core(), core_count()
        streams = min(cores, 4)
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
        }
        processor = [
            core.get_property("CPU", name)
            for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        setup = repr((shapes, settings, processor, import_openvino().get_version()))
        key = hashlib.sha256(self._graph + setup.encode()).hexdigest()[:32]
        saved = platformdirs.user_cache_path("limbtrack") / f"{key}.blob"
        # The cache only saves time, so one that is missing, stale or read-only is no error.
        with suppress(OSError, RuntimeError):
            return core.import_model(io.BytesIO(saved.read_bytes()), "CPU", settings)
        try:
            model = core.read_model(self._graph)
            model.reshape({index: list(shape) for index, shape in enumerate(shapes)})
            network = core.compile_model(model, "CPU", settings)
        except RuntimeError as error:
            raise LimbtrackError(f"{self._path}: not a network that Limbtrack can run") from error
        with suppress(OSError), replacing(saved) as partial:
            partial.write_bytes(network.export_model().getvalue())
        return network


class OnnxRuntime:
    """Runs all samples as one batch."""

    def __init__(self, path: Path, provider: str) -> None:
        missing = LimbtrackError(
            f"{provider} is not available; CUDA needs onnxruntime-gpu and a GPU"
        )
        try:
            import onnxruntime
        except ImportError:
            raise missing from None
        onnxruntime.disable_telemetry_events()
        if provider not in onnxruntime.get_available_providers():
            raise missing
        self._session = onnxruntime.InferenceSession(path.read_bytes(), providers=[provider])
        if self._session.get_providers()[0] != provider:
            raise missing
        self._session.disable_fallback()

    def run(self, samples: Iterable[Inputs]) -> np.ndarray:
        names = [entry.name for entry in self._session.get_inputs()]
        batches = [np.concatenate(column) for column in zip(*samples, strict=True)]
        return self._session.run(None, dict(zip(names, batches, strict=True)))[0]
