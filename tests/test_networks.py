import copy
import shutil

import numpy as np
import pytest
import torch

import limbtrack
from limbtrack import LimbtrackError, Skeleton
from limbtrack.core import geometry, human
from limbtrack.core.threads import side_by_side
from limbtrack.methods import METHODS
from limbtrack.models import detector_codec, person_codec
from limbtrack.models.manifest import BUNDLED, DETECTOR_FILE, PERSON_FILE, Manifest
from limbtrack.models.runtime import OnnxRuntime, OpenVinoRuntime
from limbtrack.training import augment, weights
from limbtrack.training.depthwise import DepthwiseConvolution
from limbtrack.training.layers import Unit
from limbtrack.training.networks import Detector, PersonNetwork
from limbtrack.training.optimiser import Muon

MANIFEST = Manifest.load(BUNDLED)


def test_ideal_maps_decode_to_the_joints():
    joints = np.random.default_rng(0).uniform(0, [95, 127], (5, 7, 2))
    near, spread, offsets = person_codec.encode_joints(joints, (128, 96))
    maps = np.zeros((5, person_codec.channel_count(7), 16 * 12))
    maps[:, :7] = -40
    for block, values in enumerate([np.log(spread), offsets[:, 0], offsets[:, 1]]):
        np.put_along_axis(maps[:, 7 * block : 7 * block + 7], near, values, axis=-1)
    np.testing.assert_allclose(
        person_codec.decode(maps.reshape(5, -1, 16, 12)).keypoints, joints, atol=1e-3
    )


def test_mirrored_maps_decode_to_the_mirrored_pose():
    flip, width = human.BODY.flip_indices, 96
    maps = np.random.default_rng(0).normal(size=(3, person_codec.channel_count(len(flip)), 16, 12))
    plain, turned = person_codec.decode(maps), person_codec.decode(person_codec.mirror(maps, flip))
    assert np.allclose(turned.keypoints[:, flip], plain.keypoints * [-1, 1] + [width - 1, 0])
    assert np.allclose(turned.scores[:, flip], plain.scores)
    assert np.allclose(
        turned.boxes[:, [2, 1, 0, 3]], plain.boxes * [-1, 1, -1, 1] + [width - 1, 0] * 2
    )
    assert np.allclose(turned.quality, plain.quality)


def test_ideal_detector_output_decodes_to_the_boxes():
    truth = np.array([[10, 20, 40, 110], [100, 30, 220, 120], [60, 70, 72, 95]], np.float32)
    points, strides = detector_codec.anchors(128, 256)
    output = np.zeros((len(points), 5), np.float32)
    cells, boxes, _ = detector_codec.assign(output, truth, (128, 256))
    output[:, 0] = -9
    output[cells] = np.column_stack(
        [np.full(len(cells), 3), np.log(np.abs(boxes - points[cells]) / strides[cells])]
    )
    found, _ = detector_codec.decode(output, (128, 256), 0.5)
    np.testing.assert_allclose(found[np.argsort(found[:, 0])], truth[[0, 2, 1]], atol=1e-3)


