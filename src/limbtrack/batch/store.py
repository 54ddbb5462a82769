"""Finished chunks on disk, for a run to resume from."""

import shutil
from collections.abc import Iterator, MutableMapping
from pathlib import Path

from limbtrack.core.files import replacing


class FolderStore(MutableMapping[int, bytes]):
    """`key` stands for the video, model and settings. Chunks made under another are discarded."""

    def __init__(self, folder: Path, key: str) -> None:
        self._root, self._folder = folder, folder / key
        for stale in folder.glob("*"):
            if stale != self._folder:
                shutil.rmtree(stale, ignore_errors=True)

    def __getitem__(self, number: int) -> bytes:
        try:
            return self._path(number).read_bytes()
        except FileNotFoundError:
            raise KeyError(number) from None

    def __contains__(self, number: object) -> bool:
        return self._path(number).exists()

    def __setitem__(self, number: int, chunk: bytes) -> None:
        with replacing(self._path(number)) as partial:
            partial.write_bytes(chunk)

    def __delitem__(self, number: int) -> None:
        self._path(number).unlink()

    def __iter__(self) -> Iterator[int]:
        return (int(path.stem) for path in self._folder.glob("*.chunk"))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def clear(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)

    def _path(self, number: object) -> Path:
        return self._folder / f"{number}.chunk"
