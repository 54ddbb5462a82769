"""How wrong each network's output is."""

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from limbtrack.core import geometry
from limbtrack.core.labels import Visibility
from limbtrack.models import detector_codec, person_codec
from limbtrack.training.detector_samples import DetectorBatch
from limbtrack.training.person_samples import PersonSample

Terms = dict[str, torch.Tensor]
_HIDDEN_SCORE = 0.45  # the most that a covered joint should score, however well it is placed


def sent(array: np.ndarray | torch.Tensor, device: torch.device) -> torch.Tensor:
    """A copy from pinned memory does not wait for the work that a GPU has queued."""
    tensor = torch.as_tensor(array)
    if tensor.is_cpu and device.type == "cuda":
        tensor = tensor.pin_memory()
    return tensor.to(device, non_blocking=True)


def run(network: torch.nn.Module, *inputs: np.ndarray) -> Any:
    device = next(network.parameters()).device
    return network(*(sent(array, device) for array in inputs))


def like(output: torch.Tensor, array: np.ndarray) -> torch.Tensor:
    return sent(array.astype(np.float32), output.device).nan_to_num_()


def masked_mean(values: torch.Tensor, mask: np.ndarray) -> torch.Tensor:
    return (values * like(values, mask)).sum() / max(float(mask.sum()), 1)


def binary(logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")


def person_inputs(batch: PersonSample) -> tuple[np.ndarray, np.ndarray]:
    shape = batch.image.shape[1:3]
    return batch.image, person_codec.encode_hints(batch.hint_box, batch.anchor, shape)


def person_loss(network: torch.nn.Module, batch: PersonSample, sigmas: np.ndarray) -> Terms:
    return person_terms(run(network, *person_inputs(batch)), batch, sigmas)


def person_terms(maps: torch.Tensor, batch: PersonSample, sigmas: np.ndarray) -> Terms:
    shape, joints, pooled_count = batch.image.shape[1:3], len(sigmas), person_codec.POOLED_VALUES
    maps, (rows, columns) = maps.float().contiguous(), maps.shape[2:]
    heat, offsets, score_maps, attention, values = maps.flatten(2).split(
        [joints, 2 * joints, joints, pooled_count, pooled_count], dim=1
    )
    offsets = offsets.unflatten(1, (2, joints))
    placed, present = batch.visibility > 0, np.isfinite(batch.visible_box[:, 0])

    near, spread, true_offsets = person_codec.encode_joints(np.nan_to_num(batch.keypoints), shape)
    cells, target = sent(near, maps.device), like(maps, spread)
    location = heat.logsumexp(dim=-1) - (heat.gather(-1, cells) * target).sum(dim=-1)
    near_offsets = offsets.gather(-1, torch.stack([cells, cells], dim=1))
    offset = ((near_offsets - like(maps, true_offsets)).abs().sum(dim=1) * target).sum(dim=-1)

    # Scores learn how good the network's own answer is.
    with torch.no_grad():
        peaks = sent(person_codec.neighbourhoods(rows, columns), maps.device)[heat.argmax(dim=-1)]
        weights = heat.gather(-1, peaks).softmax(dim=-1)
        places = offsets * person_codec.STRIDE
        places += like(maps, person_codec.cell_centres(rows, columns))[:, None]
        found = (places.gather(-1, torch.stack([peaks, peaks], dim=1)) * weights[:, None]).sum(-1)
        squares = (found.mT - like(maps, batch.keypoints)).square().sum(dim=-1)
        closeness = like(maps, 1 / geometry.joint_tolerances(batch.visible_box, sigmas))
        similarity = (-squares * closeness).exp() * like(maps, placed)
    scores = (score_maps.gather(-1, peaks) * weights).sum(dim=-1)
    most = np.where(batch.visibility == Visibility.HIDDEN, _HIDDEN_SCORE, 1)
    worth = similarity * like(maps, most)
    quality = similarity.sum(dim=1) / like(maps, np.maximum(placed.sum(axis=1), 1))

    attention = attention.softmax(dim=-1)
    pooled = (attention * values).sum(dim=-1)
    origins = (attention[:, :8] * like(maps, person_codec.edge_origins(rows, columns))).sum(-1)
    true_edges = np.concatenate([batch.visible_box, batch.whole_box], axis=1)
    edge_error = (pooled[:, :8] * person_codec.EDGE_UNIT + origins - like(maps, true_edges)).abs()
    # Overlap between boxes depends on each edge's error as a share of the box's size.
    lengths = np.tile(geometry.sizes(batch.visible_box) + 16, 4)
    posed = placed.any(axis=1)
    return {
        "location": masked_mean(location, placed),
        "offset": 1.2 * masked_mean(offset, placed),
        "score": masked_mean(binary(scores, worth), batch.visibility != Visibility.UNKNOWN),
        "box": 4 * masked_mean(edge_error * like(maps, 1 / lengths), np.isfinite(true_edges)),
        "presence": 0.5 * binary(pooled[:, 8], like(maps, present)).mean(),
        "quality": 0.5 * masked_mean(binary(pooled[:, 9], quality), posed | ~present),
    }


def detector_loss(network: torch.nn.Module, batch: DetectorBatch) -> Terms:
    shape = batch.images.shape[1:3]
    output = run(network, batch.images).float()
    plain = output.detach().cpu().numpy()
    scores, weights = np.zeros(batch.known.shape, np.float32), batch.known.copy()
    samples, cells, truth = [], [], []
    for sample, boxes in enumerate(batch.boxes):
        chosen, chosen_boxes, scores_chosen = detector_codec.assign(plain[sample], boxes, shape)
        scores[sample, chosen], weights[sample, chosen] = scores_chosen, True
        samples.append(np.full(len(chosen), sample))
        cells.append(chosen)
        truth.append(chosen_boxes)
    sample_index, cell_index = np.concatenate(samples), np.concatenate(cells)
    total = max(float(scores.sum()), 1)

    # Varifocal weights: the many easy background cells count for little.
    focus = np.where(scores > 0, 1, 0.1 + 0.9 * person_codec.sigmoid(plain[..., 0])) * weights
    points, strides = (array[cell_index] for array in detector_codec.anchors(*shape))
    logs = output[sample_index, cell_index, 1:].clamp(max=detector_codec.MAX_LOG_DISTANCE)
    found = like(output, points) + logs.exp() * like(output, detector_codec.SIDE_SIGNS * strides)
    overlap = _generalised_iou(found, like(output, np.concatenate(truth)))
    return {
        "score": (binary(output[..., 0], like(output, scores)) * like(output, focus)).sum() / total,
        "box": 3 * ((1 - overlap) * like(output, scores[sample_index, cell_index])).sum() / total,
    }


def _generalised_iou(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    common = (low[:, 2:] - high[:, :2]).clamp(min=0).prod(dim=1)
    union = (a[:, 2:] - a[:, :2]).prod(dim=1) + (b[:, 2:] - b[:, :2]).prod(dim=1) - common
    return common / union + union / (high[:, 2:] - low[:, :2]).prod(dim=1) - 1
