"""Working out from the labels alone how to train on them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from limbtrack.core import geometry
from limbtrack.core.errors import LimbtrackError
from limbtrack.core.labels import LabelledImage, Labels
from limbtrack.core.skeleton import Skeleton
from limbtrack.metrics.coco import sigmas_for
from limbtrack.models.manifest import CROP_MARGIN, Manifest
from limbtrack.training.augment import Augmentation
from limbtrack.training.pictures import Pictures

_DETECTOR_BODY = 64  # pixels: a typical body's length as the detector sees it
_PARTS_BODY = 120
_MAX_VALIDATION = 100
_MAX_MEASURED = 300
_UNKNOWN_DISTANCE = 2.0  # body lengths


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    augmentation: Augmentation
    training: list[LabelledImage]
    validation: list[LabelledImage]
    parts_side: int
    notes: list[str]  # what was chosen, in words


def make_plan(labels: Labels, pictures: Pictures, base: Manifest, mirror: bool | None) -> Plan:
    images = labels.images
    posed = [image for image in images if (image.visibility > 0).any()]
    if not posed:
        raise LimbtrackError("no picture has a labelled joint")
    sides = np.concatenate(
        [np.full(len(image.boxes), _checked_side(image, pictures)) for image in images]
    )
    for image in images:
        # A single point has no extent of its own.
        least = 0.06 * max(pictures[image].pixels.shape) if len(labels.skeleton) == 1 else 8
        image.boxes = geometry.boxes_around(
            geometry.centres(image.boxes), np.maximum(geometry.sizes(image.boxes), least)
        )
    keypoints = np.concatenate([image.keypoints for image in images])
    boxes = np.concatenate([image.boxes for image in images])
    lengths = geometry.sizes(boxes).max(axis=1)
    distances = _typical_distances(keypoints / lengths[:, None, None])
    skeleton = labels.skeleton if labels.skeleton.edges else _with_edges(labels.skeleton, distances)

    any_way_up = _lies_any_way(keypoints, distances, skeleton)
    mirror = bool(skeleton.symmetries) and not skeleton.unpaired_sides if mirror is None else mirror
    shares = lengths / sides
    side = _multiple_of_32(_DETECTOR_BODY / np.median(shares), 128, 1920)
    smallest, largest = np.clip(np.percentile(shares, [2, 98]) * side * [0.7, 1.4], 12, 300)
    shape = _crop_shape(boxes, np.median(shares), any_way_up)
    manifest = replace(
        base, skeleton=skeleton, sigmas=tuple(sigmas_for(skeleton.joints).tolist()),
        anchor_joints=(skeleton.joints[distances.mean(axis=1).argmin()],), crop_shapes=(shape,),
        detector_side=side, overview_side=256 if largest == 300 and side > 320 else None,
        max_bodies=1 if labels.one_subject else None, mirrored=mirror,
    )  # fmt: skip
    if skeleton.joints == base.skeleton.joints:
        manifest = replace(manifest, anchor_joints=base.anchor_joints)

    order = np.random.default_rng(0).permutation(len(posed))
    validation = [posed[index] for index in sorted(order[: min(len(posed) // 10, _MAX_VALIDATION)])]
    held_out = set(map(id, validation))
    training = [image for image in images if id(image) not in held_out]
    pairs = ", ".join("/".join(pair) for pair in skeleton.symmetries)
    notes = [
        f"Skeleton: {', '.join(skeleton.joints)}",
        f"Left/right pairs: {pairs or 'none'}",
        f"Bodies: {len(boxes)}, typically {np.median(lengths):.0f} px long"
        + ", one in each frame" * labels.one_subject,
        f"Input sizes: pictures at {side} px, bodies at {shape[1]}x{shape[0]} px",
        f"Mirroring: {'on' if mirror else 'off'}",
        f"Rotation: {'any angle' if any_way_up else 'mostly small tilts'}",
        f"Split: {len(training)} pictures to train on, {len(validation)} to validate"
        + " (too few to spare any, so the errors below are on the training pictures)"
        * (not validation),
    ]
    augmentation = Augmentation(
        mirror,
        1.0 if any_way_up else 0.1,
        (smallest, largest),
        strength=0.5,
        bend=0.75 if any_way_up else 0.25,
    )
    parts_side = _multiple_of_32(_PARTS_BODY / np.median(shares), 128, 1280)
    return Plan(manifest, augmentation, training, validation or posed, parts_side, notes)


def _checked_side(image: LabelledImage, pictures: Pictures) -> int:
    """The picture's longer side, once its labels are known to lie in it."""
    height, width = pictures[image].pixels.shape[:2]
    points = image.keypoints[image.visibility > 0]
    if geometry.contains(geometry.picture_box(height, width), points).sum() < len(points) / 2:
        raise LimbtrackError(f"most joints of {image.name} lie outside its {width}x{height} pixels")
    return max(height, width)


