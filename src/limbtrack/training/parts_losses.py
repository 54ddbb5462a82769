"""How wrong each head of the parts network is."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from limbtrack.core import geometry
from limbtrack.models import embedding_space, parts_codec, regions
from limbtrack.models.embedding_space import Embedded, Joints
from limbtrack.models.parts_codec import UNIT, Bodies, Maps
from limbtrack.models.person_codec import STRIDE
from limbtrack.training.losses import Terms, binary, like, masked_mean, run
from limbtrack.training.parts_network import PartsNetwork
from limbtrack.training.parts_samples import MOVING_SHARE, Scene

_MARGIN = 0.5
_BOX_ERROR = 0.08


class PartsBatch(NamedTuple):
    """A batch's scenes as one. Cells and bodies are numbered through all of them."""

    images: np.ndarray
    shape: tuple[int, int]
    maps: Maps
    known: np.ndarray  # (cells, J)
    origins: np.ndarray  # (cells, 2)
    bodies: Bodies
    scenes: np.ndarray  # (bodies,)
    same_body: np.ndarray  # (bodies, bodies): one body in the two frames of a pair


def gather(scenes: list[Scene]) -> PartsBatch:
    shape = scenes[0].image.shape[0], scenes[0].image.shape[1]
    counts = [len(scene.identities) for scene in scenes]
    each = [parts_codec.encode(scene.bodies, shape) for scene in scenes]
    each = [
        m._replace(owners=m.owners + n) for m, n in zip(each, np.cumsum([0, *counts]), strict=False)
    ]
    maps = Maps(*map(np.concatenate, zip(*each, strict=True)))
    numbers = np.repeat(np.arange(len(scenes)), counts)
    identities = np.concatenate([scene.identities for scene in scenes])
    return PartsBatch(
        np.stack([scene.image for scene in scenes]), shape, maps,
        ~np.concatenate([scene.unknown for scene in scenes]) | (maps.heat > 0.1),
        np.tile(parts_codec.origins(shape), (len(scenes), 1)),
        Bodies(*map(np.concatenate, zip(*(scene.bodies for scene in scenes), strict=True))),
        numbers, _partners(numbers) & (identities[:, None] == identities),
    )  # fmt: skip


def _partners(scenes: np.ndarray) -> np.ndarray:
    return scenes[:, None] == scenes ^ 1


def parts_loss(network: PartsNetwork, truth: PartsBatch, without: Collection[str] = ()) -> Terms:
    features = run(network, truth.images).float().flatten(0, 1)
    with torch.autocast(features.device.type, enabled=False):
        terms = _part_terms(network, features, truth) | _embedding_terms(network, features, truth)
        if "regions" in network.heads:
            terms |= _region_terms(network, features, truth)
    return {name: term for name, term in terms.items() if name not in without}


def _score_loss(logits: torch.Tensor, near: np.ndarray, known: np.ndarray) -> torch.Tensor:
    return (binary(logits, like(logits, near)) * like(logits, known)).sum() / max(
        int(near.sum()), 1
    )


def _refinement_loss(values: torch.Tensor, cells: np.ndarray, truth: PartsBatch) -> torch.Tensor:
    rows, joints = np.nonzero(truth.maps.near[cells])
    owners, bodies = truth.maps.owners[cells[rows], joints], truth.bodies
    target = parts_codec.encode_places(
        bodies.keypoints[owners, joints], bodies.sizes[owners], truth.origins[cells[rows]], STRIDE
    )
    found = values.unflatten(1, (-1, 3))[rows, joints]
    error = functional.smooth_l1_loss(found, like(values, target), reduction="sum", beta=0.1)
    return 0.7 * error / max(len(rows), 1)


def _far_error(found: torch.Tensor, target: np.ndarray, sizes: np.ndarray) -> torch.Tensor:
    """Offsets are standardised by how far they reach, so that near joints must be exact."""
    reach = np.linalg.norm(target, axis=-1) * 0.5 + 0.25 * sizes / UNIT
    error = functional.smooth_l1_loss(found, like(found, target), reduction="none", beta=0.1)
    return masked_mean(error.sum(dim=-1) * like(found, 1 / reach), np.isfinite(reach))


