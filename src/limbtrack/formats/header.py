"""The JSON that travels with a track file's rows: its version, skeleton, video and settings."""

import json
from dataclasses import asdict
from typing import Any

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.skeleton import Skeleton
from limbtrack.core.tracks import Tracks, VideoInfo

FORMAT_VERSION = 1


def encode(tracks: Tracks) -> str:
    fields = {"format_version": FORMAT_VERSION, "skeleton": tracks.skeleton.to_dict()}
    return json.dumps({**fields, "video": asdict(tracks.video), **tracks.provenance})


def decode(text: str | bytes) -> tuple[Skeleton, VideoInfo, dict[str, Any]]:
    fields = json.loads(text)
    if fields.pop("format_version") > FORMAT_VERSION:
        raise LimbtrackError("written by a newer Limbtrack; upgrade to open it")
    skeleton, video = Skeleton(**fields.pop("skeleton")), fields.pop("video")
    video["images"] = tuple(video["images"])
    video["names"] = {int(track): str(name) for track, name in video["names"].items()}
    return skeleton, VideoInfo(**video), fields
