import json

import creatures
import numpy as np
import pytest

from limbtrack import LimbtrackError
from limbtrack.core.labels import LabelledImage, Labels
from limbtrack.formats.labels import read_labels
from limbtrack.models.manifest import BUNDLED, Manifest
from limbtrack.training.pictures import Pictures
from limbtrack.training.plan import make_plan
from limbtrack.video.images import encode_jpeg, read_image


def plan_for(labels):
    return make_plan(labels, Pictures(), Manifest.load(BUNDLED), None)


@pytest.mark.parametrize("tool", ["coco", "yolo", "dlc", "slp", "slp_package"])
def test_every_tools_layout_gives_the_same_labels(tmp_path, tool):
    pictures, joints = creatures.draw(12)
    labels = read_labels(getattr(creatures, tool)(tmp_path, pictures, joints))
    assert list(labels.skeleton.joints) == creatures.NAMES
    assert labels.skeleton.symmetries == (("left_wing", "right_wing"),)
    np.testing.assert_allclose(np.concatenate([image.keypoints for image in labels.images]), joints)
    for image, picture in zip(labels.images, pictures, strict=True):
        assert np.abs(read_image(image.picture).astype(int) - picture).mean() < 3


def test_a_missing_picture_is_named_before_training(run, tmp_path):
    path = creatures.dlc(tmp_path, *creatures.draw(3))
    (tmp_path / "labeled-data/day1/img1.png").unlink()
    assert run("train", path, "-o", "model").refuses("img1.png", "cannot be found")
    assert not (tmp_path / "model").exists()


def test_a_wrong_joint_count_is_named(tmp_path):
    file = json.loads((path := creatures.coco(tmp_path, *creatures.draw(3))).read_text())
    del file["annotations"][2]["keypoints"][:3]
    path.write_text(json.dumps(file))
    with pytest.raises(LimbtrackError, match="image 2 has 3 joints, not 4"):
        read_labels(path)


@pytest.mark.parametrize("flip", [(0, 1, 2, 3), (1, 0, 2, 3)])
def test_a_flip_map_that_contradicts_the_names_is_named(tmp_path, flip):
    with pytest.raises(
        LimbtrackError, match=r"flip_idx mirrors left_wing to .*, but the names say right_wing"
    ):
        read_labels(creatures.yolo(tmp_path, *creatures.draw(3), flip))


def test_yaml_cannot_run_code(tmp_path):
    (tmp_path / "data.yaml").write_text(f"a: !!python/object/apply:os.mkdir [{tmp_path / 'made'}]")
    with pytest.raises(LimbtrackError, match=r"data\.yaml"):
        read_labels(tmp_path / "data.yaml")
    assert not (tmp_path / "made").exists()


def test_labels_for_larger_pictures_are_refused(tmp_path):
    pictures, joints = creatures.draw(3)
    with pytest.raises(LimbtrackError, match="outside its 160x128"):
        plan_for(read_labels(creatures.coco(tmp_path, pictures, joints * 6)))


def test_animals_seen_from_above_are_turned_even_if_they_sat_still(tmp_path):
    pictures, joints = creatures.draw(20)
    plan = plan_for(
        read_labels(creatures.dlc(tmp_path, pictures, 0 * joints + creatures.SHAPE + 60))
    )
    assert (plan.augmentation.mirror, plan.augmentation.any_angle) == (True, 1)
    assert (len(plan.training), len(plan.validation), plan.manifest.max_bodies) == (18, 2, 1)
    assert {name for edge in plan.manifest.skeleton.edges for name in edge} == set(creatures.NAMES)


def test_walkers_seen_from_the_side_stay_upright(scene):
    images = []
    for time in scene.times[::10]:
        poses = scene.poses(time)[:2]
        shown = np.full(poses.scores.shape, 2)
        images.append(
            LabelledImage(
                "",
                encode_jpeg(scene.draw(time)),
                poses.keypoints,
                shown,
                poses.boxes,
                shown[:, 0] > 0,
            )
        )
    assert plan_for(Labels(poses.skeleton, images)).augmentation.any_angle < 1


def test_a_side_without_its_mirror_image_turns_mirroring_off(tmp_path, monkeypatch):
    monkeypatch.setattr(creatures, "NAMES", ["head", "left_wing", "right_wing", "left_leg"])
    assert not plan_for(
        read_labels(creatures.coco(tmp_path, *creatures.draw(3)))
    ).augmentation.mirror
