"""Plots of where bodies go and how their joints move."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError, import_extra
from limbtrack.core.files import replacing
from limbtrack.core.poses import groups
from limbtrack.core.tracks import Tracks
from limbtrack.render.draw import track_colour

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
_MAX_LEGEND = 20


def new_figure(width: float, height: float) -> Any:
    return import_extra("matplotlib.figure", "formats").Figure(
        (width, height), layout="constrained"
    )


def save_figure(figure: Any, path: Path) -> None:
    if path.suffix.lower() not in PLOT_SUFFIXES:
        raise LimbtrackError(f"{path}: a plot's name ends in {', '.join(PLOT_SUFFIXES)}")
    with replacing(path) as partial:
        figure.savefig(partial, format=path.suffix[1:].lower(), dpi=120)


def plot_tracks(tracks: Tracks, path: Path, joints: Sequence[str] = ()) -> None:
    """Each identity's path through the picture, or the x and y of some joints over time."""
    figure = new_figure(9, 2.6 * len(joints) or 5.5)
    timed = np.isfinite(tracks.times).all()
    axes = figure.subplots(len(joints) or 1, 2 if joints else 1, squeeze=False, sharex=True)
    for rows in groups(tracks.track_ids):
        body, track = tracks[rows], int(tracks.track_ids[rows[0]])
        style = {
            "color": 0.8 * np.array(track_colour(track)) / 255,
            "label": _plain(f" {tracks.video.names.get(track, track)}"),
        }
        # A line is broken wherever the track has no rows.
        breaks = np.flatnonzero(np.diff(body.frames) > 1) + 1
        if not joints:
            axes[0, 0].plot(*np.insert(geometry.centres(body.boxes), breaks, np.nan, 0).T, **style)
        for pair, name in zip(axes, joints, strict=False):
            when = np.insert(body.times if timed else body.frames.astype(float), breaks, np.nan)
            for axis, values in zip(
                pair, np.insert(body.joint(name), breaks, np.nan, 0).T, strict=True
            ):
                axis.plot(when, values, **style)
    for pair, name in zip(axes, joints, strict=False):
        for axis, letter in zip(pair, "xy", strict=True):
            axis.set(
                xlabel="seconds" if timed else "frame", ylabel=_plain(f"{name} {letter}, pixels")
            )
    if not joints:
        axes[0, 0].set(xlabel="x, pixels", ylabel="y, pixels", aspect="equal")
        axes[0, 0].update_datalim([(0, 0), (tracks.video.width or 0, tracks.video.height or 0)])
    for axis in axes[:, -1]:
        axis.invert_yaxis()
    if 0 < len(tracks.ids) <= _MAX_LEGEND:
        figure.legend(
            *axes[0, 0].get_legend_handles_labels(), loc="outside right upper", title="track"
        )
    save_figure(figure, path)


def _plain(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")
