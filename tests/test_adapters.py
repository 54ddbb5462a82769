"""Small graphs with each family's documented inputs and outputs. Their scores are the mean of the
first input channel, so they show the colour order and the scaling."""

import hashlib
import json
import zipfile

import huggingface_hub
import numpy as np
import onnx
import pytest
import videos
from onnx import TensorProto, helper, numpy_helper

import limbtrack
from limbtrack import LimbtrackError
from limbtrack.models import hub
from limbtrack.models.runtime import OnnxRuntime, OpenVinoRuntime
from limbtrack.models.stages import Proposals
from limbtrack.video.picture import Picture

ORANGE = np.full((320, 320, 3), [204, 102, 51], np.uint8)


def graph(path, shape, outputs, metadata=None):
    """Each output is `base + gain * mean(channel 0)`, for its (base, gain)."""
    nodes = [
        helper.make_node("Gather", ["x", "zero"], ["first"], axis=1),
        helper.make_node("ReduceMean", ["first"], ["mean"], keepdims=0),
    ]
    constants, ports = {"zero": np.array([0])}, []
    for name, (base, gain) in outputs.items():
        constants |= {f"{name}_base": np.float32(base), f"{name}_gain": np.float32(gain)}
        nodes.append(helper.make_node("Mul", ["mean", f"{name}_gain"], [f"{name}_scaled"]))
        nodes.append(helper.make_node("Add", [f"{name}_base", f"{name}_scaled"], [name]))
        ports.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, base.shape))
    tensors = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    body = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        ports,
        tensors,
    )
    model = helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return path


def yolo(path, finished, shape=(1, 3, 640, 640), joints=17, width=3, metadata=None):
    points = np.column_stack(
        [np.linspace(220, 380, joints), np.linspace(120, 480, joints), np.ones(joints)]
    )[:, :width]
    row = [200, 100, 400, 500, 0, 0] if finished else [300, 300, 200, 400, 0]
    base = np.tile([*row, *points.ravel()], (1, 300, 1))
    gain = np.zeros_like(base)
    gain[0, :2, 4] = 1, 0.9
    return graph(
        path,
        shape,
        {"output0": (base, gain) if finished else (base.swapaxes(1, 2), gain.swapaxes(1, 2))},
        metadata,
    )


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("shape", [(1, 3, 640, 640), ("n", 3, "h", "w"), (2, 3, 640, 640)])
def test_yolo_takes_rgb_from_0_to_1(tmp_path, finished, shape):
    found = limbtrack.pose(ORANGE, model=yolo(tmp_path / "a.onnx", finished, shape))
    np.testing.assert_allclose(found.confidence, [0.8**0.6], atol=0.01)
    np.testing.assert_allclose(found.boxes, [[99.5, 49.5, 199.5, 249.5]], atol=1)
    np.testing.assert_allclose(found.joint("right_ankle"), [[190, 240]], atol=1)


def test_yolo_keeps_its_own_skeleton_and_tracks(tmp_path):
    path = yolo(
        tmp_path / "a.onnx", False, joints=6, width=2, metadata={"kpt_shape": json.dumps([6, 2])}
    )
    tracks = limbtrack.track(videos.write(tmp_path / "a.mp4", [ORANGE] * 30), model=path)
    assert tracks.to_numpy().shape == (30, 1, 6, 3)
    np.testing.assert_allclose(tracks.keypoints[:, 0], [[110, 60]] * 30, atol=1)


def test_rtmo_takes_bgr_from_0_to_255(tmp_path):
    boxes, joints = np.array([[[200, 100, 400, 500, 0]]]), np.tile([300, 200, 1], (1, 1, 17, 1))
    outputs = {"dets": (boxes, np.array([0, 0, 0, 0, 0.01])), "keypoints": (joints, 0)}
    found = limbtrack.pose(ORANGE, model=graph(tmp_path / "a.onnx", (1, 3, 640, 640), outputs))
    np.testing.assert_allclose(found.confidence, [0.51**0.6], atol=0.01)
    np.testing.assert_allclose(found.joint("nose"), [[150, 100]], atol=1)