@pytest.mark.parametrize(("kernel", "stride"), [(3, 1), (5, 2)])
def test_the_depthwise_gradients_are_torchs(kernel, stride):
    torch.manual_seed(0)
    inputs, weight = (
        torch.randn(5, 6, 8, 10, requires_grad=True),
        torch.randn(6, 1, kernel, kernel, requires_grad=True),
    )
    outputs = (
        DepthwiseConvolution.apply(inputs, weight, stride),
        torch.conv2d(inputs, weight, None, stride, kernel // 2, 1, 6),
    )
    ours, theirs = (
        torch.autograd.grad(output.square().sum(), (inputs, weight)) for output in outputs
    )
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("activation", ["relu", "relu6", "none"])
@pytest.mark.parametrize(("outputs", "kernel"), [(None, 3), (9, 1), (9, 3)])
def test_a_unit_trains_as_torchs_own_layers_do(outputs, kernel, activation):
    torch.manual_seed(0)
    unit = Unit(6, outputs, kernel, activation=activation)
    torch.nn.init.normal_(unit.norm.weight, std=4)
    torch.nn.init.normal_(unit.norm.bias)
    clamp = {"relu": torch.nn.ReLU, "relu6": torch.nn.ReLU6, "none": torch.nn.Identity}[activation]
    plain = copy.deepcopy(torch.nn.Sequential(unit.conv, unit.norm, clamp()))
    inputs = (torch.randn(5, 6, 8, 10) + 3).requires_grad_()
    pull = torch.randn(5, unit.outputs, 8, 10)

    def results(layers, norm):
        output = layers(inputs)
        gradients = torch.autograd.grad(output, (inputs, *layers.parameters()), pull)
        return output, gradients, norm.running_mean, norm.running_var

    torch.testing.assert_close(
        results(unit, unit.norm), results(plain, plain[1]), rtol=1e-3, atol=1e-3
    )


@pytest.mark.parametrize("file", [DETECTOR_FILE, PERSON_FILE])
def test_the_exported_network_gives_the_trained_ones_output(scene, tmp_path, file):
    torch.manual_seed(0)
    inputs = [scene.draw(0)[None, 140:332, :128].copy()]
    if file == PERSON_FILE:
        network, skeleton = (
            PersonNetwork(MANIFEST.person_layout, 2),
            Skeleton(("tail", "left_knee")),
        )
        weights.load(network, BUNDLED / file, weights.shared_head_rows(human.BODY, skeleton))
        inputs.append(
            person_codec.encode_hints(
                np.array([[10, 5, 110, 185]]), np.array([[50, 40]]), (192, 128)
            )
        )
    else:
        weights.load(network := Detector(MANIFEST.detector_layout), BUNDLED / file)
    torch.manual_seed(0)
    with torch.no_grad():
        for parameter in network.parameters():
            # Rounded as the file stores them.
            parameter.copy_((parameter * (1 + 0.03 * torch.randn_like(parameter))).half())
        expected = network.eval()(*map(torch.from_numpy, inputs)).numpy()
    weights.export(network, BUNDLED / file, tmp_path / file)
    exact = OnnxRuntime(tmp_path / file, "CPUExecutionProvider").run([tuple(inputs)] * 2)[1][0]
    np.testing.assert_allclose(exact, expected, atol=0.05, rtol=0.02)
    # OpenVINO computes in bfloat16 where the processor has it.
    floats, bytes_ = (
        OpenVinoRuntime(tmp_path / file, eight_bits).run([tuple(inputs)])[0][0]
        for eight_bits in (False, True)
    )
    assert np.abs(floats - expected).mean() < 0.04 * expected.std()
    assert 0 < np.abs(bytes_ - floats).mean() < 0.1 * expected.std()


def test_joints_of_the_same_name_keep_their_maps():
    whole, part = (
        PersonNetwork(MANIFEST.person_layout, 23),
        PersonNetwork(MANIFEST.person_layout, 2),
    )
    weights.load(whole, BUNDLED / PERSON_FILE)
    weights.load(
        part,
        BUNDLED / PERSON_FILE,
        weights.shared_head_rows(human.BODY, Skeleton(("tail", "left_knee"))),
    )
    torch.testing.assert_close(part.head.weight[1:8:2], whole.head.weight[13:92:23])


def test_a_turned_box_fits_a_turned_ellipse():
    angles = np.linspace(0, 2 * np.pi, 2000)
    outline = np.column_stack([50 + 10 * np.cos(angles), 80 + 40 * np.sin(angles)])
    fit = geometry.affine(np.array([3, 4]), np.array([9, -2]), 1.7, 0.6, mirror=True)
    turned = augment.turn_box(geometry.extents(outline), outline[:0], fit)
    np.testing.assert_allclose(
        turned, geometry.extents(geometry.transform(fit, outline)), atol=0.01
    )


def test_the_bundled_model_is_small_and_names_no_path():
    contents = b"".join(path.read_bytes() for path in BUNDLED.iterdir())
    assert len(contents) < 25e6
    assert b"site-packages" not in contents


@pytest.mark.parametrize("method", METHODS[:-1])
def test_a_version_1_model_still_finds_its_joints(request, method):
    """Its graphs are tiny: they take red for the head and green for the tail."""
    picture = np.full((128, 128, 3), 114, np.uint8)
    picture[56:72, 40:56], picture[56:72, 64:80] = (255, 0, 0), (0, 255, 0)
    found = limbtrack.pose(picture, model=request.path.parent / "stored/model-v1", method=method)
    assert np.abs(found.keypoints - [[[47.5, 63.5], [71.5, 63.5]]]).max() < 8.1 and len(found) == 1


def test_a_version_1_manifest_opens_whole(request):
    assert Manifest.load(request.path.parent / "stored/model-v1") == Manifest(
        Skeleton(("head", "tail"), (("head", "tail"),)),
        (0.05, 0.04),
        ("head",),
        ((96, 128),),
        320,
        "mobile",
        "blaze",
        256,
        1,
    )


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format_version": 1', '"format_version": 2', "newer"),
        ('"detector_side": 640', '"detector_side": 64000', "sizes"),
        ('"crop_margin": 1.', '"crop_margin": 0.', "margin"),
        ('"sigmas"', '"other"', "not a valid manifest"),
    ],
)
def test_a_bad_manifest_is_refused(tmp_path, old, new, cause):
    path = shutil.copytree(BUNDLED, tmp_path / "model") / "manifest.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(LimbtrackError, match=cause):
        limbtrack.Model(path.parent)


@pytest.mark.parametrize("shape", [(8, 4, 3, 3), (40, 12, 1, 1)])
def test_muon_equals_torchs_own(shape):
    torch.manual_seed(0)
    start = torch.randn(shape)
    filters, matrix = (
        torch.nn.Parameter(start.clone()),
        torch.nn.Parameter(start.flatten(1).clone()),
    )
    ours = Muon([filters])
    theirs = torch.optim.Muon([matrix], 0.1, Muon.DECAY, Muon.MOMENTUM, ns_steps=Muon.ROUNDS)
    for _ in range(3):
        filters.grad = torch.randn(shape)
        matrix.grad = filters.grad.flatten(1)
        ours.step(0.1)
        theirs.step()
    assert (filters.flatten(1) - matrix).norm() < 0.05 * (start.flatten(1) - matrix).norm()


def test_samples_from_several_threads_get_their_own_answers_as_a_shape_gains_streams():
    rng = np.random.default_rng(0)
    hints = np.zeros((1, person_codec.HINT_CHANNELS, 8, 8), np.float32)
    samples = [(rng.integers(0, 256, (1, 64, 64, 3), np.uint8), hints) for _ in range(120)]
    network = OpenVinoRuntime(BUNDLED / PERSON_FILE)
    alone = [network.run([sample])[0][0] for sample in samples]
    batches = [samples[first : first + 8] for first in range(0, len(samples), 8)]
    together = [maps for batch in side_by_side(network.run, batches, 3) for (maps,) in batch]
    np.testing.assert_allclose(together, alone, atol=1e-3)
