"""Pictures with true joints, as training reads them."""

from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

import numpy as np

from limbtrack.core.skeleton import Skeleton


class Visibility(IntEnum):
    UNKNOWN = -1  # nobody looked for this joint
    ABSENT = 0  # looked for and not placed
    HIDDEN = 1  # placed, though something covers it
    VISIBLE = 2


@dataclass
class LabelledImage:
    """One picture and its N bodies. Joints that are not placed are NaN."""

    name: str
    picture: Path | bytes  # a file, or its contents
    keypoints: np.ndarray  # (N, J, 2)
    visibility: np.ndarray  # (N, J)
    boxes: np.ndarray  # (N, 4), around what shows
    whole: np.ndarray  # (N,): the box is known to hold the whole body
    ignored: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), np.float32))
    exhaustive: bool = True  # everybody in the picture has a box
    weight: float = 1.0  # how often to draw it, relative to the others
    moment: tuple[str, int] | None = None  # its video and frame, where its bodies are tracked
    identities: np.ndarray | None = None  # (N,) track numbers that hold within that video


@dataclass
class Labels:
    skeleton: Skeleton
    images: list[LabelledImage]
    one_subject: bool = False  # the format itself says that a frame never shows more
