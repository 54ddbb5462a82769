"""The native format: one row per body per frame, and everything else in the metadata."""

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import SOURCE_NAMES, Poses
from limbtrack.core.tracks import Tracks
from limbtrack.formats import header

MAX_ROWS = 200_000_000
_KEY = b"limbtrack"


def write_blocks(blocks: Iterable[Tracks], path: Path) -> None:
    tables = map(_table, blocks)
    first = next(tables)
    options = {"compression": "zstd", "use_dictionary": ["source"], "write_page_checksum": True}
    with path.open("wb") as file, parquet.ParquetWriter(file, first.schema, **options) as writer:
        for table in itertools.chain([first], tables):
            writer.write_table(table)


def _table(tracks: Tracks) -> pa.Table:
    columns = {
        "frame": _array(tracks.frames),
        "time": _array(tracks.times),
        "track_id": _array(tracks.track_ids),
        "source": pa.DictionaryArray.from_arrays(
            _array(tracks.sources.view(np.int8)), _words(SOURCE_NAMES)
        ),
        "confidence": _array(tracks.confidence),
        "box": _lists(tracks.boxes),
        "x": _lists(tracks.keypoints[..., 0]),
        "y": _lists(tracks.keypoints[..., 1]),
        "score": _lists(tracks.scores),
    }
    return pa.Table.from_arrays(
        list(columns.values()), list(columns), metadata={_KEY: header.encode(tracks)}
    )


def read(path: Path) -> Tracks:
    with path.open("rb") as source:
        file = parquet.ParquetFile(source, page_checksum_verification=True)
        if _KEY not in (metadata := file.schema_arrow.metadata or {}):
            raise LimbtrackError("this Parquet file has no Limbtrack metadata")
        if file.metadata.num_rows > MAX_ROWS:
            raise LimbtrackError(f"over the limit of {MAX_ROWS} poses")
        skeleton, video, provenance = header.decode(metadata[_KEY])
        table = file.read()

    def column(name: str, *shape: int) -> np.ndarray:
        values = table[name].combine_chunks()
        flat = values.flatten() if shape else values
        return flat.to_numpy(zero_copy_only=False).reshape(len(table), *shape)

    words = table["source"].dictionary_encode().unify_dictionaries().combine_chunks()
    codes = np.array([SOURCE_NAMES.index(word) for word in words.dictionary.to_pylist()], np.uint8)
    joints = len(skeleton)
    poses = Poses.of(
        skeleton, column("box", 4), np.stack([column("x", joints), column("y", joints)], axis=-1),
        column("score", joints), column("confidence"), column("track_id"),
        codes[words.indices.to_numpy()], column("frame"), column("time"),
    )  # fmt: skip
    return Tracks.collect(poses, video, provenance)


# Arrays are built from their buffers, because `pa.array` imports pandas wherever it is installed.
def _array(values: np.ndarray) -> pa.Array:
    buffer = pa.py_buffer(np.ascontiguousarray(values).ravel())
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, [None, buffer])


def _lists(values: np.ndarray) -> pa.Array:
    offsets = np.arange(len(values) + 1, dtype=np.int64) * values.shape[1]
    return pa.LargeListArray.from_arrays(_array(offsets), _array(values))


def _words(words: list[str]) -> pa.Array:
    offsets = np.cumsum([0, *map(len, words)], dtype=np.int32)
    letters = pa.py_buffer("".join(words).encode())
    return pa.StringArray.from_buffers(len(words), pa.py_buffer(offsets), letters)
