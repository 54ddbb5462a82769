"""CMU motion capture, from ASF/AMC text to joints seen from the side."""

import re
import tarfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from limbtrack.core.skeleton import Skeleton

RATE = 120
HELD_OUT = ("05", "08", "16", "38", "43")  # subjects that the prior is tested on
_ENDS = {"hip": "hipjoint", "knee": "femur", "ankle": "tibia"}  # the bone that ends at each
_BONES = {f"{side}_{j}": side[0] + bone for j, bone in _ENDS.items() for side in ("left", "right")}
SKELETON = Skeleton.with_mirrored_names((*_BONES, "neck"))


class Motion(NamedTuple):
    kind: str  # "walk" or "other"
    subject: str
    name: str
    joints: np.ndarray  # (frames, J, 2) in body heights: along the travel, and down


def read(archive: Path) -> list[Motion]:
    with tarfile.open(archive) as tar:
        texts = {
            PurePosixPath(m.name): tar.extractfile(m).read().decode() for m in tar if m.isfile()
        }
    skeletons = {path.stem: text for path, text in texts.items() if path.suffix == ".asf"}
    return [
        Motion(
            path.parent.name, subject, path.stem, _from_the_side(_joints(skeletons[subject], text))
        )
        for path, text in sorted(texts.items())
        if path.suffix == ".amc" and (subject := path.stem.split("_")[0])
    ]


def _joints(asf: str, amc: str) -> np.ndarray:
    def channel(bone: str) -> np.ndarray:
        return np.array([line.split() for line in re.findall(rf"^{bone} (.*)", amc, re.M)], float)

    definitions, hierarchy = asf.split(":bonedata")[1].split(":hierarchy")
    bones = {}
    for block in re.findall(r"begin(.*?)end", definitions, re.S):
        fields = {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}
        bones[fields["name"][0]] = fields
    root = channel("root")
    ends, turns = {"root": root[:, :3]}, {"root": Rotation.from_euler("xyz", root[:, 3:], True)}
    for parent, *children in filter(None, map(str.split, hierarchy.splitlines())):
        for name in children:
            bone, angles = bones[name], np.zeros((len(root), 3))
            if "dof" in bone:
                angles[:, ["xyz".index(axis[1]) for axis in bone["dof"]]] = channel(name)
            axis = Rotation.from_euler("xyz", np.array(bone["axis"][:3], float), True)
            turns[name] = (
                turns[parent] * axis * Rotation.from_euler("xyz", angles, True) * axis.inv()
            )
            step = np.array(bone["direction"], float) * float(bone["length"][0])
            ends[name] = ends[parent] + turns[name].apply(step)
    return np.stack([ends[bone] for bone in (*_BONES.values(), "thorax")], axis=1)


def _from_the_side(joints: np.ndarray) -> np.ndarray:
    hips = joints[:, :2].mean(axis=1)
    across = (joints[:, 0] - joints[:, 1]).mean(axis=0)
    travel = (hips[-1] - hips[0] + 1e-3 * np.cross(across, [0, 1, 0])) * [1, 0, 1]
    height = np.linalg.norm(joints[0, [2, 4]] - joints[0, [0, 2]], axis=1).sum() / 0.49
    return np.stack([joints @ travel / np.linalg.norm(travel), -joints[..., 1]], axis=-1) / height
