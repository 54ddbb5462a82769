"""One articulated figure: its joints at a moment of its stride, and its picture."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from limbtrack.core.human import BODY

Colour = tuple[int, int, int]
STRIDE_LENGTH = 0.8  # body heights covered in one cycle of both legs
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class Outfit:
    shirt: Colour
    trousers: Colour
    skin: Colour = (222, 170, 135)
    hair: Colour = (60, 40, 30)


def pose(phase: float, heading: float) -> np.ndarray:
    """(23, 3) joints as x, y and depth, in body heights from the point under the hips.

    A heading of 0 faces right, and a quarter turn faces away from the camera.
    """
    # Built as (forward, left, up).
    joints = {"nose": (0.062, 0, 0.92), "neck": (0.005, 0, 0.85), "head_top": (0.01, 0, 1.0)}
    for side, sign in (("left", 1), ("right", -1)):
        cycle = phase + (0 if sign > 0 else np.pi)
        thigh = 0.08 + 0.38 * np.sin(cycle)
        shin = thigh - 0.1 - 0.85 * max(np.cos(cycle + 0.5), 0) ** 2
        arm = -0.42 * np.sin(cycle)
        hip, shoulder = np.array([0, sign * 0.052, 0.525]), np.array([0, sign * 0.1, 0.81])
        knee, elbow = hip + _hanging(0.24, thigh), shoulder + _hanging(0.17, arm, sign * 0.015)
        ankle = knee + _hanging(0.24, shin)
        parts = {
            "eye": (0.046, sign * 0.02, 0.94), "ear": (0, sign * 0.048, 0.93),
            "shoulder": shoulder, "elbow": elbow, "wrist": elbow + _hanging(0.16, 1.2 * arm + 0.45),
            "hip": hip, "knee": knee, "ankle": ankle,
            "heel": ankle + _hanging(0.035, 0.7 * shin - 0.7),
            "toe": ankle + _hanging(0.1, 0.7 * shin + 1.25),
        }  # fmt: skip
        joints |= {f"{side}_{name}": tuple(point) for name, point in parts.items()}
    forward, left, up = np.array([joints[name] for name in BODY.joints]).T
    cos, sin = np.cos(heading), np.sin(heading)
    x, depth = forward * cos - left * sin, forward * sin + left * cos
    return np.column_stack([x, up.min() - up - 0.015, depth])


def _hanging(length: float, angle: float, sideways: float = 0.0) -> np.ndarray:
    return np.array([length * np.sin(angle), sideways, -length * np.cos(angle)])


def box(joints: np.ndarray, height: float) -> np.ndarray:
    """The box around what `draw` paints."""
    margin = height * np.array([0.035, 0.012])
    return np.concatenate([joints[:, :2].min(axis=0) - margin, joints[:, :2].max(axis=0) + margin])


def draw(canvas: np.ndarray, joints: np.ndarray, height: float, outfit: Outfit) -> None:
    """Paint a figure whose (23, 3) joints are in pixels, far limbs first."""
    at = dict(zip(BODY.joints, joints, strict=True))

    def stroke(points: list[np.ndarray], width: float, colour: Colour, shade: float = 1) -> None:
        path = (np.array(points)[:, :2] * 2**_SUBPIXEL_BITS).round().astype(np.int32)
        thickness = max(round(width * height), 1)
        for extra, light in ((0, 0.72), (-max(thickness // 4, 1), 1.0)):
            tone = [channel * shade * light for channel in colour]
            if thickness + extra > 0:
                cv2.polylines(
                    canvas, [path], False, tone, thickness + extra, cv2.LINE_AA, _SUBPIXEL_BITS
                )

    def limb(side: str, *parts: str) -> list[np.ndarray]:
        return [at[f"{side}_{part}"] for part in parts]

    def arm(side: str, shade: float) -> None:
        stroke(limb(side, "elbow", "wrist"), 0.042, outfit.skin, shade)
        stroke(limb(side, "shoulder", "elbow"), 0.055, outfit.shirt, shade)

    far, near = sorted(("left", "right"), key=lambda side: -at[f"{side}_hip"][2])
    arm(far, 0.8)
    for side, shade in ((far, 0.8), (near, 1.0)):
        stroke(limb(side, "ankle", "heel", "toe"), 0.032, (45, 42, 40), shade)
        stroke(limb(side, "hip", "knee", "ankle"), 0.068, outfit.trousers, shade)
    head = (at["left_ear"] + at["right_ear"]) / 2
    stroke([at["neck"], head], 0.05, outfit.skin, 0.9)
    chest, waist = (
        np.array([at[f"{far}_{part}"], at[f"{near}_{part}"]]) for part in ("shoulder", "hip")
    )
    chest = 0.55 * chest + 0.45 * chest.mean(axis=0) + [0, 0.03 * height, 0]
    waist = 0.7 * waist + 0.3 * waist.mean(axis=0) - [0, 0.04 * height, 0]
    stroke([chest[0], waist[0], waist[1], chest[1], chest[0]], 0.125, outfit.shirt)
    face = 0.75 * head + 0.25 * at["nose"] + [0, 0.01 * height, 0]
    crown = 1.1 * head - 0.1 * at["nose"] - [0, 0.014 * height, 0]
    spheres = [(crown, 0.112, outfit.hair), (face, 0.095, outfit.skin)]
    for centre, width, colour in spheres[:: 1 if at["nose"][2] < head[2] + 0.02 * height else -1]:
        stroke([centre, centre], width, colour)
    for eye in (at["left_eye"], at["right_eye"]):
        if eye[2] < head[2]:
            stroke([eye, eye], 0.012, (30, 25, 25))
    arm(near, 0.93)
