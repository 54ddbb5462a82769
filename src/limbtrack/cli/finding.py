"""The commands that find bodies and identities."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import limbtrack
from limbtrack.cli import shared
from limbtrack.cli.shared import complain, progress_bar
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
    cluster: Annotated[str | None, Option(help="A Ray cluster's address, or local.")] = None,
) -> None:
    """Track everybody's skeleton through videos. An interrupted run resumes."""
    from limbtrack.batch import jobs, running
    from limbtrack.recording import Settings

    settings = Settings(method, people, smooth, every_frame, fps)
    planned, loaded = jobs.plan(inputs, output, format, overlay), limbtrack.Model(model, device)
    if cluster is None:
        outcomes = running.run_here(planned, loaded, settings, progress_bar)
    else:
        from limbtrack.batch.cluster import run_on_cluster

        outcomes = run_on_cluster(cluster, planned, loaded, settings, progress_bar)
    failed = []
    for job, summary, problem in outcomes:
        if problem:
            complain(problem)
            failed.append(str(job.video))
        else:
            print(f"{job.output}: {summary}", flush=True)
    if failed and len(planned) > 1:
        complain(f"{len(failed)} of {len(planned)} videos failed: {', '.join(failed)}")
    raise Exit(int(bool(failed)))


def _summarise(tracks: Any, output: Path) -> None:
    print(f"{output}: {len(tracks.ids)} identities in {tracks.frame_count} frames")


def pose(
    images: Annotated[list[Path], Argument(help="Photos, or folders of them.")],
    output: shared.Output,
    format: shared.Format = None,
    model: shared.ModelName = None,
    method: shared.Method = "auto",
    people: shared.People = None,
    device: shared.Device = "cpu",
) -> None:
    """Find everybody's skeleton in photos."""
    from limbtrack import api, formats

    format, paths = formats.output_format(output, format, photos=True), api.image_paths(images)
    formats.check_output(output, format, paths)
    with progress_bar("Photos") as progress:
        found = api.pose(
            paths, model=model, method=method, people=people, keep_doubtful=format == "coco",
            device=device, progress=progress,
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