def rtmpose(path):
    x, y = np.zeros((1, 26, 384)), np.zeros((1, 26, 512))
    x[..., 192 + 64], y[..., 256 - 128] = 0.5, 0.6
    return graph(path, ("n", 3, 256, 192), {"simcc_x": (0 * x, x), "simcc_y": (0 * y, y)})


def read_box(model, box):
    return limbtrack.Model(model).reader.read(
        Picture(ORANGE), Proposals(np.array([box], float), np.ones(1))
    )


def test_rtmpose_takes_imagenet_rgb_and_has_feet(tmp_path):
    pose = read_box(rtmpose(tmp_path / "a.onnx"), [140, 160 - 51.2, 180, 160 + 51.2])
    np.testing.assert_allclose(pose.scores, 0.5 * (204 - 123.675) / 58.395, atol=0.01)
    np.testing.assert_allclose(pose.joint("left_heel"), [[160 + 16, 160 - 32]], atol=0.1)


def test_vitpose_finds_a_peak_between_cells(tmp_path):
    y, x = np.indices((64, 48))
    maps = np.tile(0.5 * np.exp(-((x - 30.3) ** 2 + (y - 20.6) ** 2) / 8), (1, 17, 1, 1))
    pose = read_box(
        graph(tmp_path / "a.onnx", (1, 3, 256, 192), {"output_0": (0 * maps, maps)}),
        [140, 106, 180, 214],
    )
    np.testing.assert_allclose(
        pose.keypoints[0, 0],
        [160 + (30.3 / 47 - 0.5) * 95.5, 160 + (20.6 / 63 - 0.5) * 127.5],
        atol=0.15,
    )


def test_a_crop_model_works_behind_the_bundled_detector(tmp_path, short_clip):
    maps = np.zeros((1, 17, 64, 48))
    maps[0, np.arange(17), np.arange(10, 44, 2), 24] = 0.9
    tracks = limbtrack.track(
        short_clip, model=graph(tmp_path / "a.onnx", (1, 3, 256, 192), {"maps": (maps, 0)})
    )
    assert tracks.to_numpy().shape == (15, 3, 17, 3)


def test_both_runtimes_see_the_same_signature(tmp_path):
    path = yolo(tmp_path / "a.onnx", False, ("n", 3, "h", "w"), metadata={"imgsz": "[320, 320]"})
    assert (
        OnnxRuntime(path, "CPUExecutionProvider").signature() == OpenVinoRuntime(path).signature()
    )


def test_other_networks_are_refused(run, tmp_path, short_clip):
    graph(tmp_path / "classifier.onnx", (1, 3, 224, 224), {"logits": (np.zeros((1, 1000)), 1)})
    assert run("track", short_clip, "-o", "a.csv", "--model", "classifier.onnx").refuses(
        "classifier.onnx", "not a YOLO"
    )
    (tmp_path / "weights.pt").write_bytes(b"PK not a graph")
    assert run("track", short_clip, "-o", "a.csv", "--model", "weights.pt").refuses(
        "weights.pt", "ONNX"
    )


def test_a_download_is_checked_and_then_works_offline(run, tmp_path, monkeypatch):
    contents = rtmpose(tmp_path / "a.onnx").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("folder/end2end.onnx", contents)

    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(LimbtrackError, match=r"download failed.*unzip it"):
        limbtrack.Model("rtmpose-s")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *a, **k: tmp_path / "a.zip")
    with pytest.raises(LimbtrackError, match="not the expected file"):
        limbtrack.Model("rtmpose-s")
    monkeypatch.setitem(
        hub.CATALOGUE,
        "tiny",
        hub.Entry("A test", "a.zip", len(contents), hashlib.sha256(contents).hexdigest()),
    )
    limbtrack.Model("tiny")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    assert len(limbtrack.Model("tiny").skeleton) == 26
    assert [line.split()[1] for line in run("models").out.splitlines()] == [
        "bundled",
        "download",
        "download",
        "cached",
    ]
