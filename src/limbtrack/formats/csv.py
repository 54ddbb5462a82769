"""A long table with one row per joint."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from limbtrack.core import human
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.poses import NO_TRACK, Source
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import joints, text
from limbtrack.formats.checks import MAX_CELLS, identified

COLUMNS = ("frame", "time", "track_id", "keypoint", "x", "y", "score", "source")
_REQUIRED = ("frame", "track_id", "keypoint", "x", "y")
_SOURCES = [source.name.lower() for source in Source]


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
        end = f",{_SOURCES[source]}{images[frame] if images else ''}\n"
        rows = template % tuple(pose.tolist())
        yield rows.replace("\0", f"{frame},{time:.6f},{track},").replace("\1", end)


def _quoted(name: str) -> str:
    cell = io.StringIO()
    csv.writer(cell).writerow([text.as_cell(name)])
    return cell.getvalue().removesuffix("\r\n")


def read(path: Path) -> Tracks:
    table = _table(path)
    frames, ids = (text.whole_numbers(table[name], name) for name in ("frame", "track_id"))
    spellings = {cell: text.from_cell(cell) for cell in dict.fromkeys(table["keypoint"])}
    names: dict[str, str] = {}
    for name in spellings.values():
        names.setdefault(name.lower(), name)
    skeleton = joints.skeleton_named(list(names.values()) or human.BODY.joints)
    slots = {cell: list(names).index(name.lower()) for cell, name in spellings.items()}
    joint = np.array([slots[cell] for cell in table["keypoint"]], np.intp)
    order = np.lexsort((ids, frames))
    starts = np.diff(frames[order], prepend=-1).astype(bool) | np.diff(
        ids[order], prepend=-1
    ).astype(bool)
    first, pose = order[starts], np.empty_like(order)
    pose[order] = np.cumsum(starts) - 1
    if len(first) * len(skeleton) > MAX_CELLS:
        raise LimbtrackError(f"over the limit of {MAX_CELLS} joints")
    if np.bincount(pose * len(skeleton) + joint).max(initial=0) > 1:
        raise LimbtrackError("a joint is listed twice for one frame and track_id")

    def optional(name: str, default: str) -> list[str]:
        return [table[name][row] for row in first] if name in table else [default] * len(first)

    triples = np.full((len(first), len(skeleton), 3), np.nan)
    for axis, name in enumerate(("x", "y", "score")):
        if name in table:
            triples[pose, joint, axis] = text.numbers(table[name], name)
    triples[..., 2] = np.maximum(triples[..., 2], 1e-4)  # here it is NaN that marks a missing joint
    sources = [cell.strip().lower() or "detected" for cell in optional("source", "")]
    if unknown := set(sources) - set(_SOURCES):
        raise LimbtrackError(f"source {min(unknown)!r} is none of {', '.join(_SOURCES)}")
    poses = joints.from_triples(
        skeleton, triples, track_ids=ids[first], frames=frames[first],
        times=text.numbers(optional("time", ""), "time"),
        sources=[_SOURCES.index(s) for s in sources],
    )  # fmt: skip
    named = dict(zip(frames[first].tolist(), optional("image", ""), strict=True))
    count = min(max(named, default=-1) + 1, MAX_CELLS // 100) if "image" in table else 0
    images = tuple(text.from_cell(named.get(frame, "")) for frame in range(count))
    return Tracks.collect(poses, VideoInfo(fps=poses.frame_rate, images=images))


def _table(path: Path) -> dict[str, tuple[str, ...]]:
    rows = text.read_rows(path)
    for start, row in enumerate(rows[:50]):
        header = [cell.strip().lower().replace(" ", "_") for cell in row]
        if set(_REQUIRED) <= set(header):
            known = [name for name in header if name in (*COLUMNS, "image")]
            if len(set(known)) < len(known):
                raise LimbtrackError("a column is named twice")
            width = 1 + max(header.index(name) for name in known)
            body = [other for other in rows[start + 1 :] if other != row]
            if any(len(other) > len(row) and "".join(other[len(row) :]).strip() for other in body):
                raise LimbtrackError("a row has more values than the header has names")
            return dict(zip(header, text.columns(body, width), strict=False))
    raise LimbtrackError(f"no row names the columns {', '.join(_REQUIRED)}")
