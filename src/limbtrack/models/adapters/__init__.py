"""Other tools' ONNX exports, told apart by the shapes of their outputs."""

from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.models.adapters import crops, whole_picture
from limbtrack.models.runtime import Runtime
from limbtrack.models.stages import Finder, Reader


def adapt(path: Path, network: Runtime, finder: Finder) -> tuple[Finder, Reader]:
    """The stages that `network` gives. One that only reads crops goes behind `finder`."""
    signature = network.signature()
    unknown = LimbtrackError(f"{path}: not a YOLO-pose, RTMO, RTMPose or ViTPose export")
    if (
        len(signature.inputs) != 1
        or len(signature.inputs[0]) != 4
        or signature.inputs[0][1] not in (3, None)
    ):
        raise unknown
    height, width = signature.inputs[0][2:]
    fixed = (height, width) if height and width else None
    crop = fixed or crops.USUAL_SHAPE
    ranks = sorted(map(len, signature.outputs))
    if ranks == [3, 4]:
        adapter = whole_picture.rtmo(network, fixed)
        return adapter, adapter
    if ranks == [3] and (yolo := whole_picture.yolo(network, fixed, signature.metadata)):
        return yolo, yolo
    if ranks in ([3, 3], [4]):
        (outputs,) = network.run([(np.zeros((1, 3, *crop), np.float32),)])
        if len({output.shape[1] for output in outputs}) == 1:
            return finder, crops.CropReader(network, crop, outputs[0].shape[1])
    raise unknown
