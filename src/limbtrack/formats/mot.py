"""MOTChallenge boxes. Frames, ids and coordinates count from 1."""

import configparser
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import NO_TRACK, Poses
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import text

_LINE = "%d,%d,%.2f,%.2f,%.2f,%.2f,%.4f,-1,-1,-1\n"
_NAMES = ("frame", "id", "left", "top", "width", "height", "score", "class")
_ALIASES = {
    "frame_id": "frame", "track_id": "id", "bb_left": "left", "bb_top": "top", "bb_width": "width",
    "bb_height": "height", "w": "width", "h": "height", "conf": "score", "confidence": "score",
}  # fmt: skip


def write_blocks(blocks: Iterable[Tracks], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        for block in blocks:
            tracks = block[np.isfinite(block.boxes).all(axis=1)]
            ids = np.where(tracks.track_ids == NO_TRACK, -1, tracks.track_ids + 1)
            boxes = geometry.to_xywh(tracks.boxes.astype(float) + 1)
            rows = np.column_stack([tracks.frames + 1, ids, boxes, tracks.confidence]).tolist()
            file.writelines(_LINE % tuple(row) for row in rows)


def read_table(path: Path) -> dict[str, np.ndarray]:
    """The file's own numbers by column. `score` and `class` are there if the file has them."""
    rows = list(text.read_rows(path))
    start = next((i for i, row in enumerate(rows) if sum(map(text.is_number, row)) > 3), len(rows))
    titles = [cell.strip(" <>").lower() for cell in rows[start - 1]] if start else []
    titles = [_ALIASES.get(title, title) for title in titles]
    if set(_NAMES[:6]) <= set(titles):
        places = {name: titles.index(name) for name in _NAMES if name in titles}
    elif start == len(rows) > 0 or {"x2", "right", "xmax", "cx"} & set(titles):
        raise LimbtrackError(f"not MOT rows, which are {','.join(_NAMES[:7])}")
    else:
        width = len(rows[start]) if rows else 7
        while rows and width > 6 and not rows[start][width - 1].strip():
            width -= 1
        # Only MOT16 and later truth, with nine columns, has a class in the eighth.
        places = dict(zip(_NAMES, range(8 if width == 9 else np.clip(width, 6, 7)), strict=False))
    cells = text.columns(rows[start:], max(places.values()) + 1)
    table = {
        name: (text.whole_numbers if name in ("frame", "id") else text.numbers)(cells[place], name)
        for name, place in places.items()
    }
    if not all(np.isfinite(column).all() for column in table.values()):
        raise LimbtrackError("a row has a value that is blank or not finite")
    if (table["frame"] < 1).any():
        raise LimbtrackError("MOT frames count from 1, but this file has an earlier one")
    if (table["width"] < 0).any() or (table["height"] < 0).any():
        raise LimbtrackError("a box has a negative width or height")
    return table


def as_poses(table: dict[str, np.ndarray], fps: float | None = None) -> Poses:
    boxes = geometry.from_xywh(np.column_stack([table[name] for name in _NAMES[2:6]])) - 1
    frames, ids = table["frame"] - 1, table["id"]
    return Poses.of(
        Skeleton(()), boxes, confidence=table.get("score", 1.0),
        track_ids=np.where(ids < 0, NO_TRACK, ids - (not (ids == 0).any())),
        frames=frames, times=frames / (fps or np.nan),
    )  # fmt: skip


def read(path: Path) -> Tracks:
    video = _sequence_info(path)
    return Tracks.collect(as_poses(read_table(path), video.fps), video)


def _sequence_info(path: Path) -> VideoInfo:
    """MOTChallenge keeps `seqinfo.ini` one folder above `det` and `gt`."""
    folder = path.absolute().parent
    file = (folder.parent if folder.name.lower() in ("det", "gt") else folder) / "seqinfo.ini"
    if not file.is_file():
        return VideoInfo()
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text.read_text(file))
        info = parser[parser.sections()[0]]
        return VideoInfo(
            info.get("name", ""), info.getint("imWidth"), info.getint("imHeight"),
            info.getfloat("frameRate") or None, info.getint("seqLength", 0),
        )  # fmt: skip
    except (configparser.Error, ValueError, IndexError) as error:
        raise LimbtrackError(f"{file.name} beside it cannot be read") from error
