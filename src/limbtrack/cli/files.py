"""The commands that work on saved tracks."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import limbtrack
from limbtrack.cli import shared
from limbtrack.cli.shared import progress_bar
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs

TrackFile = Annotated[Path, Argument(help="A track file in any format that is read.")]
Footage = Annotated[
    Path | None, Option(help="The footage. By default it is looked for beside the tracks.")
]
_MAX_LISTED = 50


def convert(
    tracks: TrackFile,
    output: shared.Output,
    format: shared.Format = None,
    fps: shared.Fps = None,
    ids: shared.Ids = None,
    largest: shared.Largest = None,
    longest: shared.Longest = None,
    start: shared.Start = None,
    end: shared.End = None,
    height: Annotated[
        float | None, Option(help="The one person's height in metres, for TRC.")
    ] = None,
    pixels_per_metre: Annotated[float | None, Option(help="A known scale, for TRC.")] = None,
) -> None:
    """Write tracks in another format, or a selection of them."""
    from limbtrack import analysis, formats
    from limbtrack.formats.checks import parsing

    loaded = limbtrack.load(tracks, fps=fps)
    format = formats.output_format(output, format, photos=bool(loaded.video.images))
    formats.check_output(output, format, [tracks])
    with parsing(tracks, problems=()):
        chosen = analysis.select(
            loaded, ids, largest=largest, longest=longest, start=start, end=end
        )
        if height is not None or pixels_per_metre is not None:
            chosen = analysis.calibrate(
                chosen, 1 if pixels_per_metre else height or 0, pixels_per_metre
            )
    chosen.save(output, format)


def evaluate(
    truth: Annotated[Path, Argument(help="COCO annotations, PoseTrack, MOT, or any track file.")],
    result: TrackFile,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of a table.")] = False,
) -> None:
    """Score a result against the truth."""
    from limbtrack.metrics.evaluate import evaluate

    report = evaluate(truth, result)
    print(json.dumps(report, indent=2) if as_json else "\n".join(_as_lines(report)))


def _as_lines(report: dict[str, Any]) -> list[str]:
    lines = []
    for title in ("boxes", "keypoints"):
        if title in report:
            lines += [title.capitalize(), *(f"  {k:<12}{v:>9}" for k, v in report[title].items())]
    if "joints" in report:
        lines.append(f"{'Joint':<22}{'AP':>8}{'MOTA':>9}")
        lines += [f"  {k:<20}{v['AP']:>8}{v['MOTA']:>9}" for k, v in report["joints"].items()]
    if switches := report.get("switches"):
        lines.append("Identity switches (frames and ids count from 0)")
        lines += [
            "  frame {frame}: true id {true_id} goes from {from} to {to}".format(**s)
            for s in switches[:_MAX_LISTED]
        ]
        lines += [f"  and {len(switches) - _MAX_LISTED} more, which --json lists"] * (
            len(switches) > _MAX_LISTED
        )
    return lines


def render(
    tracks: TrackFile,
    output: Annotated[
        Path, Option("--output", "-o", help="An .mp4 overlay, or a .png, .svg or .pdf plot.")
    ],
    video: Footage = None,
    joints: Annotated[
        list[str] | None, Option("--joint", help="Plot this joint over time, not the paths.")
    ] = None,
    fps: shared.Fps = None,
    ids: shared.Ids = None,
    largest: shared.Largest = None,
    longest: shared.Longest = None,
    start: shared.Start = None,
    end: shared.End = None,
) -> None:
    """Draw saved tracks over their video, or plot them."""
    from limbtrack import analysis
    from limbtrack.render.plots import PLOT_SUFFIXES, plot_tracks

    check_outputs([output], [tracks])
    loaded = limbtrack.load(tracks, fps=fps)
    chosen = analysis.select(loaded, ids, largest=largest, longest=longest, start=start, end=end)
    if output.suffix.lower() in PLOT_SUFFIXES:
        plot_tracks(chosen, output, joints or ())
    else:
        with progress_bar(output.name) as progress:
            limbtrack.write_overlay(
                chosen, video or _video_beside(tracks, loaded), output, progress
            )


def view(
    tracks: TrackFile,
    video: Footage = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where corrections are saved.")
    ] = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 picks a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
) -> None:
    """Check and correct tracks by eye, in a local page."""
    import webbrowser

    from limbtrack.viewer.server import Viewer

    loaded = limbtrack.load(tracks)
    with Viewer(loaded, tracks, video or _video_beside(tracks, loaded), output, port) as viewer:
        print(f"Open {viewer.url} (Ctrl-C stops it). Corrections go to {viewer.output}", flush=True)
        if browser:
            webbrowser.open(viewer.url)
        viewer.serve_forever()


def _video_beside(path: Path, tracks: Any) -> Path:
    name = Path(tracks.video.name).name
    found = [folder / name for folder in (path.parent, Path()) if name and (folder / name).exists()]
    if not found:
        raise LimbtrackError(f"{path}: its video {name} is not beside it; give it with --video")
    return found[0]
