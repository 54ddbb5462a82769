"""Tracks as the best paths through each frame's hypotheses, taken one after another."""

import numpy as np

from limbtrack.core.poses import NO_TRACK


def best_path(
    emissions: list[np.ndarray], transitions: list[np.ndarray]
) -> tuple[float, int, list[int]]:
    """The best run of states, which may start and end anywhere: its merit, first frame and states.

    `transitions[t]` is (states at t, states at t + 1).
    """
    merits, origins, best = np.zeros(0), [], (-np.inf, 0, 0)
    for frame, emission in enumerate(emissions):
        options = np.zeros((len(merits) + 1, len(emission)))  # the last row starts afresh
        options[:-1] = merits[:, None] + (transitions[frame - 1] if frame else 0)
        origins.append(np.where(options.max(axis=0) > 0, options.argmax(axis=0), -1))
        merits = emission + options.max(axis=0)
        if merits.max(initial=-np.inf) > best[0]:
            best = (float(merits.max()), frame, int(merits.argmax()))
    merit, frame, state = best
    states = []
    while merit > -np.inf and state >= 0:
        states.append(state)
        state, frame = int(origins[frame][state]), frame - 1
    return merit, frame + 1, states[::-1]


def peel(
    emissions: list[np.ndarray],
    transitions: list[np.ndarray],
    rivals: list[np.ndarray],
    least: float,
) -> list[np.ndarray]:
    """Each frame's track ids. A path takes its states and their `rivals` out of play."""
    emissions = [emission.astype(float) for emission in emissions]
    ids, count = [np.full(len(emission), NO_TRACK) for emission in emissions], 0
    while (path := best_path(emissions, transitions))[0] > least:
        for frame, state in enumerate(path[2], path[1]):
            ids[frame][state], emissions[frame][rivals[frame][state]] = count, -np.inf
        count += 1
    return ids
