"""Labelled pictures for training, as other tools lay them out."""

from collections.abc import Callable
from pathlib import Path

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import require_file
from limbtrack.core.labels import Labels
from limbtrack.formats.checks import parsing
from limbtrack.formats.labels import coco, dlc, slp, yolo

_READERS: dict[str, Callable[[Path], Labels]] = {
    ".json": coco.read,
    ".yaml": yolo.read,
    ".yml": yolo.read,
    ".csv": dlc.read,
    ".slp": slp.read,
}


def read_labels(path: Path) -> Labels:
    """Read a label file, a DeepLabCut project, or a folder that holds one label file."""
    if not path.is_dir():
        require_file(path)
    with parsing(path):
        if tables := dlc.tables_in(path):
            return dlc.read(*tables)
        if path.is_dir():
            files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in _READERS]
            if len(files) != 1:
                raise LimbtrackError(f"the folder holds {len(files)} label files; name one")
            return read_labels(files[0])
        if path.suffix.lower() not in _READERS:
            raise LimbtrackError(f"label files end in {', '.join(_READERS)}")
        return _READERS[path.suffix.lower()](path)
