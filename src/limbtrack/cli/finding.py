"""The commands that find bodies and identities."""

import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import limbtrack
from limbtrack.cli import shared
from limbtrack.cli.shared import complain, progress_bar, say
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs


def track(
    inputs: Annotated[
        list[Path], Argument(help="Videos, folders of videos, or a folder of frames.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="A file, or a folder for several videos.")
    ],
    format: shared.Format = None,
    model: shared.ModelName = None,
    method: shared.Method = "auto",
    overlay: Annotated[
        Path | None, Option(help="Also draw the result: an .mp4 file, or a folder.")
    ] = None,
    people: shared.People = None,
    smooth: shared.Smooth = 6.0,
    every_frame: Annotated[
        bool, Option("--every-frame", help="Run both networks on every frame.")
    ] = False,
    fps: shared.Fps = None,
    device: shared.Device = "cpu",
) -> None:
    """Track everybody's skeleton through videos."""
    from limbtrack import batch

    jobs = batch.plan(inputs, output, format, overlay)
    loaded = limbtrack.Model(model, device)
    settings = {
        "method": method,
        "people": people,
        "smooth": smooth,
        "every_frame": every_frame,
        "fps": fps,
    }
    failed = []
    for job in jobs:
        try:
            if not _run(job, loaded, settings):
                failed.append(job.video)
        except (LimbtrackError, OSError) as error:
            complain(error)
            failed.append(job.video)
    if failed and len(jobs) > 1:
        complain(f"{len(failed)} of {len(jobs)} videos failed: {', '.join(map(str, failed))}")
    raise Exit(int(bool(failed)))


def _run(job: Any, model: Any, settings: dict[str, Any]) -> bool:
    """Do one job, and say whether all of its video could be read."""
    if job.is_done(model, settings):
        say(f"{job.output}: already done")
        return True
    with progress_bar(job.video.name) as progress, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*the video is damaged")
        tracks = limbtrack.track(job.video, model=model, progress=progress, **settings)
    tracks.save(job.output, job.format)
    if job.overlay:
        with progress_bar(job.overlay.name) as progress:
            limbtrack.write_overlay(tracks, job.video, job.overlay, progress)
    if tracks.video.damage:
        complain(f"{job.video}: damaged: {tracks.video.damage}; the rest is in {job.output}")
        return False
    job.mark_done(model, settings)
    _summarise(tracks, job.output)
    return True


def _summarise(tracks: Any, output: Path) -> None:
    print(f"{output}: {len(tracks.ids)} identities in {tracks.frame_count} frames")


def pose(
    images: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    output: shared.Output,
    format: shared.Format = None,
    model: shared.ModelName = None,
    method: shared.Method = "auto",
    device: shared.Device = "cpu",
) -> None:
    """Find everybody's skeleton in photos."""
    from limbtrack import api, formats

    format, paths = formats.output_format(output, format, photos=True), api.image_paths(images)
    formats.check_output(output, format, paths)
    with progress_bar("Photos") as progress:
        found = api.pose(
            paths, model=model, method=method, keep_doubtful=format == "coco", device=device,
            progress=progress,
        )  # fmt: skip
    found.save(output, format)
    print(f"{output}: {len(found)} poses in {len(paths)} photos")


def link(
    detections: Annotated[Path, Argument(help="MOT boxes, or poses in any format that is read.")],
    output: shared.Output,
    format: shared.Format = None,
    fps: shared.Fps = None,
    video: Annotated[
        Path | None, Option(help="The footage, for appearance and camera movement.")
    ] = None,
    people: shared.People = None,
    smooth: shared.Smooth = 6.0,
) -> None:
    """Give identities to another tool's detections."""
    from limbtrack import formats

    format = formats.output_format(output, format)
    formats.check_output(output, format, [detections, *([video] if video else [])])
    with progress_bar(detections.name) as progress:
        tracks = limbtrack.link(
            detections, fps=fps, video=video, people=people, smooth=smooth, progress=progress
        )
    tracks.save(output, format)
    _summarise(tracks, output)
    if video and tracks.video.damage:
        raise LimbtrackError(f"{video}: damaged: {tracks.video.damage}")


def demo(
    output: Annotated[Path, Option("--output", "-o", help="The folder to write in.")] = Path(
        "limbtrack-demo"
    ),
) -> None:
    """Track a synthetic clip with the bundled model. Needs no input and no network."""
    from limbtrack.simulation import crossing

    clip, table, overlay = (
        output / f"synthetic{end}" for end in (".mp4", ".parquet", "-overlay.mp4")
    )
    check_outputs([clip, table, overlay], [])
    scene = crossing()
    print(
        f"The clip is synthetic: {len(scene.walkers)} drawn figures cross and pass behind a pillar."
    )
    scene.write(clip)
    with progress_bar("Tracking") as progress:
        tracks = limbtrack.track(clip, progress=progress)
    tracks.save(table)
    limbtrack.write_overlay(tracks, clip, overlay)
    _summarise(tracks, table)
    print(f"Watch {overlay}")
