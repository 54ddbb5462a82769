"""Video in, every person's skeleton out, under an identity that survives occlusion."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from limbtrack.api import link, pose, stream, track
    from limbtrack.core.errors import LimbtrackError
    from limbtrack.core.poses import Poses, Source
    from limbtrack.core.skeleton import Skeleton
    from limbtrack.core.tracks import Tracks
    from limbtrack.formats import load
    from limbtrack.models.model import Model
    from limbtrack.online import Tracker
    from limbtrack.render.overlay import write_overlay
    from limbtrack.training import train

__version__ = "0.1.0"
__all__ = [
    "LimbtrackError", "Model", "Poses", "Skeleton", "Source", "Tracker", "Tracks",
    "link", "load", "pose", "stream", "track", "train", "write_overlay",
]  # fmt: skip

# Imported on first use, so that `--help` and reading a file do not pay for video and networks.
_HOMES = {
    "LimbtrackError": "core.errors", "Model": "models.model", "Poses": "core.poses",
    "Skeleton": "core.skeleton", "Source": "core.poses", "Tracker": "online",
    "Tracks": "core.tracks", "link": "api", "load": "formats", "pose": "api", "stream": "api",
    "track": "api", "train": "training", "write_overlay": "render.overlay",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'limbtrack' has no attribute {name!r}")
    return getattr(import_module(f"limbtrack.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
