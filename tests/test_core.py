import threading

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from limbtrack import LimbtrackError, Poses, Skeleton, Tracks
from limbtrack.core import geometry, human
from limbtrack.core.files import replacing
from limbtrack.core.matching import best_pairs
from limbtrack.core.threads import ahead
from limbtrack.core.tracks import VideoInfo


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("left_ear", "right_ear"),
        ("leftear", "rightear"),
        ("legL4", "legR4"),
        ("l_paw", "r_paw"),
        ("LEye", "REye"),
    ],
)
def test_mirror_pairs_come_from_names(left, right):
    skeleton = Skeleton.with_mirrored_names([left, "tail", "tair", right][::-1])
    assert (left, right) in skeleton.symmetries
    assert skeleton.flip_indices[0] == 3


def test_the_body_starts_with_cocos_joints():
    assert len(human.BODY) == 23
    assert human.BODY.joints[:17] == human.COCO.joints
    assert human.COCO.flip_indices.tolist() == [
        0,
        2,
        1,
        4,
        3,
        6,
        5,
        8,
        7,
        10,
        9,
        12,
        11,
        14,
        13,
        16,
        15,
    ]


def test_iou_agrees_with_counting_pixels():
    rng = np.random.default_rng(0)
    boxes = geometry.from_xywh(rng.integers(1, 12, (20, 4)))
    masks = np.zeros((20, 24, 24), bool)
    for mask, (left, top, right, bottom) in zip(masks, boxes, strict=True):
        mask[top:bottom, left:right] = True
    counted = (masks[:, None] & masks).sum((2, 3)) / (masks[:, None] | masks).sum((2, 3))
    np.testing.assert_allclose(geometry.iou(boxes[:, None], boxes), counted)


def test_a_person_keeps_their_slot_whatever_the_order(sample):
    shuffled = Tracks.collect(
        sample[np.random.default_rng(1).permutation(len(sample))], sample.video
    )
    dense = shuffled.to_numpy()
    assert dense.shape == (10, 3, 23, 3)
    np.testing.assert_array_equal(
        dense[sample.track(7).frames, 1, :, :2], sample.track(7).keypoints
    )
    assert np.isnan(dense[4]).all()


def test_a_huge_dense_array_is_refused():
    count = 20_000
    brief = Poses.of(
        human.BODY, np.ones((count, 4)), track_ids=np.arange(count), frames=np.arange(count)
    )
    with pytest.raises(LimbtrackError, match="GiB"):
        Tracks.collect(brief, VideoInfo()).to_numpy()


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_producers_failure_reaches_its_consumer():
    def failing():
        yield 1
        raise ValueError("broken")

    items = ahead(failing(), 2)
    assert next(items) == 1
    with pytest.raises(ValueError, match="broken"):
        next(items)


def test_a_slow_consumer_of_a_live_source_gets_the_newest_item():
    produced = threading.Event()

    def live():
        yield from range(1000)
        produced.set()

    items = ahead(live(), 1, drop_stale=True)
    next(items)
    assert produced.wait(10)
    assert list(items) in ([999], [])


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (4, 9), (9, 4), (7, 7)])
def test_best_pairs_are_scipys(shape):
    for merit in np.random.default_rng(0).normal(0, 1, (30, *shape)):
        best = merit.clip(0)[linear_sum_assignment(merit.clip(0), maximize=True)].sum()
        assert merit[best_pairs(merit)].sum() == pytest.approx(best)
