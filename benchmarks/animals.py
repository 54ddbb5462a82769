"""Train on a lab's own skeleton, and score the model on frames that it has not seen.

python benchmarks/animals.py DATA/animals mouse|flies WORK [--minutes 15]
"""

import argparse
import shutil
import time
from pathlib import Path

import numpy as np
import sleap_io

import limbtrack
from limbtrack.formats.labels import read_labels
from limbtrack.metrics import identity, joints
from limbtrack.training import report
from limbtrack.training.pictures import Pictures


def mouse_labels(data: Path, work: Path) -> Path:
    """The first 80% of the frames."""
    shutil.copytree(data / "mouse/labeled-data", work / "labeled-data", dirs_exist_ok=True)
    table = next(work.glob("labeled-data/*/CollectedData*.csv"))
    lines = table.read_text().splitlines(keepends=True)
    table.write_text("".join(lines[: 3 + int(0.8 * (len(lines) - 3))]))
    return table


def mouse_scores(data: Path, model: limbtrack.Model) -> dict:
    images = read_labels(data / "mouse").images
    return report.figures(report.attempts(model, images[int(0.8 * len(images)) :], Pictures()))


def fly_labels(data: Path, work: Path) -> Path:
    """100 frames spread over the first half."""
    labels = sleap_io.load_slp(data / "flies/clip.slp", open_videos=False)
    frames = sorted(labels.labeled_frames, key=lambda frame: frame.frame_idx)
    labels.labeled_frames = [
        frames[i] for i in np.linspace(0, len(frames) // 2 - 1, 100, dtype=int)
    ]
    shutil.copyfile(data / "flies/clip.mp4", work / "clip.mp4")
    sleap_io.save_slp(labels, work / "clip.slp")
    return work / "clip.slp"


def fly_scores(data: Path, model: limbtrack.Model) -> dict:
    """`track` with its defaults on the whole clip, scored on the second half."""
    truth, found = (
        limbtrack.load(data / "flies/clip.slp"),
        limbtrack.track(data / "flies/clip.mp4", model=model),
    )
    sequence = identity.prepare(truth, found, joints.keypoint_similarity)
    errors, labelled = [], 0
    for frame in range(truth.frame_count // 2, truth.frame_count):
        true, guessed = truth.at(frame), found.at(frame)
        labelled += np.isfinite(true.keypoints[..., 0]).sum()
        if len(guessed):
            nearest = joints.keypoint_similarity(true, guessed).argmax(axis=1)
            errors.append(np.linalg.norm(true.keypoints - guessed.keypoints[nearest], axis=-1))
    errors = np.concatenate(errors)
    return {
        "mean_error": round(float(np.nanmean(errors)), 2),
        "share of joints given": round(float(np.isfinite(errors).sum() / labelled), 4),
        "identities": len(found.ids),
        "switches in the whole clip": len(identity.switches(sequence)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("animal", choices=["mouse", "flies"])
    parser.add_argument("work", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    options = parser.parse_args()
    labels, scores = {"mouse": (mouse_labels, mouse_scores), "flies": (fly_labels, fly_scores)}[
        options.animal
    ]
    options.work.mkdir(parents=True, exist_ok=True)
    file, start = labels(options.data, options.work), time.monotonic()
    limbtrack.train(file, options.work / "model", minutes=options.minutes)
    print(f"Trained in {time.monotonic() - start:.0f} s")
    print(scores(options.data, limbtrack.Model(options.work / "model")))


if __name__ == "__main__":
    main()
