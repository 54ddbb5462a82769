"""Running an ONNX network: with OpenVINO on a CPU, and with ONNX Runtime on CUDA."""

import hashlib
import io
import itertools
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import numpy as np
import platformdirs

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import replacing, require_file
from limbtrack.core.threads import core_count
from limbtrack.models import eight_bit

Inputs = tuple[np.ndarray, ...]  # one sample's, each with a leading axis of length 1
Shape = tuple[int | None, ...]  # None where a length is free
_MAX_STREAMS = 4
_FEW_WAITS, _BUSY_SHARE = 40, 0.2  # a busy shape has queued this many, plus this share of all


class Signature(NamedTuple):
    inputs: list[Shape]
    outputs: list[Shape]
    metadata: dict[str, str]


class Runtime(Protocol):
    digest: str

    def signature(self) -> Signature: ...

    def run(self, samples: Iterable[Inputs]) -> list[list[np.ndarray]]:
        """Each sample's outputs, with a leading axis of length 1."""


def load_network(path: Path, device: str, own: bool = True) -> Runtime:
    """Only Limbtrack's `own` networks are known to lose nothing in 8 bits."""
    require_file(path)
    if device == "cpu":
        return OpenVinoRuntime(path, None if own else False)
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


_STARTING = threading.Lock()


@cache
def _core() -> Any:
    with _STARTING:
        core = import_openvino().Core()
        core.get_versions("CPU")
        # Code made for chains of small operations is no quicker here, and takes a third of the
        # time and memory of loading. The setting is unofficial, so a release may refuse it.
        with suppress(RuntimeError):
            core.set_property("CPU", {"SNIPPETS_MODE": "DISABLE"})
        return core


@dataclass
class _Compiled:
    """A network for one shape of input."""

    network: Any
    streams: int  # the samples that it can run at once
    idle: list[tuple[Any, list[np.ndarray]]] = field(default_factory=list)  # requests and inputs
    requests: int = 0
    waits: int = 0  # the samples that found another before them


