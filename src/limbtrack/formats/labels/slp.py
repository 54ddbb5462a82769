"""SLEAP projects and packages."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from limbtrack.core.errors import LimbtrackError
from limbtrack.core.labels import Labels
from limbtrack.formats import slp
from limbtrack.formats.labels.common import labelled_image, locate, locate_all
from limbtrack.video.images import encode_jpeg
from limbtrack.video.reader import Video


def read(path: Path) -> Labels:
    """Only what a user labelled counts; predictions are left out."""
    labels, skeleton = slp.open_labels(path)
    by_video: dict[int, dict[int, Any]] = defaultdict(dict)
    for frame in labels.labeled_frames:
        if frame.user_instances:
            by_video[id(frame.video)][int(frame.frame_idx)] = frame
    images, numbers = [], {id(track): number for number, track in enumerate(labels.tracks)}
    for index, video in enumerate(labels.videos):
        frames = by_video[id(video)]
        for number, picture in (_pictures(path, video, set(frames)) if frames else {}).items():
            points = np.stack([body.numpy() for body in frames[number].user_instances])
            triples = np.pad(points, ((0, 0), (0, 0), (0, 1)), constant_values=2)
            tracks = [numbers.get(id(body.track)) for body in frames[number].user_instances]
            name, moment = f"video {index} frame {number}", (str(index), number)
            image = labelled_image(name, picture, triples, None, moment, tracks)
            image.exhaustive = not frames[number].unused_predictions
            images.append(image)
    return Labels(skeleton, images)


def _pictures(path: Path, video: Any, numbers: set[int]) -> dict[int, Path | bytes]:
    folders, wanted = list(path.absolute().parents)[:2], sorted(numbers)
    if isinstance(video.filename, list):
        return dict(
            zip(wanted, locate_all([video.filename[n] for n in wanted], folders), strict=True)
        )
    source = path if video.filename == "." else locate(video.filename, folders)
    if source is None:
        raise LimbtrackError(
            f"the video {video.filename} cannot be found; put it beside the labels"
        )
    if source.suffix.lower() in (".slp", ".h5", ".hdf5"):
        video.open(str(source))
        return {number: encode_jpeg(video[number]) for number in wanted}
    found: dict[int, Path | bytes] = {}
    for frame in Video(source):
        if frame.number in numbers:
            found[frame.number] = encode_jpeg(frame.picture.to_numpy())
        if frame.number >= wanted[-1]:
            return found
    raise LimbtrackError(f"frame {wanted[-1]} is labelled, but {source.name} is shorter")
