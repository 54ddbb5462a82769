from types import SimpleNamespace

import numpy as np

from limbtrack import Skeleton
from limbtrack.core import geometry
from limbtrack.core.poses import Poses
from limbtrack.grouping import top_down
from limbtrack.models.stages import Detections, Proposals
from limbtrack.video.picture import Picture

ARM = Skeleton(("head", "foot", "elbow", "wrist"))
PICTURE = Picture(np.zeros((300, 400), np.uint8))
POINTING = np.array([[100, 20], [100, 220], [136, 60], [160, 60]])


class Blinkered:
    """Finds the joints that are within 10 px of a box, and counts the boxes that it is shown."""

    cheap, skeleton, looks = True, ARM, 0

    def read(self, picture, proposals):
        self.looks += len(proposals.boxes)
        seen = geometry.contains(proposals.boxes[:, None] + [-10, -10, 10, 10], POINTING)
        keypoints = np.where(seen[..., None], POINTING, 0)
        return Poses.of(ARM, proposals.boxes, keypoints, 0.9 * seen, seen[:, 0] * 0.9)


def test_an_arm_is_followed_out_of_its_box_unless_it_may_be_a_neighbours():
    nobody, tight = [300, 10, 360, 230], [70, 10, 130, 230]
    proposals = Proposals(np.array([nobody, tight], float), np.ones(2))
    poses = top_down.read_whole(reader := Blinkered(), PICTURE, proposals)
    np.testing.assert_allclose(poses.keypoints[1], POINTING)
    assert poses.confidence[0] == 0 and reader.looks == 3

    proposals = Proposals(np.array([tight, [95, 10, 140, 230]], float), np.ones(2))
    assert not top_down.read_whole(reader, PICTURE, proposals).scores[:, 3].any()


def test_a_photos_second_look_keeps_the_joints_that_only_one_look_is_sure_of():
    class Fickle(Blinkered):
        def read(self, picture, proposals):
            poses = super().read(picture, proposals)
            poses.keypoints[:, self.looks], poses.scores[:, self.looks] = 0, 0.05
            return poses

    finder = SimpleNamespace(least_useful_score=0.2)
    model = SimpleNamespace(reader=Fickle(), finder=finder, max_bodies=None)
    found = Detections(np.array([[70.0, 10, 210, 230]]), np.ones(1))
    poses = top_down.find_poses(model, PICTURE, found, 0.3)
    np.testing.assert_allclose(poses.keypoints, [POINTING], atol=0.1)


def test_two_looks_that_disagree_give_the_surer_joint_and_less_confidence():
    box = np.array([[70.0, 10, 210, 230]])

    def blend(shift):
        first = Poses.of(ARM, box, POINTING[None], np.full((1, 4), 0.9), 0.9)
        second = Poses.of(ARM, box, (POINTING + shift)[None], np.full((1, 4), 0.8), 0.9)
        reader = SimpleNamespace(read=lambda picture, proposals: second)
        return top_down.read_again(reader, PICTURE, first, np.ones(1))

    near, far = blend(2), blend(np.array([0, 0, 0, -90])[:, None])
    np.testing.assert_allclose(near.keypoints, [POINTING + 1], atol=0.1)
    np.testing.assert_allclose(far.keypoints, [POINTING], atol=0.01)
    assert far.confidence[0] < 0.8 < near.confidence[0]
