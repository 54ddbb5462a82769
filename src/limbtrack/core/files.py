"""Writing files so that a failure never leaves half of one."""

import os
import re
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from limbtrack.core.errors import LimbtrackError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary file that takes the place of `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, outputs that would destroy something."""
    protected = {_identity(path) for path in inputs}
    taken = set()
    for path in outputs:
        if path.is_dir():
            raise LimbtrackError(f"{path}: is a folder; give a file name")
        if path.exists() and not path.is_file():
            raise LimbtrackError(f"{path}: is not a regular file")
        if _identity(path) in protected:
            raise LimbtrackError(f"{path}: is also an input; choose another output")
        if _identity(path) in taken:
            raise LimbtrackError(f"{path}: two results would be written there")
        taken.add(_identity(path))
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise LimbtrackError(f"{path}: cannot write in {folder}")


def _identity(path: Path) -> object:
    return (path.stat().st_dev, path.stat().st_ino) if path.exists() else path.resolve()


def require_file(path: Path) -> None:
    if not path.exists():
        raise LimbtrackError(f"{path}: no such file")
    if path.is_dir():
        raise LimbtrackError(f"{path}: is a folder, not a file")


def files_in(folder: Path, suffixes: set[str], recursive: bool = False) -> list[Path]:
    """A folder's files of some kinds, with frame2 before frame10. Hidden files are left out."""
    found = folder.rglob("*") if recursive else folder.iterdir()
    chosen = [p for p in found if p.suffix.lower() in suffixes and p.name[0] != "." and p.is_file()]
    return sorted(chosen, key=_natural_order)


def short_names(paths: list[Path]) -> tuple[str, ...]:
    """Each path from the folder that they all share, so that equal file names stay apart."""
    whole = [os.path.abspath(path) for path in paths]  # noqa: PTH100 (links must keep their names)
    shared = os.path.commonpath([Path(path).parent for path in whole]) if paths else ""
    return tuple(Path(path).relative_to(shared).as_posix() for path in whole)


def _natural_order(path: Path) -> list[int | str]:
    pieces = re.split(r"([0-9]+)", path.as_posix().lower())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
