"""A long table with one row per joint."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from limbtrack.core import human
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import NO_TRACK, SOURCE_NAMES
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import joints, text
from limbtrack.formats.checks import MAX_CELLS, identified

COLUMNS = ("frame", "time", "track_id", "keypoint", "x", "y", "score", "source")
_REQUIRED = ("frame", "track_id", "keypoint", "x", "y")
_BATCH = 2000
_MAX_PHOTOS = 2_000_000


def write_blocks(blocks: Iterable[Tracks], path: Path) -> None:
    """Photos get one more column, with the picture's name."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for index, tracks in enumerate(blocks):
            if index == 0:
                file.write(",".join(COLUMNS + ("image",) * bool(tracks.video.images)) + "\n")
            file.writelines(_rows(tracks))


def _rows(tracks: Tracks) -> Iterator[str]:
    """One pose's rows at a time."""
    tracks = identified(tracks) if (tracks.track_ids == NO_TRACK).any() else tracks
    images = [f",{_quoted(name)}" for name in tracks.video.images]
    names = [_quoted(name).replace("%", "%%") for name in tracks.skeleton.joints]
    template = "".join(f"\0{name},%.2f,%.2f,%.4g\1" for name in names)
    values = np.dstack([tracks.keypoints, tracks.scores]).reshape(len(tracks), 3 * len(names))
    keys = tracks.frames, tracks.times, tracks.track_ids, tracks.sources
    for pose, frame, time, track, source in zip(
        values, *(key.tolist() for key in keys), strict=True
    ):
        end = f",{SOURCE_NAMES[source]}{images[frame] if images else ''}\n"
        rows = template % tuple(pose.tolist())
        yield rows.replace("\0", f"{frame},{time:.6f},{track},").replace("\1", end)


def _quoted(name: str) -> str:
    cell = io.StringIO()
    csv.writer(cell).writerow([text.as_cell(name)])
    return cell.getvalue().removesuffix("\r\n")


def read(path: Path) -> Tracks:
    table, words = _read_table(path)
    frames, ids = table["frame"], table["track_id"]
    names: dict[str, str] = {}
    for word in words["keypoint"]:
        names.setdefault(word.lower(), word)
    skeleton = joints.skeleton_named(list(names.values()) or human.BODY.joints)
    joint = np.array([list(names).index(word.lower()) for word in words["keypoint"]], int)[
        table["keypoint"]
    ]

    order = np.lexsort((ids, frames))
    starts = np.diff(np.stack([frames[order], ids[order]]), prepend=-2).any(axis=0)
    first, pose = order[starts], np.empty_like(order)
    pose[order] = np.cumsum(starts) - 1
    if len(first) * len(skeleton) > MAX_CELLS:
        raise LimbtrackError(f"over the limit of {MAX_CELLS} joints")
    if np.bincount(pose * len(skeleton) + joint).max(initial=0) > 1:
        raise LimbtrackError("a joint is listed twice for one frame and track_id")
    triples = np.full((len(first), len(skeleton), 3), np.nan, np.float32)
    # Here it is NaN that marks a missing joint, and not a score of 0.
    triples[pose, joint] = np.column_stack(
        [table["x"], table["y"], np.maximum(table["score"], 1e-4)]
    )

    sources = [word.lower() or "detected" for word in words["source"]]
    if unknown := set(sources) - set(SOURCE_NAMES):
        raise LimbtrackError(f"source {min(unknown)!r} is none of {', '.join(SOURCE_NAMES)}")
    codes = np.array([SOURCE_NAMES.index(source) for source in sources], int)
    poses = joints.from_triples(
        skeleton, triples, track_ids=ids[first], frames=frames[first],
        times=table["time"][first], sources=codes[table["source"][first]],
    )  # fmt: skip
    images: tuple[str, ...] = ()
    if any(words["image"]):
        named = {frames[row]: words["image"][table["image"][row]] for row in first}
        images = tuple(named.get(frame, "") for frame in range(min(frames.max() + 1, _MAX_PHOTOS)))
    return Tracks.collect(poses, VideoInfo(fps=poses.frame_rate, images=images))


def _read_table(path: Path) -> tuple[dict[str, np.ndarray], dict[str, list[str]]]:
    """Every column as numbers. Those of words are indices into the lists that come second."""
    rows = text.read_rows(path)
    for title_row in itertools.islice(rows, 50):
        header = [cell.strip().lower().replace(" ", "_") for cell in title_row]
        if set(_REQUIRED) <= set(header):
            break
    else:
        raise LimbtrackError(f"no row names the columns {', '.join(_REQUIRED)}")
    parts: dict[str, list[np.ndarray]] = {name: [] for name in (*COLUMNS, "image")}
    if any(header.count(name) > 1 for name in parts):
        raise LimbtrackError("a column is named twice")
    width = 1 + max(place for place, name in enumerate(header) if name in parts)
    seen: dict[str, dict[str, int]] = {name: {} for name in ("keypoint", "source", "image")}
    body = (row for row in rows if row != title_row)
    # In batches, because a row of text takes thirty times the memory of its numbers.
    while (batch := list(itertools.islice(body, _BATCH))) or not parts["frame"]:
        if any(len(row) > len(header) and "".join(row[len(header) :]).strip() for row in batch):
            raise LimbtrackError("a row has more values than the header has names")
        columns = dict(zip(header, text.columns(batch, width), strict=False))
        for name, arrays in parts.items():
            cells = columns.get(name, ["" if name in seen else "nan"] * len(batch))
            if name in seen:
                arrays.append(
                    np.array([seen[name].setdefault(c, len(seen[name])) for c in cells], np.int32)
                )
            else:
                arrays.append(
                    (text.whole_numbers if name in ("frame", "track_id") else text.numbers)(
                        cells, name
                    )
                )
    words = {name: [text.from_cell(cell) for cell in cells] for name, cells in seen.items()}
    return {name: np.concatenate(arrays) for name, arrays in parts.items()}, words
