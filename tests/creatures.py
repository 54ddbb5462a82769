"""A small labelled data set of drawn bugs, saved as each labelling tool saves it."""

import json

import cv2
import numpy as np
import sleap_io
import videos
import yaml
from PIL import Image

from limbtrack.core import geometry

NAMES = ["head", "left_wing", "right_wing", "tail"]
SHAPE = np.array([[22, 0], [0, -13], [0, 13], [-22, 0]])
HEIGHT, WIDTH = 128, 160


def draw(count, seed=0):
    """Pictures, and (count, 4, 2) joints of which one is unlabelled."""
    rng, pictures, joints = np.random.default_rng(seed), [], []
    for _ in range(count):
        fit = geometry.affine(
            np.zeros(2), rng.uniform(35, [WIDTH - 35, HEIGHT - 35]), 1, rng.uniform(0, 6.3)
        )
        points = geometry.transform(fit, SHAPE).round()
        picture = np.full((HEIGHT, WIDTH, 3), 190, np.uint8)
        cv2.fillPoly(picture, [points[[0, 1, 3, 2]].astype(np.int32)], (70, 50, 30))
        cv2.circle(picture, points[0].astype(int), 5, (230, 40, 40), -1)
        pictures.append(picture)
        joints.append(points)
    joints[0][3] = np.nan
    return pictures, np.array(joints)


def _save_pictures(folder, pictures):
    folder.mkdir(parents=True, exist_ok=True)
    for index, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"img{index}.png")


def _triples(points):
    return np.nan_to_num(np.column_stack([points, 2 * np.isfinite(points[:, 0])]))


def coco(folder, pictures, joints):
    _save_pictures(folder / "train2017", pictures)
    file = {
        "images": [{"id": i, "file_name": f"img{i}.png"} for i in range(len(joints))],
        "annotations": [
            {"image_id": i, "category_id": 1, "keypoints": _triples(p).ravel().tolist()}
            for i, p in enumerate(joints)
        ],
        "categories": [{"id": 1, "keypoints": NAMES}],
    }
    (path := folder / "annotations/bugs_train2017.json").parent.mkdir()
    path.write_text(json.dumps(file))
    return path


def yolo(folder, pictures, joints, flip=(0, 2, 1, 3)):
    _save_pictures(folder / "images/train", pictures)
    (folder / "labels/train").mkdir(parents=True)
    for index, points in enumerate(joints):
        box = geometry.padded_extents(points)
        row = [0, *geometry.centres(box) / [WIDTH, HEIGHT], *geometry.sizes(box) / [WIDTH, HEIGHT]]
        row += (_triples(points) / [WIDTH, HEIGHT, 1]).ravel().tolist()
        (folder / f"labels/train/img{index}.txt").write_text(" ".join(map(str, row)))
    settings = {
        "path": "../datasets/bugs",
        "train": "images/train",
        "kpt_shape": [4, 3],
        "flip_idx": list(flip),
        "kpt_names": {0: NAMES},
    }
    (folder / "data.yaml").write_text(yaml.dump(settings))
    return folder / "data.yaml"


def dlc(folder, pictures, joints):
    _save_pictures(folder / "labeled-data/day1", pictures)
    rows = [["scorer", *["me"] * 8], ["bodyparts", *np.repeat(NAMES, 2)], ["coords", *"xy" * 4]]
    rows += [[f"labeled-data\\day1\\img{i}.png", *p.ravel()] for i, p in enumerate(joints)]
    text = "".join(",".join(map(str, row)).replace("nan", "") + "\n" for row in rows)
    (folder / "labeled-data/day1/CollectedData_me.csv").write_text(text)
    return folder


def slp(folder, pictures, joints, embed=False):
    video = sleap_io.Video(str(videos.write(folder / "bugs.mp4", pictures, options={"crf": "5"})))
    skeleton = sleap_io.Skeleton(list(NAMES))
    frames = [
        sleap_io.LabeledFrame(video, i, [sleap_io.Instance.from_numpy(p, skeleton)])
        for i, p in enumerate(joints)
    ]
    if not embed:
        video.replace_filename("D:/lab/bugs.mp4", open=False)
    sleap_io.save_slp(sleap_io.Labels(frames), folder / "bugs.slp", embed=embed, verbose=False)
    return folder / "bugs.slp"


def slp_package(folder, pictures, joints):
    path = slp(folder, pictures, joints, embed="user")
    (folder / "bugs.mp4").unlink()
    return path