def _typical_distances(keypoints: np.ndarray) -> np.ndarray:
    """(J, J) root mean square distances. Joints never seen together count as far apart."""
    some = keypoints[:: len(keypoints) // _MAX_MEASURED + 1]
    squares = np.square(some[:, :, None] - some[:, None]).sum(axis=-1)
    known = np.isfinite(squares)
    return np.where(
        known.any(axis=0), np.sqrt(geometry.mean_where(squares, known, axis=0)), _UNKNOWN_DISTANCE
    )


def _with_edges(skeleton: Skeleton, distances: np.ndarray) -> Skeleton:
    """Join each joint to its nearest, and do the same on the other side."""
    flip, edges = skeleton.flip_indices, set()
    across = flip == np.arange(len(flip))[:, None]
    for a, b in zip(*minimum_spanning_tree(distances + across + 1e-6).nonzero(), strict=True):
        edges |= {tuple(sorted((a, b))), tuple(sorted((flip[a], flip[b])))}
    named = tuple((skeleton.joints[a], skeleton.joints[b]) for a, b in sorted(edges))
    return replace(skeleton, edges=named)


def _lies_any_way(keypoints: np.ndarray, distances: np.ndarray, skeleton: Skeleton) -> bool:
    """Whether bodies may point anywhere. Turning never makes a label false, so doubt says yes.

    From above, left is always on the same side of the long axis, even for an animal that sat
    still while it was labelled. From the side, that axis stays level or upright.
    """
    points, flip = keypoints @ [1, 1j], skeleton.flip_indices
    a, b = np.unravel_index(
        (distances * (distances != _UNKNOWN_DISTANCE)).argmax(), distances.shape
    )
    axes = (points[:, a] + points[:, flip[a]] - points[:, b] - points[:, flip[b]]) / 2
    points, axes = points[np.abs(axes) > 0], axes[np.abs(axes) > 0]
    if not len(axes):
        return True
    left = skeleton.indices(pair[0] for pair in skeleton.symmetries)
    across = (np.nansum(points[:, left] - points[:, flip[left]], axis=1) / axes).imag
    from_above = across.any() and abs(np.sign(across[across != 0]).mean()) > 0.9
    return bool(from_above or abs(np.mean((axes / np.abs(axes)) ** 2).real) < 0.75)


def _crop_shape(boxes: np.ndarray, share_of_picture: float, square: bool) -> tuple[int, int]:
    """About the bodies' own resolution, within what trains in minutes."""
    width, height = np.percentile(geometry.sizes(boxes), 60, axis=0) * CROP_MARGIN
    if square:
        width = height = max(width, height)
    # Points that are spread over the picture need more pixels than a compact body.
    limit = 256 if share_of_picture > 0.5 else 176
    scale = min(limit / np.sqrt(width * height), 1)
    return _multiple_of_32(height * scale, 96, 320), _multiple_of_32(width * scale, 96, 320)


def _multiple_of_32(value: float, low: int, high: int) -> int:
    return int(np.clip(round(value / 32 - 0.01) * 32, low, high))
