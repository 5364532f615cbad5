"""Fit the piecewise-linear encoding of numbers and dates: quantile bins."""

import numpy as np

from knncli.core.arrays import Floats
from knncli.encode import kinds
from knncli.encode.inputs import HOUR, SEASON, VALUE, WEEKDAY, Ramps, signal_of
from knncli.learn.sample import BIN_BUDGET, MOST_BINS, Sample

FEWEST_BINS = 2
FEWEST_MISSING = 5  # rows, for an indicator; fewer would only be each other's sole neighbours
BINS_PER_ROOT_ROW = 0.75
# A cycle is offered once the dates span this many seconds. In less, it would only repeat the date itself.
CYCLE_SPANS = {VALUE: 0, HOUR: 86_400, WEEKDAY: 7 * 86_400, SEASON: 366 * 86_400}


def fit_ramps(sample: Sample) -> Ramps | None:
    """None if no number or date varies."""
    signals = []  # each a feature's place, a cycle, and the values
    for at in sample.features:
        feature = sample.data.features[at]
        if feature.is_numeric:
            values = sample.data.values[at][sample.rows]
            span = _span(values)
            cycles = CYCLE_SPANS if feature.kind == kinds.DATE else {VALUE: 0}
            for cycle, least_span in cycles.items():
                if span > least_span and _span(column := signal_of(values, cycle)) > 0:
                    signals.append((at, cycle, column))
    if not signals:
        return None
    affordable = min(MOST_BINS, BIN_BUDGET / len(signals), BINS_PER_ROOT_ROW * len(sample.rows) ** 0.5)
    features, cycles_of, columns = zip(*signals, strict=True)
    known = [np.sort(column[~np.isnan(column)]) for column in columns]
    edges = [_bin_edges(values, max(FEWEST_BINS, int(affordable))) for values in known]
    return Ramps(
        features=np.array(features),
        cycles=np.array(cycles_of),
        fills=np.array([values[len(values) // 2] for values in known]),
        lows=np.array([values[0] for values in known]),
        highs=np.array([values[-1] for values in known]),
        signals=np.repeat(np.arange(len(edges)), [len(own) - 1 for own in edges]),
        starts=np.concatenate([own[:-1] for own in edges]),
        widths=np.concatenate([np.diff(own) for own in edges]),
        flagged=np.flatnonzero([len(values) + FEWEST_MISSING <= len(sample.rows) for values in known]),
    )


def _span(values: Floats) -> float:
    """The range, ignoring NaN."""
    return np.fmax.reduce(values) - np.fmin.reduce(values)


def _bin_edges(values: Floats, bins: int) -> Floats:
    """At most `bins` + 1 of the values (rows,), rising from the least to the greatest."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= bins + 1:
        return distinct
    # A value that fills most rows, often 0, must not use up the bins.
    cumulative = np.cumsum(np.minimum(counts, len(values) / bins))
    inner = np.searchsorted(cumulative, np.arange(1, bins) * cumulative[-1] / bins, side="right")
    return np.unique(distinct[[0, *inner, -1]])
