"""Training of the networks. The only package that imports torch."""

import time
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from limbtrack.core.errors import LimbtrackError, import_extra


def train(
    labels: str | PathLike[str],
    output: str | PathLike[str],
    *,
    minutes: float = 15,
    start_from: str | PathLike[str] | None = None,
    mirror: bool | None = None,
    parts: bool = False,
    trunk: str | None = None,
    regions: bool = False,
    device: str = "auto",
    say: Callable[[str], None] = print,
    progress: Callable[[float, float], None] = lambda done, total: None,
) -> dict[str, Any]:
    """Make the model folder `output` from labelled pictures, and return its validation figures.

    An interrupted run resumes when it is called again. `mirror` overrules the choice of whether
    mirrored pictures keep the labels true. `parts` also trains the network that the other methods
    read, with a `trunk` of choice, and `regions` gives it DeepCut's region detector.
    """
    deadline = time.monotonic() + 60 * minutes
    if not 0 < minutes < 1e7:
        raise LimbtrackError(f"the minutes must be a positive number, not {minutes}")
    import_extra("torch", "train")
    run = import_extra("limbtrack.training.run", "train").run
    wish = (trunk, regions) if parts or trunk or regions else None
    return run(
        Path(labels), Path(output), deadline, start_from, mirror, wish, device, say, progress
    )
