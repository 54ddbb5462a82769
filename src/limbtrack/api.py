"""The pipeline's entry points."""

from __future__ import annotations

import warnings
from collections.abc import Generator, Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import files_in, require_file, short_names
from limbtrack.core.poses import Poses, Source
from limbtrack.core.threads import ahead
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.grouping import top_down
from limbtrack.methods.method import DOUBTFUL
from limbtrack.models.model import Model, as_model
from limbtrack.online import Tracker
from limbtrack.recording import Progress, Recording, Settings
from limbtrack.tracking import offline, tracklets
from limbtrack.tracking.identities import Rules
from limbtrack.video.images import IMAGE_SUFFIXES, read_image
from limbtrack.video.picture import Picture
from limbtrack.video.reader import VIDEO_SUFFIXES, Frame, Video, camera_frames

Location = str | PathLike[str]
MAX_DETECTIONS = 2000  # in one frame


def track(
    video: Location,
    *,
    model: Model | Location | None = None,
    method: str = "auto",
    people: int | None = None,
    smooth: float = offline.SMOOTHING_HZ,
    every_frame: bool = False,
    fps: float | None = None,
    device: str = "cpu",
    progress: Progress = lambda done, total: None,
) -> Tracks:
    """Everybody's skeleton in a video file, or in a folder of numbered frames.

    `people` is a known head count, `smooth` the joints' cut-off in Hz (0 for none), and `fps`
    replaces the video's own time base. `every_frame` runs both networks on every frame.
    """
    settings = Settings(method, people, smooth, every_frame, fps)
    tracks = Recording(Path(video), as_model(model, device), settings, {}, progress).whole()
    _warn_of_damage(tracks.video)
    return tracks


def stream(
    source: int | Location,
    *,
    model: Model | Location | None = None,
    method: str = "auto",
    every_frame: bool = False,
    device: str = "cpu",
) -> Generator[Poses, None, None]:
    """Each frame's poses as it arrives, from a camera's number, a URL or a file.

    A camera or URL that is faster than its consumer has its stale frames dropped.
    """
    is_url = "://" in str(source)
    is_file_url = str(source).lower().split("?")[0].endswith(tuple(VIDEO_SUFFIXES))
    live = isinstance(source, int) or (is_url and not is_file_url)
    if isinstance(source, int):
        frames = camera_frames(source)
    else:
        frames = _read_whole(Video(str(source) if is_url else Path(source)))
    tracker = Tracker(model, method=method, device=device, every_frame=every_frame)
    return (tracker.follow(frame) for frame in ahead(frames, 1 if live else 4, drop_stale=live))


def _read_whole(video: Video) -> Generator[Frame, None, None]:
    yield from video
    _warn_of_damage(video.info)


def _warn_of_damage(info: VideoInfo) -> None:
    if info.damage:
        warnings.warn(f"{info.name or 'the stream'} is damaged: {info.damage}", stacklevel=3)


def pose(
    images: Location | Iterable[Location] | np.ndarray,
    *,
    model: Model | Location | None = None,
    method: str = "auto",
    people: int | None = None,
    keep_doubtful: bool = False,
    device: str = "cpu",
    progress: Progress = lambda done, total: None,
) -> Tracks:
    """Everybody's skeleton in photos: files, folders of them, or one RGB array.

    Each photo is a frame, named in `video.images`, and each pose has an id of its own.
    `people` keeps the surest few of each. `keep_doubtful` keeps low-scoring people and joints,
    as measuring AP needs.
    """
    settings = Settings(method, people)
    paths = [] if isinstance(images, np.ndarray) else image_paths(images)
    pictures = (
        [Picture(images)]
        if isinstance(images, np.ndarray)
        else (Picture(read_image(p)) for p in paths)
    )
    loaded = as_model(model, device)
    stages, found = settings.stages(loaded), []
    least = DOUBTFUL if keep_doubtful else stages.doubt
    for number, poses in enumerate(stages.photos(ahead(pictures, 2), least)):
        surest = np.argsort(-poses.confidence, kind="stable")[:people]
        found.append(poses[surest].taken_at(number, 0.0))
        progress(number + 1, max(len(paths), 1))
    poses = Poses.concatenate(stages.skeleton, found)
    poses = replace(poses, track_ids=np.arange(len(poses)))
    chosen = {"method": method, "people": people, "keep_doubtful": keep_doubtful}
    return Tracks.collect(
        poses if keep_doubtful else poses.without_joints_below(top_down.MIN_JOINT_SCORE),
        VideoInfo(frame_count=len(found), images=short_names(paths)),
        {"model": loaded.name, "settings": chosen},
    )


