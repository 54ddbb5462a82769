"""Fit the hierarchical GPLVM of the walking cycle, leaving some subjects out to test it on.

python recipes/fit_gait.py DATA/mocap.tar.xz
"""

import sys
from dataclasses import asdict, replace
from pathlib import Path

import mocap
import numpy as np
from scipy import linalg, optimize

from limbtrack.tracking import gait
from limbtrack.tracking.gait import GaitPrior

LATENT, SAMPLES, WALKS_EACH = 2, 16, 2
# Each kernel parameter's start, and bounds that keep the latent space from collapsing.
KERNEL = np.array([
    (0.05, 0.01, 0.1), (3e-3, 2e-3, 0.1), (1, 0.5, 2), (2.5, 2, 4),
    (0.02, 0.01, 0.3), (0.3, 0.1, 1), (2e-3, 1e-3, 0.1),
])  # fmt: skip


def angles(joints: np.ndarray) -> np.ndarray:
    bones = np.concatenate(
        [joints[:, 2:6] - joints[:, :4], joints[:, 6:] - joints[:, :2].mean(1)[:, None]], 1
    )
    return np.arctan2(bones[..., 0], bones[..., 1] * [1, 1, 1, 1, -1])


def one_cycle(joints: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray] | None:
    """Times and poses of a cycle, which starts when the left ankle passes the right."""
    lead = joints[:, 4, 0] - joints[:, 5, 0]
    passes = np.flatnonzero((lead[:-1] < 0) & (lead[1:] >= 0))
    if len(passes) < 2:
        return None
    start, end = passes[len(passes) // 2 - 1 :][:2]
    # Equal times in every walk would let the latent points gather in clumps.
    times = (np.arange(SAMPLES) + rng.random()) / SAMPLES
    chosen = angles(joints)[(start + times * (end - start)).round().astype(int)]
    return times, np.hstack([np.sin(chosen), np.cos(chosen)])


def _process(covariance: np.ndarray, values: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """A Gaussian process's negative log-likelihood, and its gradients by both arguments."""
    factor = linalg.cho_factor(covariance)
    inverse, columns = linalg.cho_solve(factor, np.eye(len(values))), values.shape[1]
    weights = inverse @ values
    cost = columns * np.log(factor[0].diagonal()).sum() + (values * weights).sum() / 2
    return cost, (columns * inverse - weights @ weights.T) / 2, weights


def objective(unknowns: np.ndarray, data: GaitPrior) -> tuple[float, np.ndarray]:
    """Of the logarithms of the kernel's parameters, and then the latent points."""
    kernel, latents = np.exp(unknowns[: len(KERNEL)]), unknowns[len(KERNEL) :].reshape(-1, LATENT)
    prior, times = replace(data, latents=latents, kernel=kernel), data.times
    low, by_poses, _ = _process(prior.pose_covariance(), data.poses - data.poses.mean(axis=0))
    high, by_times, by_latents = _process(prior.time_covariance(), latents)
    signal = by_poses * kernel[0] * gait.closeness(latents, latents)
    shared = by_times * kernel[2] * gait.periodic(times, times, kernel[3])
    own = by_times * kernel[4] * gait.smooth(times, kernel[5]) * (data.walks[:, None] == data.walks)
    apart = times[:, None] - times
    by_kernel = [
        signal.sum(), kernel[1] * by_poses.trace(),
        shared.sum(), (shared * 4 * (np.sin(np.pi * apart) / kernel[3]) ** 2).sum(),
        own.sum(), (own * (apart / kernel[5]) ** 2).sum(), kernel[6] * by_times.trace(),
    ]  # fmt: skip
    by_latents = by_latents + 2 * (signal @ latents - signal.sum(axis=1)[:, None] * latents)
    return low + high, np.append(by_kernel, by_latents)


def fit(cycles: list[tuple[np.ndarray, np.ndarray]]) -> GaitPrior:
    times, poses = map(np.concatenate, zip(*cycles, strict=True))
    walks = np.arange(len(cycles)).repeat(SAMPLES)
    # The poses' first two principal components make a figure of eight, which crosses itself.
    latents = 1.4 * np.column_stack([np.cos(2 * np.pi * times), np.sin(2 * np.pi * times)])
    data = GaitPrior(times, walks, latents, poses, KERNEL[:, 0])
    best = optimize.minimize(
        objective, np.append(np.log(data.kernel), data.latents), (data,), "L-BFGS-B", jac=True,
        bounds=[*np.log(KERNEL[:, 1:]), *[(None, None)] * latents.size], options={"maxiter": 300},
    ).x  # fmt: skip
    return replace(
        data, kernel=np.exp(best[: len(KERNEL)]), latents=best[len(KERNEL) :].reshape(-1, LATENT)
    )


if __name__ == "__main__":
    by_subject, rng = {}, np.random.default_rng(0)
    for motion in mocap.read(Path(sys.argv[1])):
        if motion.kind == "walk" and motion.subject not in mocap.HELD_OUT:
            cycle = one_cycle(motion.joints, rng)
            by_subject.setdefault(motion.subject, []).extend([] if cycle is None else [cycle])
    prior = fit([cycle for cycles in by_subject.values() for cycle in cycles[:WALKS_EACH]])
    np.savez(gait.FILE, **{name: value.astype(np.float32) for name, value in asdict(prior).items()})
    print(f"{len(by_subject)} subjects, {len(prior.times)} poses, kernel {prior.kernel.round(4)}")