class OpenVinoRuntime:
    """Compiles the network once for each shape, and runs samples side by side.

    Each stream holds a copy of the network, so only a shape that often queues gets more than one.
    """

    def __init__(self, path: Path, eight_bits: bool | None = None) -> None:
        """`eight_bits=None` uses them where they are quickest."""
        self._path, self._graph, self._eight_bits = path, path.read_bytes(), eight_bits
        self.digest = hashlib.sha256(self._graph).hexdigest()
        self._compiled: dict[tuple[int, ...], _Compiled] = {}
        self._lock, self._samples = threading.Lock(), 0
        self._most_streams = min(core_count(), _MAX_STREAMS)

    def signature(self) -> Signature:
        return self._signature

    @cached_property
    def _signature(self) -> Signature:
        model = self._read()
        inputs, outputs = (
            [
                tuple(d.get_length() if d.is_static else None for d in port.partial_shape)
                for port in ports
            ]
            for ports in (model.inputs, model.outputs)
        )
        keys = [
            key
            for key in ("imgsz", "kpt_shape", "end2end")
            if model.has_rt_info(["framework", key])
        ]
        return Signature(
            inputs, outputs, {k: model.get_rt_info(["framework", k]).astype(str) for k in keys}
        )

    def run(self, samples: Iterable[Inputs]) -> list[list[np.ndarray]]:
        started = []
        # Each sample starts as soon as it is cut, while the caller cuts the next.
        for sample in samples:
            request, views, idle = self._request_for(sample)
            for view, array in zip(views, sample, strict=True):
                view[...] = array
            request.start_async()
            started.append((request, views, idle))
        results = []
        for request, views, idle in started:
            request.wait()
            results.append([out.data[:1].astype(np.float32) for out in request.output_tensors])
            idle.append((request, views))
        return results

    def _request_for(self, sample: Inputs) -> tuple[Any, list[np.ndarray], list[Any]]:
        """A free request, its input buffers, and the list to put both back in."""
        shapes, most = [array.shape for array in sample], self._most_streams
        with self._lock:
            self._samples += 1
            known = self._compiled.get(shapes[0])
            often = _FEW_WAITS + _BUSY_SHARE * self._samples
            if not known or (known.streams < most and known.waits > often):
                streams = most if known else 1
                known = _Compiled(self._compile(shapes, streams), streams)
                self._compiled[shapes[0]] = known
            known.waits += len(known.idle) < known.requests
            if not known.idle:
                request = known.network.create_infer_request()
                known.idle.append((request, [tensor.data for tensor in request.input_tensors]))
                known.requests += 1
            return *known.idle.pop(), known.idle

    def _read(self) -> Any:
        try:
            return _core().read_model(self._graph)
        except RuntimeError as error:
            raise LimbtrackError(
                f"{self._path}: not an ONNX network that Limbtrack can read"
            ) from error

    def _compile(self, shapes: list[tuple[int, ...]], streams: int) -> Any:
        core, cores = _core(), core_count()
        settings = {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": cores if streams > 1 else -(-cores // 2),
            "ENABLE_CPU_PINNING": False,
        }
        processor = _, architecture, abilities = [
            core.get_property("CPU", name)
            for name in ("FULL_DEVICE_NAME", "DEVICE_ARCHITECTURE", "OPTIMIZATION_CAPABILITIES")
        ]
        # Where there is bfloat16, which OpenVINO picks by itself, 8 bits gain nothing.
        quickest = architecture == "intel64" and "BF16" not in abilities
        eight_bits = quickest if self._eight_bits is None else self._eight_bits
        openvino = import_openvino()
        makers = openvino.get_version(), eight_bits and Path(eight_bit.__file__).read_bytes()
        setup = repr((self.digest, shapes, cores, processor, makers))
        saved = (
            platformdirs.user_cache_path("limbtrack")
            / "compiled"
            / hashlib.sha256(setup.encode()).hexdigest()
        )
        # The cache only saves time, so one that is missing, stale or read-only is no error.
        with suppress(OSError, RuntimeError):
            return core.import_model(io.BytesIO(saved.read_bytes()), "CPU", settings)
        model = self._read()
        try:
            # A fixed batch stays, and the sample is repeated through it.
            batches = [port.partial_shape[0].get_min_length() or 1 for port in model.inputs]
            model.reshape({i: [batches[i], *shape[1:]] for i, shape in enumerate(shapes)})
            if eight_bits:
                eight_bit.quantise(model, openvino.opset13)
            network = core.compile_model(model, "CPU", settings)
        except (RuntimeError, IndexError) as error:
            raise LimbtrackError(f"{self._path}: cannot be run on inputs of {shapes[0]}") from error
        with suppress(OSError, RuntimeError), replacing(saved) as partial:
            partial.write_bytes(network.export_model().getvalue())
        return network


class OnnxRuntime:
    """Runs samples of one shape as a batch, where the network allows it."""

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
        graph = path.read_bytes()
        self.digest = hashlib.sha256(graph).hexdigest()
        self._session = onnxruntime.InferenceSession(graph, providers=[provider])
        if self._session.get_providers()[0] != provider:
            raise missing
        self._session.disable_fallback()

    def signature(self) -> Signature:
        inputs, outputs = (
            [tuple(n if isinstance(n, int) else None for n in port.shape) for port in ports]
            for ports in (self._session.get_inputs(), self._session.get_outputs())
        )
        return Signature(inputs, outputs, self._session.get_modelmeta().custom_metadata_map)

    def run(self, samples: Iterable[Inputs]) -> list[list[np.ndarray]]:
        ports, results = self._session.get_inputs(), []
        fixed = ports[0].shape[0] if isinstance(ports[0].shape[0], int) else None
        for _, group in itertools.groupby(samples, lambda sample: sample[0].shape):
            while batch := list(itertools.islice(group, fixed)):
                columns = zip(*batch, *batch[:1] * ((fixed or 0) - len(batch)), strict=True)
                outputs = self._session.run(
                    None, {p.name: np.concatenate(c) for p, c in zip(ports, columns, strict=True)}
                )
                results += [
                    [output[row : row + 1] for output in outputs] for row in range(len(batch))
                ]
        return results
