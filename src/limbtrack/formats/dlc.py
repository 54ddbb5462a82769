"""DeepLabCut's CSV: a row for each frame, under header rows that name each column's joint."""

import csv
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import joints, text
from limbtrack.formats.checks import check_dense, identified

_AXES = ("x", "y", "likelihood")


def write(tracks: Tracks, path: Path) -> None:
    tracks = identified(tracks)
    ids, names = tracks.ids if len(tracks) else np.zeros(1, int), tracks.skeleton.joints
    check_dense(tracks.frame_count, len(ids), len(names), 3)
    columns = [
        (f"id{track}", text.as_cell(name), axis)
        for track in ids
        for name in names
        for axis in _AXES
    ]
    starts = np.searchsorted(tracks.frames, np.arange(tracks.frame_count + 1))
    slots, values = np.searchsorted(ids, tracks.track_ids), joints.triples(tracks)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["scorer", *["limbtrack"] * len(columns)])
        for level, cells in zip(
            ("individuals", "bodyparts", "coords"), zip(*columns, strict=True), strict=True
        ):
            writer.writerow([level, *cells])
        for frame in range(tracks.frame_count):
            bodies = [",".join(["nan"] * 3 * len(names))] * len(ids)
            for row in range(starts[frame], starts[frame + 1]):
                bodies[slots[row]] = ",".join(map(str, values[row].ravel().tolist()))
            file.write(f"{frame},{','.join(bodies)}\n")


class Table(NamedTuple):
    keys: list[tuple[str, ...]]  # each row's frame number, or its picture's path in 1 or 3 parts
    individuals: list[str]
    skeleton: Skeleton
    values: np.ndarray  # (rows, individuals, joints, 3)


def read_table(path: Path) -> Table:
    rows = list(text.read_rows(path))
    levels = {row[0].strip().lower(): index for index, row in enumerate(rows[:50])}
    if not {"bodyparts", "coords"} <= set(levels):
        raise LimbtrackError("not a DeepLabCut table: it has no bodyparts and coords rows")
    axes = [cell.strip().lower() for cell in rows[levels["coords"]]]
    used = [place for place, axis in enumerate(axes) if axis in _AXES]

    def level(name: str) -> list[str]:
        # A spreadsheet that merges equal headers leaves the later cells blank.
        cells, last = [], ""
        for place in used:
            last = text.from_cell((rows[levels[name]][place : place + 1] or [""])[0]) or last
            cells.append(last)
        return cells

    owners = level("individuals") if "individuals" in levels else ["animal"] * len(used)
    # "single" holds landmarks of the scene, which belong to no body.
    entries = [e for e in zip(used, owners, level("bodyparts"), strict=True) if e[1] != "single"]
    individuals = list(dict.fromkeys(owner for _, owner, _ in entries))
    names = list(dict.fromkeys(name for _, _, name in entries))
    if len({(owner, name, axes[place]) for place, owner, name in entries}) < len(entries):
        raise LimbtrackError("a joint has two columns for one coordinate")
    body = rows[levels["coords"] + 1 :]
    if any("".join(row[len(axes) :]).strip() for row in body):
        raise LimbtrackError("a row has more values than the header has joints")
    skeleton, cells = joints.skeleton_named(names), text.columns(body, used[-1] + 1)
    check_dense(len(body), len(individuals), len(names), 3)
    values = np.full((len(body), len(individuals), len(names), 3), np.nan)
    for place, owner, name in entries:
        slot = individuals.index(owner), names.index(name), _AXES.index(axes[place])
        values[:, *slot] = text.numbers(cells[place], f"{name} {axes[place]}")
    return Table([tuple(row[: used[0]]) for row in body], individuals, skeleton, values)


def read(path: Path) -> Tracks:
    keys, individuals, skeleton, values = read_table(path)
    numbered = all(text.is_number(key[-1]) for key in keys)
    frames = (
        text.whole_numbers([key[-1] for key in keys], "frame") if numbered else np.arange(len(keys))
    )
    ours = [re.fullmatch(r"id([0-9]{1,15})", name) for name in individuals]
    ids = np.array([int(m[1]) for m in ours if m] if all(ours) else range(len(ours)), np.int64)
    rows, slots = np.nonzero(np.isfinite(values[..., 0]).any(axis=-1))
    poses = joints.from_triples(
        skeleton, values[rows, slots], frames=frames[rows], track_ids=ids[slots]
    )
    video = VideoInfo(
        frame_count=int(frames.max(initial=-1)) + 1,
        images=() if numbered else tuple("/".join(key) for key in keys),
        names={} if all(ours) else dict(enumerate(individuals)),
    )
    return Tracks.collect(poses, video)
