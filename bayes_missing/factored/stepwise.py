"""Choose a few of many regressors."""

import numpy as np


def forward_selection(design: np.ndarray, responses: np.ndarray, count: int) -> list[int]:
    """Give the positions of at most `count` rows of `design`, after the constant in the first.

    Each step takes the one that most reduces the responses' residual sums of squares.
    """
    stacked = np.vstack([design, responses])
    stacked = stacked - stacked.mean(axis=1, keepdims=True)
    gram, size, chosen = stacked @ stacked.T, len(design), []
    floor = 1e-8 * design.shape[1]
    for _ in range(count):
        left = gram.diagonal()[:size]
        gains = np.where(left > floor, (gram[size:, :size] ** 2).sum(axis=0) / left.clip(floor), 0)
        if not gains.any():
            break
        chosen.append(k := int(gains.argmax()))
        gram = gram - np.outer(gram[k], gram[k]) / gram[k, k]
    return [0, *sorted(chosen)]
