"""Many videos: where each one's results go, and which are already there."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import limbtrack
from limbtrack import formats
from limbtrack.batch.store import FolderStore
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import check_outputs, files_in, replacing, short_names
from limbtrack.models.model import Model
from limbtrack.recording import Settings
from limbtrack.render.overlay import check_overlay_name
from limbtrack.video.images import IMAGE_SUFFIXES
from limbtrack.video.reader import VIDEO_SUFFIXES

_OVERLAY_ENDING = ".overlay.mp4"
_FILE_SUFFIXES = {".mp4", *filter(None, formats.SUFFIXES.values())}


@dataclass(frozen=True)
class Job:
    video: Path
    output: Path
    format: str
    overlay: Path | None
    receipt: Path | None = None  # records what a finished job was made from

    def is_done(self, model: Model, settings: Settings) -> bool:
        """Results are not compared, so one that its user has corrected is not made again."""
        files = self.receipt, self.video, self.output, self.overlay or self.output
        if not (self.receipt and all(path and path.exists() for path in files)):
            return False
        return self.receipt.read_text(encoding="utf-8") == self._key(model, settings)

    def mark_done(self, model: Model, settings: Settings) -> None:
        if self.receipt:
            with replacing(self.receipt) as partial:
                partial.write_text(self._key(model, settings), encoding="utf-8")

    def store(self, model: Model, settings: Settings) -> FolderStore:
        output = self.output.absolute()
        return FolderStore(
            output.with_name(f".{output.name}.unfinished"), self._key(model, settings)
        )

    def _key(self, model: Model, settings: Settings) -> str:
        """Changes with the video, the model, the settings and the release."""
        sources = files_in(self.video, IMAGE_SUFFIXES) if self.video.is_dir() else [self.video]
        stamps = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns)
            for path in sources
            if path.exists()
        ]
        described = repr((limbtrack.__version__, model.fingerprint, settings, stamps))
        return hashlib.sha256(described.encode()).hexdigest()[:32]


def plan(inputs: list[Path], output: Path, format: str | None, overlay: Path | None) -> list[Job]:
    """One job for each video. Several go into folders, laid out as the inputs are."""
    videos = [video for path in inputs for video in _videos_in(path)]
    videos = list({os.path.realpath(video): video for video in videos}.values())
    into_folder = output.is_dir() and (format or "").lower() != "openpose"
    if videos == inputs[:1] and len(inputs) == 1 and not into_folder:
        jobs = [Job(videos[0], output, formats.output_format(output, format), overlay)]
    else:
        for folder in filter(None, (output, overlay)):
            if folder.is_file() or (
                not folder.exists() and folder.suffix.lower() in _FILE_SUFFIXES
            ):
                raise LimbtrackError(
                    f"{folder}: results for a folder or several videos need a folder"
                )
        format = formats.output_format(output, format or "parquet")
        jobs = [
            Job(
                video, output / f"{name}{formats.SUFFIXES[format]}", format,
                overlay and overlay / f"{name}{_OVERLAY_ENDING}",
                output / ".limbtrack" / f"{name}.{format}.done",
            )
            for video, name in zip(videos, _result_names(videos, inputs), strict=True)
        ]  # fmt: skip
    overlays = [job.overlay for job in jobs if job.overlay]
    for path in overlays:
        check_overlay_name(path)
    check_outputs([job.output for job in jobs if job.format != "openpose"] + overlays, videos)
    return jobs


def _videos_in(path: Path) -> list[Path]:
    """A folder without videos is taken as one video's frames."""
    found = files_in(path, VIDEO_SUFFIXES, recursive=True) if path.is_dir() else []
    return [video for video in found if not video.name.endswith(_OVERLAY_ENDING)] or [path]


def _result_names(videos: list[Path], inputs: list[Path]) -> list[str]:
    """Paths from the inputs' common folder. Extensions stay only where they tell two apart."""
    # Counting the input folders in keeps names as they are when more videos arrive there.
    names = short_names(videos + [path / "any" for path in inputs if path not in videos])[
        : len(videos)
    ]
    stems = [Path(name).with_suffix("").as_posix() for name in names]
    counts = Counter(stem.lower() for stem in stems)
    return [
        stem if counts[stem.lower()] == 1 else name for stem, name in zip(stems, names, strict=True)
    ]
