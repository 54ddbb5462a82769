"""Train on a lab's own skeleton, and score the model on frames that it has not seen.

    python benchmarks/animals.py DATA/animals mouse|flies WORK [--minutes 15] [--sleap PYTHON]

With `--sleap`, an interpreter that has sleap-nn trains on the same frames in our place.
"""

import argparse
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import sleap_io

import limbtrack
from limbtrack.formats.labels import read_labels
from limbtrack.metrics import identity, joints


def split_mouse(data: Path, work: Path) -> Path:
    """The first 80% of the frames, and the rest. Returns the labels that we train on."""
    shutil.copytree(data / "mouse/labeled-data", work / "labeled-data", dirs_exist_ok=True)
    labels, table = read_labels(data / "mouse"), next(work.glob("labeled-data/*/Collected*.csv"))
    count, skeleton = int(0.8 * len(labels.images)), sleap_io.Skeleton(list(labels.skeleton.joints))
    table.write_text("".join(table.read_text().splitlines(keepends=True)[: 3 + count]))
    for name, images in (("train", labels.images[:count]), ("test", labels.images[count:])):
        video = sleap_io.Video([str(image.picture) for image in images])
        poses = (sleap_io.Instance.from_numpy(image.keypoints[0], skeleton) for image in images)
        frames = [sleap_io.LabeledFrame(video, index, [pose]) for index, pose in enumerate(poses)]
        sleap_io.save_slp(sleap_io.Labels(frames), work / f"{name}.slp")
    return table


def split_flies(data: Path, work: Path) -> Path:
    """100 frames spread over the first half, and the second half."""
    labels = sleap_io.load_slp(data / "flies/clip.slp", open_videos=False)
    labels.videos[0].replace_filename(str(data.absolute() / "flies/clip.mp4"))
    frames = sorted(labels.labeled_frames, key=lambda frame: frame.frame_idx)
    chosen = [frames[index] for index in np.linspace(0, len(frames) // 2 - 1, 100, dtype=int)]
    for name, part in (("train", chosen), ("test", frames[len(frames) // 2 :])):
        labels.labeled_frames = part
        sleap_io.save_slp(labels, work / f"{name}.slp")
    return work / "train.slp"


def pixel_errors(truth: limbtrack.Tracks, found: limbtrack.Tracks) -> dict:
    errors = []
    for frame in np.intersect1d(truth.frames, found.frames):
        true, guessed = truth.at(frame), found.at(frame)
        nearest = joints.keypoint_similarity(true, guessed).argmax(axis=1)
        errors.append(np.linalg.norm(true.keypoints - guessed.keypoints[nearest], axis=-1))
    errors = np.concatenate(errors)
    return {
        "mean error": round(float(np.nanmean(errors)), 2),
        "median error": round(float(np.nanmedian(errors)), 2),
        "found": f"{len(errors)} of {len(truth)}",
        "joints given": round(
            float(np.isfinite(errors).sum() / np.isfinite(truth.keypoints[..., 0]).sum()), 4
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("animal", choices=["mouse", "flies"])
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--sleap", type=Path)
    options = parser.parse_args()
    data, work, model = options.data, options.work, options.work / "model"
    work.mkdir(parents=True, exist_ok=True)
    labels = (split_mouse if options.animal == "mouse" else split_flies)(data, work)
    start = time.monotonic()
    if options.sleap:
        files = [work / f"{name}.slp" for name in ("train", "test", "sleap")]
        script = Path(__file__).with_name("sleap_peer.py")
        subprocess.run([options.sleap, script, *files, str(options.minutes)], check=True)
        found = limbtrack.load(files[2])
    else:
        limbtrack.train(labels, model, minutes=options.minutes)
        print(f"Trained in {time.monotonic() - start:.0f} s")
        if options.animal == "mouse":
            found = limbtrack.pose(
                [image.picture for image in read_labels(work / "test.slp").images], model=model
            )
        else:
            found = limbtrack.track(data / "flies/clip.mp4", model=model)
            whole = identity.prepare(
                limbtrack.load(data / "flies/clip.slp"), found, joints.keypoint_similarity
            )
            print(f"{len(found.ids)} identities, {len(identity.switches(whole))} switches")
    print(pixel_errors(limbtrack.load(work / "test.slp"), found))


if __name__ == "__main__":
    main()
