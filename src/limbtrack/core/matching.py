"""One-to-one matching."""

import lap  # SciPy has this too, but takes longer to import than a short clip takes to track
import numpy as np


def best_pairs(merit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns of the pairs with the greatest total merit. Only positive ones count."""
    if not merit.size:
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    partners, _ = lap.lapjv(-np.fmax(merit, 0), extend_cost=True, return_cost=False)
    rows = np.flatnonzero(partners >= 0)
    rows = rows[merit[rows, partners[rows]] > 0]
    return rows, partners[rows].astype(np.intp)