def _part_terms(network: PartsNetwork, features: torch.Tensor, truth: PartsBatch) -> Terms:
    heads, (near, heat, owners), bodies = network.heads, truth.maps, truth.bodies
    cells = np.flatnonzero(near.any(axis=1))
    rows, joints = np.nonzero(near[cells])
    owned, here = owners[cells[rows], joints], features[cells]
    pairs = heads["pairs"](here).unflatten(1, (near.shape[1], -1, 2))[rows, joints]
    offsets = parts_codec.encode_pairs(bodies.keypoints[owned], truth.origins[cells[rows]])
    heat_error = (heads["heat"](features).sigmoid() - like(features, heat)).square()
    return {
        "scores": _score_loss(heads["scores"](features), near, truth.known),
        "heat": 2 * (heat_error * like(features, truth.known)).sum() / max(len(rows), 1),
        "refinement": _refinement_loss(heads["refinement"](here), cells, truth),
        "pairs": 1.5 * _far_error(pairs, offsets, bodies.sizes[owned, None]),
    }


def _region_terms(network: PartsNetwork, features: torch.Tensor, truth: PartsBatch) -> Terms:
    near, scenes = truth.maps.near, np.asarray(truth.images)
    count = len(features) // len(scenes)
    windows = np.concatenate([regions.hog(image) for image in scenes])
    logits = network.heads["hog"](like(features, windows))
    by_scene = logits.detach().cpu().numpy().reshape(len(scenes), count, -1)
    proposed = np.stack([regions.propose(scene) for scene in by_scene])
    starts = count * np.arange(len(scenes)).repeat(proposed.shape[1])
    taps, weights = regions.taps(proposed.ravel(), truth.shape)
    pooled = parts_codec.pool(features, taps + starts[:, None, None], like(features, weights))
    values, cells = network.heads["regions"](pooled), proposed.ravel() + starts
    joints = near.shape[1]
    return {
        "hog": _score_loss(logits, near, truth.known),
        "region scores": _score_loss(values[:, :joints], near[cells], truth.known[cells]),
        "region refinement": _refinement_loss(values[:, joints:], cells, truth),
    }


