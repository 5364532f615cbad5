"""Weigh the features for one column's vote, by neighbourhood components analysis (NCA).

Each checked row keeps a fixed list of candidate neighbours, so a step of descent needs no search.
"""

import numpy as np

from knncli.core.arrays import Floats

STEPS, STEP_SIZE = 30, 0.2  # of Adam, on the logarithms of the squared weights
DECAYS = 0.8, 0.95  # of Adam's two moments
PRIOR = 4.0  # rows' worth of pull towards the starting proportions
NORMAL_KURTOSIS = 3
FALL_OFF = 2.0  # at the start, the farthest candidate weighs e to this power less than the nearest
SMOOTHING = 0.02  # added to the right class's share before its logarithm is taken


def learn_weights(
    parts: Floats, votes: Floats, trends: Floats | None, row_weights: Floats
) -> tuple[Floats, float]:
    """What to multiply each feature's differences by, and how much of the trend to adjust by.

    parts: (rows, candidates, features), what each adds to a squared distance. votes: (rows, candidates).
    For a number, `votes` and `trends` hold the candidate's value and trend less the row's own. For classes,
    `votes` is 1 where the candidate has the row's class, and `trends` is None. row_weights: (rows,).
    """
    rows, parts = len(parts), parts.astype(np.float32)
    row_weights = (row_weights / row_weights.mean())[:, None]
    distances = np.sqrt(parts.sum(axis=2))
    span = float(np.ptp(distances, axis=1).mean())
    start = 2 * np.log(FALL_OFF / span) if span > 1e-9 else 0.0
    logs, strength = np.full(parts.shape[2], start), 1.0
    mean, mean_square = np.zeros(len(logs)), np.zeros(len(logs))
    for step in range(1, STEPS + 1):
        squares = np.exp(logs).astype(np.float32)
        distances = np.sqrt(parts @ squares) + 1e-6
        shares = np.exp(distances.min(axis=1, keepdims=True) - distances)
        shares /= shares.sum(axis=1, keepdims=True)
        if trends is not None:
            weighted = np.sqrt(row_weights) * shares
            strength = _best_strength((weighted * votes).sum(axis=1), (weighted * trends).sum(axis=1))
        values = votes if trends is None else votes - strength * trends
        voted = (shares * values).sum(axis=1, keepdims=True)
        # The slope of the negative log likelihood: of the right class, or of normal errors.
        if trends is None:
            slopes, kurtosis = -1 / (voted + SMOOTHING), NORMAL_KURTOSIS
        else:
            slopes = voted / (np.mean(row_weights * voted**2) + 1e-12)
            kurtosis = np.mean((row_weights * slopes * voted) ** 2)
        # Where a few rows make most of the error, there is only as much evidence as those few give.
        prior = PRIOR * max(kurtosis / NORMAL_KURTOSIS, 1)
        grad_squares = (row_weights * slopes * shares * (voted - values) / (2 * distances)).astype(np.float32)
        gradient = squares * np.tensordot(grad_squares, parts, 2) + prior * (logs - logs.mean())
        mean += (1 - DECAYS[0]) * (gradient / rows - mean)
        mean_square += (1 - DECAYS[1]) * ((gradient / rows) ** 2 - mean_square)
        spread = np.sqrt(mean_square / (1 - DECAYS[1] ** step)) + 1e-5
        logs -= STEP_SIZE * mean / (1 - DECAYS[0] ** step) / spread
    return np.exp(logs / 2), strength


def _best_strength(errors: Floats, trend_errors: Floats) -> float:
    """By least squares, between no adjustment and all of it. Both: (rows,)."""
    total = float(trend_errors @ trend_errors)
    return float(np.clip(errors @ trend_errors / total, 0, 1)) if total > 0 else 1.0
