"""Logistic regression."""

import numpy as np
from scipy import optimize, sparse, special


def fit(
    features: np.ndarray | sparse.csr_array,
    truths: np.ndarray,
    prior: np.ndarray | float = 0.0,
    firmness: float = 0.3,
    tolerance: float = 1e-6,
) -> np.ndarray:
    """The weights of (N, F) features, drawn towards `prior`. With no examples they are `prior`."""
    features, start = features.astype(float, copy=False), np.zeros(features.shape[1]) + prior

    def cost(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = features @ weights, weights - start
        loss = np.logaddexp(0, np.where(truths, -odds, odds)).sum() + firmness * away @ away / 2
        return loss, (special.expit(odds) - truths) @ features + firmness * away

    return optimize.minimize(cost, start, jac=True, method="L-BFGS-B", tol=tolerance).x
