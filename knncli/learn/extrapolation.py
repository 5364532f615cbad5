"""Whether a feature's effect on a number carries on past its training range, and how steeply."""

import numpy as np

from knncli.core.arrays import Floats
from knncli.encode.inputs import VALUE, signal_of
from knncli.learn.additive import AdditiveFit
from knncli.learn.design import Design

EXTREME, NEXT_TO_EXTREME = 0.15, 0.35  # shares of the rows, at either end of a signal
FEWEST_EXTREME = 3
EVIDENCE = 3.0  # standard errors by which the extremes must follow the slope
# Among correlated signals, a value that is extreme in just one is more likely a slip than news. So a signal
# is extrapolated only if it has an effect of this many standard deviations, or is independent of the others.
MAJOR_EFFECT, CORRELATED = 0.35, 0.7
MOST_EXTRAPOLATED = 12  # signals, those with the largest effects


def outer_slopes(design: Design, additive: AdditiveFit) -> Floats:
    """The trend's rise per training range, below each signal's range and then above it: (2 * signals,)."""
    sample, ramps, count = design.sample, design.layer.ramps, len(additive.targets)
    slopes = np.zeros((2, design.signal_count))
    if ramps is None:
        return slopes.ravel()
    weights = additive.ridge.weights(additive.targets, additive.penalty)
    residuals = additive.ridge.residuals(additive.targets, additive.penalty)
    by_signal = (design.sources[:, None] == np.arange(design.signal_count)) * weights[:, None]
    effects = design.matrix[:count] @ by_signal.astype(np.float32)
    effects -= effects.mean(axis=0)
    sizes = effects.std(axis=0)
    scores = effects / (sizes + 1e-12)
    correlated = (np.abs(scores.T @ scores) > CORRELATED * count).sum(axis=0) > 1
    sizes *= (ramps.cycles == VALUE) & ((sizes > MAJOR_EFFECT) | ~correlated)
    for signal in np.argsort(-sizes, kind="stable")[: min(MOST_EXTRAPOLATED, np.count_nonzero(sizes))]:
        values = signal_of(sample.data.values[ramps.features[signal]][sample.rows[:count]], VALUE)
        x = (values - ramps.lows[signal]) / (ramps.highs[signal] - ramps.lows[signal])
        known = ~np.isnan(x)
        partial_residuals = (residuals + effects[:, signal])[known]
        slopes[:, signal] = (
            -_upper_slope(-x[known], partial_residuals),
            _upper_slope(x[known], partial_residuals),
        )
    return slopes.ravel() * additive.unit


def _upper_slope(x: Floats, y: Floats) -> float:
    """The slope of y at the top of x, both (rows,), if it predicts the held-out highest rows; else 0."""
    extreme = max(FEWEST_EXTREME, int(EXTREME * len(x)))
    if len(x) < 3 * extreme:
        return 0.0
    ordered = np.sort(x)
    outer = x >= ordered[-extreme]
    inner = ~outer & (x >= ordered[-extreme - max(extreme, int(NEXT_TO_EXTREME * len(x)))])
    expected = _slope(x[inner], y[inner])[0]
    found, error = _slope(x[outer], y[outer])
    if found * np.sign(expected) <= max(EVIDENCE * error, abs(expected) / 2):
        return 0.0
    return min(expected, found, key=abs)


def _slope(x: Floats, y: Floats) -> tuple[float, float]:
    """The least-squares slope of y on x, both (rows,), and its standard error."""
    if len(x) < FEWEST_EXTREME or not (spread := float(np.var(x)) * len(x)) > 1e-18:
        return 0.0, np.inf
    x, y = x - x.mean(), y - y.mean()
    slope = float(x @ y / spread)
    return slope, float(np.sqrt(np.square(y - slope * x).sum() / (len(x) - 2) / spread))