def _embedding_terms(network: PartsNetwork, features: torch.Tensor, truth: PartsBatch) -> Terms:
    heads, bodies = network.heads, truth.bodies
    # One cell stands for each joint: any of those that the heatmap's mask lets through.
    cells, joints = np.nonzero(truth.maps.near)
    order = np.argsort(truth.maps.heat[cells, joints] * 1e4 % 1)
    keys = (truth.maps.owners[cells, joints] * truth.maps.near.shape[1] + joints)[order]
    chosen = order[np.unique(keys, return_index=True)[1]]
    cells, joints = cells[chosen], joints[chosen]
    owners, here, origins = truth.maps.owners[cells, joints], features[cells], truth.origins[cells]
    scenes, sizes = truth.scenes[owners], bodies.sizes[owners]
    members = np.arange(len(truth.scenes))[:, None] == owners
    present = members.any(axis=1)
    rivals = (truth.scenes[:, None] == truth.scenes) & ~np.eye(len(members), dtype=bool)
    rivals &= present[:, None] & present

    def pull_and_push(points: Embedded) -> torch.Tensor:
        means = points.mixed(like(features, members))
        means = means._replace(sizes=like(features, bodies.sizes))
        pull = embedding_space.squared_distances(means, points)
        # A Gaussian here would have no slope while all the tags are still equal.
        push = (-(embedding_space.squared_distances(means, means) + 1e-4).sqrt()).exp()
        return masked_mean(pull.log1p(), members) + masked_mean(push, rivals)

    field = heads["centres"](here)
    target = parts_codec.encode_places(bodies.centres[owners], sizes, origins, UNIT)
    centres = parts_codec.decode_places(field, like(features, origins), UNIT)[0]
    tags = heads["tags"](here)[np.arange(len(cells)), joints]
    points = Embedded(tags, centres, like(features, sizes))
    corners = parts_codec.encode_pairs(bodies.boxes[owners].reshape(-1, 2, 2), origins)
    terms = {
        "extent": 0.5
        * _far_error(heads["extent"](here).unflatten(1, (2, 2)), corners, sizes[:, None]),
        "centres": 0.7 * _far_error(field[:, :2], target[:, :2], sizes),
        "size": 0.3 * masked_mean((field[:, 2] - like(field, target[:, 2])).abs(), sizes > 0),
        "tags": 0.3 * pull_and_push(points._replace(centres=0 * centres.detach())),
        "ordinals": 0.1 * _ordinal_loss(heads["ordinals"](here), members, rivals, bodies),
        "grouping": features.new_zeros(()),
    }
    for _ in range(embedding_space.SHIFTS):
        points = embedding_space.shift(points, like(features, scenes[:, None] == scenes))
        terms["grouping"] = terms["grouping"] + 0.1 * pull_and_push(points)

    paired = np.flatnonzero(scenes < MOVING_SHARE * len(truth.images))
    frames = Joints(
        like(features, joints[paired]), like(features, origins[paired]),
        heads["codes"](here[paired]), centres[paired].detach(), like(features, sizes[paired]),
    )  # fmt: skip
    votes = embedding_space.temporal_votes(
        frames, frames, like(features, _partners(scenes[paired]))
    )
    same = truth.same_body[owners[paired]]
    error = (votes - like(features, same @ bodies.centres)).abs().sum(dim=-1) / frames.sizes
    terms["temporal"] = masked_mean(error, same.any(axis=1))
    return terms | {"looks": 0.3 * _triplet_loss(network, features, truth)}


def _ordinal_loss(
    values: torch.Tensor, members: np.ndarray, rivals: np.ndarray, bodies: Bodies
) -> torch.Tensor:
    """Earlier bodies get smaller values. A body's size stands in for its nearness."""
    ranks = np.column_stack([bodies.centres, bodies.sizes])
    ranks = np.hstack([ranks, -ranks])
    means = like(values, members / np.maximum(members.sum(axis=1, keepdims=True), 1)) @ values
    lead = ranks - ranks[:, None]
    wrong = functional.softplus(like(values, np.sign(lead)) * (means[:, None] - means))
    pull = (values - like(values, members.T) @ means).square().sum() / max(values.numel(), 1)
    return masked_mean(wrong, rivals[..., None] & (np.abs(lead) > 4)) + pull


def _triplet_loss(network: PartsNetwork, features: torch.Tensor, truth: PartsBatch) -> torch.Tensor:
    # In use the boxes are guesses, and often cut short by whatever stands in front.
    errors = torch.randn(truth.bodies.boxes.shape).numpy() * _BOX_ERROR
    boxes = truth.bodies.boxes + errors * np.tile(geometry.sizes(truth.bodies.boxes), 2)
    taps, weights = parts_codec.taps(boxes, parts_codec.LOOK_GRID, truth.shape)
    starts = len(parts_codec.origins(truth.shape)) * truth.scenes
    pooled = parts_codec.pool(features, taps + starts[:, None, None], like(features, weights))
    looks = parts_codec.unit_length(network.heads["looks"](pooled))
    squares = 2 - 2 * looks @ looks.T
    anchors, positives = np.nonzero(truth.same_body)
    excess = (squares[anchors, positives, None] - squares[anchors] + _MARGIN).relu()
    others = ~(truth.same_body | np.eye(len(boxes), dtype=bool))[anchors]
    # The people of the other frame are the hard negatives, and count as much as all the rest.
    return masked_mean(excess, others) + masked_mean(
        excess, others & _partners(truth.scenes)[anchors]
    )