def image_paths(images: Location | Iterable[Location]) -> list[Path]:
    paths = []
    for path in map(Path, [images] if isinstance(images, str | PathLike) else images):
        inside = files_in(path, IMAGE_SUFFIXES, recursive=True) if path.is_dir() else [path]
        if not inside:
            raise LimbtrackError(f"{path}: the folder holds no pictures")
        require_file(inside[0])
        paths += inside
    return paths


def link(
    detections: Poses | Location,
    *,
    fps: float | None = None,
    video: Location | None = None,
    people: int | None = None,
    smooth: float = offline.SMOOTHING_HZ,
    progress: Progress = lambda done, total: None,
) -> Tracks:
    """Give identities to another tool's boxes or poses. Any ids that they have are ignored.

    The `video` adds appearance and camera movement. Without it, the times come from `fps`, from
    the detections themselves, or from a `seqinfo.ini` beside a MOT file.
    """
    from limbtrack import formats

    Settings(people=people, smooth=smooth, fps=fps)
    name = "the detections" if isinstance(detections, Poses) else str(detections)
    found = detections if isinstance(detections, Poses) else formats.load(detections, fps=fps)
    info = found.video if isinstance(found, Tracks) else VideoInfo()
    found = found[(found.sources != Source.FILLED) & np.isfinite(found.boxes).all(axis=1)]
    found = replace(found, confidence=_as_probabilities(found.confidence))
    if len(found) and np.unique(found.frames, return_counts=True)[1].max() > MAX_DETECTIONS:
        raise LimbtrackError(f"{name}: a frame is over the limit of {MAX_DETECTIONS} detections")
    if video is not None:
        footage = Video(Path(video), fps)
        pieces = tracklets.from_detections(found, _reported(footage, progress))
        info = footage.info
        if found.frames.max(initial=0) >= info.frame_count:
            raise LimbtrackError(
                f"{name}: has {found.frames.max() + 1} frames, but {video} has {info.frame_count}"
            )
    else:
        if fps is not None:
            found, info = replace(found, times=found.frames / fps), replace(info, fps=fps)
        _, first_rows = np.unique(found.frames, return_index=True)
        if not (np.diff(found.times[first_rows], prepend=-np.inf) > 0).all():
            raise LimbtrackError(
                f"{name}: the frame rate is unknown; give it with --fps, or give --video"
            )
        pieces = tracklets.from_detections(found)
    poses = offline.finish(
        pieces, Rules(offline.doubt_for(pieces.poses.confidence), people=people), smooth
    )
    provenance = found.provenance if isinstance(found, Tracks) else {}
    settings = {"people": people, "smooth": smooth, "fps": fps}
    return Tracks.collect(poses.without_joints_below(1e-6), info, {**provenance, "link": settings})


def _reported(footage: Video, progress: Progress) -> Generator[Frame, None, None]:
    for frame in ahead(footage, 4):
        yield frame
        progress(frame.number + 1, max(frame.number + 1, footage.frame_count))


def _as_probabilities(scores: np.ndarray) -> np.ndarray:
    """Scores on another scale are taken as those of a tool that has dropped its doubtful boxes."""
    if not len(scores) or (scores.min() >= 0 and 0 < scores.max() <= 1):
        return scores
    ranks = np.searchsorted(np.sort(scores), scores, side="right") / len(scores)
    return (0.5 + 0.5 * ranks).astype(np.float32)
