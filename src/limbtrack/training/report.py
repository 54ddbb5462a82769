"""How a trained model does on its validation pictures: figures, a loss plot and a sheet."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from limbtrack.core import geometry
from limbtrack.core.labels import LabelledImage
from limbtrack.core.matching import best_pairs
from limbtrack.core.poses import Poses
from limbtrack.grouping import top_down
from limbtrack.methods.auto import DOUBT
from limbtrack.models.model import Model
from limbtrack.render.draw import draw_poses
from limbtrack.render.plots import new_figure, save_figure
from limbtrack.training.pictures import Pictures
from limbtrack.video.picture import Picture, middle

FIGURES_FILE, LOSS_FILE, SHEET_FILE = "validation.json", "loss.png", "predictions.png"
_TILE, _COLUMNS = 240, 6


class Attempt(NamedTuple):
    """One labelled body, and the pose found for it, if any."""

    image: LabelledImage
    body: int
    found: Poses
    errors: np.ndarray  # (J,) pixels; NaN where a joint is unlabelled or the body was missed


def attempts(model: Model, images: list[LabelledImage], pictures: Pictures) -> list[Attempt]:
    """Run the whole pipeline. A pose within half a body's length, on average, has found it."""
    result = []
    for image in images:
        picture = Picture(pictures[image].pixels)
        found = top_down.find_poses(model, picture, model.finder.detect(picture), DOUBT)
        bodies = np.flatnonzero((image.visibility > 0).any(axis=1))
        errors = np.linalg.norm(image.keypoints[bodies, None] - found.keypoints, axis=-1)
        cost = geometry.mean_where(errors, np.isfinite(errors)) / geometry.body_sizes(
            image.boxes[bodies, None]
        )
        pairs = dict(zip(*best_pairs(0.5 - cost), strict=True))
        for row, body in enumerate(bodies.tolist()):
            if row in pairs:
                result.append(Attempt(image, body, found[pairs[row]], errors[row, pairs[row]]))
            else:
                result.append(Attempt(image, body, found[:0], np.full(len(model.skeleton), np.nan)))
    return result


def figures(tried: list[Attempt]) -> dict[str, Any]:
    errors = np.array([attempt.errors for attempt in tried])

    def mean(values: np.ndarray) -> float | None:
        return round(float(np.nanmean(values)), 2) if np.isfinite(values).any() else None

    return {
        "bodies": len(tried),
        "found": sum(len(attempt.found) for attempt in tried),
        "mean_error": mean(errors),
        "joint_errors": dict(zip(tried[0].found.skeleton.joints, map(mean, errors.T), strict=True)),
    }


def summary(result: dict[str, Any]) -> list[str]:
    errors = {**result["joint_errors"], "all joints": result["mean_error"]}
    return [
        f"Validation: found {result['found']} of {result['bodies']} bodies. Mean error in pixels:",
        *(
            f"  {name:<24}{'-' if error is None else f'{error:.2f}':>8}"
            for name, error in errors.items()
        ),
    ]


def write(
    folder: Path,
    images: list[LabelledImage],
    pictures: Pictures,
    histories: dict[str, list[dict[str, float]]],
) -> dict[str, Any]:
    """Validate the model in `folder`, and put the report beside it."""
    tried = attempts(Model(folder), images, pictures)
    result = figures(tried)
    (folder / FIGURES_FILE).write_text(json.dumps(result, indent=2), encoding="utf-8")
    _plot_losses(histories, folder / LOSS_FILE)
    tried.sort(key=lambda attempt: np.nanmean(attempt.errors) if attempt.found else np.inf)
    count = min(_COLUMNS, len(tried))
    rows = [
        np.hstack([_tile(attempt, title, pictures) for attempt in chosen[:count]])
        for title, chosen in (("best", tried), ("worst", tried[::-1]))
    ]
    (folder / SHEET_FILE).write_bytes(cv2.imencode(".png", np.vstack(rows)[..., ::-1])[1].tobytes())
    return result


def _plot_losses(histories: dict[str, list[dict[str, float]]], path: Path) -> None:
    figure = new_figure(5 * len(histories), 4)
    for axis, (name, history) in zip(
        figure.subplots(1, len(histories)), histories.items(), strict=True
    ):
        minutes = [point["seconds"] / 60 for point in history]
        for term in list(history[0])[1:] if history else ():
            axis.plot(minutes, [point[term] for point in history], label=term)
        axis.set(title=name, xlabel="minutes", ylabel="training loss", ylim=0)
        axis.legend()
    save_figure(figure, path)


def _tile(attempt: Attempt, title: str, pictures: Pictures) -> np.ndarray:
    """The prediction in colour, and the labels as white crosses."""
    box, shape = attempt.image.boxes[attempt.body], (_TILE, _TILE)
    fit = geometry.affine(
        geometry.centres(box), middle(shape), 0.8 * _TILE / geometry.sizes(box).max()
    )
    tile, found = pictures[attempt.image].view(fit, shape), attempt.found
    moved = Poses.of(
        found.skeleton, found.boxes * fit[0, 0], geometry.transform(fit, found.keypoints)
    )
    draw_poses([tile], moved)
    labelled = attempt.image.keypoints[attempt.body][attempt.image.visibility[attempt.body] > 0]
    for point in geometry.transform(fit, labelled).round().astype(int).tolist():
        cv2.drawMarker(tile, point, (255, 255, 255), cv2.MARKER_CROSS, 7)
    error = f"{np.nanmean(attempt.errors):.1f} px" if found else "missed"
    tile[:18] = 0
    caption = f"{title}, {error}: {attempt.image.name[-18:]}"
    cv2.putText(
        tile, caption, (3, 13), cv2.FONT_HERSHEY_SIMPLEX, 0.38, (255, 255, 255), 1, cv2.LINE_AA
    )
    return tile
