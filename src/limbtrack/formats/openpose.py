"""OpenPose: a folder with one JSON file for each frame, in the BODY_25 layout."""

import re
import shutil
import tempfile
from pathlib import Path, PurePath

import numpy as np

from limbtrack.core import human
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.files import files_in
from limbtrack.core.poses import NO_TRACK
from limbtrack.core.tracks import Tracks, VideoInfo
from limbtrack.formats import joints, text
from limbtrack.formats.checks import parsing

MAX_FRAMES = 1_000_000
_ARMS = [f"{side}_{part}" for side in ("right", "left") for part in ("shoulder", "elbow", "wrist")]
_LEGS = [f"{side}_{part}" for side in ("right", "left") for part in ("hip", "knee", "ankle")]
_FACE = ["right_eye", "left_eye", "right_ear", "left_ear"]
_FEET = [f"{side}_{part}" for side in ("left", "right") for part in ("toe", "small_toe", "heel")]
BODY_25 = joints.skeleton_named(["nose", "neck", *_ARMS, "mid_hip", *_LEGS, *_FACE, *_FEET])
_COCO_18 = joints.skeleton_named(["nose", "neck", *_ARMS, *_LEGS, *_FACE])
_MIDPOINTS = {"neck": "shoulder", "mid_hip": "hip"}  # OpenPose's neck is between the shoulders
_UNUSED: dict[str, list] = {
    f"{part}_keypoints_{space}": []
    for space in ("2d", "3d")
    for part in ("pose", "face", "hand_left", "hand_right")
}
_FILE_NAME = re.compile(r"(.*?)_?([0-9]+)(?:_keypoints)?\.json", re.IGNORECASE)


def write(tracks: Tracks, folder: Path) -> None:
    """A skeleton that is not human keeps its own order."""
    if tracks.frame_count > MAX_FRAMES:
        raise LimbtrackError(f"openpose needs a file for each frame, up to a limit of {MAX_FRAMES}")
    if folder.exists() and not (folder.is_dir() and all(map(_is_frame_file, folder.iterdir()))):
        raise LimbtrackError("openpose writes a whole folder, and this holds other things")
    stem = PurePath(tracks.video.name).stem or "video"
    if folder.exists() and any(not path.name.startswith(f"{stem}_") for path in folder.iterdir()):
        raise LimbtrackError("this folder holds another video's frames")
    triples = (
        _body_25(tracks) if human.is_human(tracks.skeleton.joints) else joints.triples(tracks, 0)
    )
    starts = np.searchsorted(tracks.frames, np.arange(tracks.frame_count + 1))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(".partial", ".", folder.resolve().parent) as work:
        (fresh := Path(work, "new")).mkdir()
        for frame in range(tracks.frame_count):
            people = [
                {"person_id": [int(tracks.track_ids[row])], **_UNUSED}
                | {"pose_keypoints_2d": triples[row].ravel().tolist()}
                for row in range(starts[frame], starts[frame + 1])
            ]
            name = f"{stem}_{frame:012d}_keypoints.json"
            text.write_json({"version": 1.3, "people": people}, fresh / name)
        target = folder.resolve()
        if target.exists():
            shutil.move(target, Path(work, "old"))
        fresh.rename(target)


def _is_frame_file(path: Path) -> bool:
    return path.name.endswith("_keypoints.json")


def _body_25(tracks: Tracks) -> np.ndarray:
    triples = joints.triples(tracks.as_skeleton(BODY_25))
    for name, part in _MIDPOINTS.items():
        if name == "neck" and "mid_hip" in tracks.skeleton.joints:
            break  # it came from OpenPose
        pair = triples[:, BODY_25.indices([f"left_{part}", f"right_{part}"])]
        triples[:, BODY_25.index(name)] = pair.mean(axis=1).round(4)
    return np.nan_to_num(triples)


def read(path: Path) -> Tracks:
    files = files_in(path, {".json"}) if path.is_dir() else [path]
    named = {file: match for file in files if (match := _FILE_NAME.fullmatch(file.name))}
    if not named:
        raise LimbtrackError("no file here is named like video_000000000000_keypoints.json")
    if len(stems := {match[1] for match in named.values()}) > 1:
        raise LimbtrackError(
            f"it holds the frames of {len(stems)} videos; give each its own folder"
        )
    triples, frames, ids = [], [], []
    for file, match in named.items():
        with parsing(file):
            for person in text.read_json(file)["people"]:
                triples.append(np.array(person["pose_keypoints_2d"], float).reshape(-1, 3))
                ids.append(np.ravel(person.get("person_id", NO_TRACK))[0])
                frames.append(int(match[2]))
    count = len(triples[0]) if triples else 25
    skeleton = {25: BODY_25, 18: _COCO_18}.get(count) or joints.unnamed_skeleton(count)
    video = VideoInfo(stems.pop(), frame_count=max(int(match[2]) for match in named.values()) + 1)
    return Tracks.collect(
        joints.from_triples(skeleton, triples, frames=frames, track_ids=ids), video
    )
