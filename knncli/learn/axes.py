"""The features' own axes, which make neighbours look like the query, before NCA has weighed them."""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.learn.design import BLOCK_ROWS, Design
from knncli.learn.network import Ensemble

MOST_SOURCES = 64  # the least important others count only through the scores, which keeps the search quick
IMPORTANCE_POWER = 0.3  # under a half, so that a feature which the network made little of still gets a try
FIRST_SPREAD = 9.0  # of all the features' axes together; the vote falls off over a distance of 1
LEAST_SPREAD = 0.1  # assumed of a curve, so that a nearly constant one is not blown up


@frozen
class AxisTerms:
    """What the features' axes are weighted sums of: ramps, missing-value indicators and sketch columns."""

    columns: Ints  # (ramps + indicators,): the first terms, as columns of the design
    sketches: Floats  # float32 (rows, the other terms)
    axes: Ints  # (terms,), rising; a signal's ramps share one, and each other term has its own
    sources: Ints  # (terms,)
    first_weights: Floats  # (terms,)

    @staticmethod
    def of(design: Design, ensemble: Ensemble) -> "AxisTerms":
        importance, ramps = _importance(design, ensemble), design.layer.ramps
        signals = np.empty(0, int) if ramps is None else ramps.input_signals
        columns = np.flatnonzero(importance[signals])
        lookups = np.flatnonzero(importance[design.signal_count :])
        sketches = [design.lookups[at].sketch for at in lookups]
        sketched = np.repeat(design.signal_count + lookups, [sketch.shape[1] for sketch in sketches])
        sources = np.concatenate([signals[columns], sketched])

        ramp_count = 0 if ramps is None else np.count_nonzero(columns < len(ramps.signals))
        opens_axis = (np.diff(sources, prepend=-1) != 0) | (np.arange(len(sources)) >= ramp_count)
        axes = np.cumsum(opens_axis) - 1

        # A curve starts as the sum of its ramps, which is the rank, scaled to a spread of its importance.
        ramp_axes, spreads = axes[:ramp_count], np.ones(len(sources))
        summing = np.eye(axes[-1] + 1, dtype=np.float32)[ramp_axes]
        curves = design.matrix[:BLOCK_ROWS, columns[:ramp_count]] @ summing
        spreads[:ramp_count] = np.maximum(curves.std(axis=0), LEAST_SPREAD)[ramp_axes]
        stacked = np.hstack([design.matrix[:, :0], *sketches])
        return AxisTerms(columns, stacked, axes, sources, importance[sources] / spreads)

    def values(self, design: Design, rows: Ints) -> Floats:
        """float32 (rows, terms)."""
        inputs = design.matrix.take(rows, axis=0).take(self.columns, axis=1)
        return np.hstack([inputs, self.sketches[rows]]) if self.sketches.shape[1] else inputs

    def axis_weights(self, weights: Floats) -> Floats:
        """The float32 matrix (terms, axes) that has the terms' weights, (terms,), in their places."""
        matrix = np.zeros((len(self.axes), self.axes[-1] + 1), np.float32)
        matrix[np.arange(len(self.axes)), self.axes] = weights
        return matrix


def _importance(design: Design, ensemble: Ensemble) -> Floats:
    """Each source's first spread, by how much it moves the first layer; 0 if it gets no axis. (sources,)."""
    variances = np.square(ensemble.first_weights).sum(axis=(0, 2)) * design.matrix[:BLOCK_ROWS].var(axis=0)
    importance = np.bincount(design.sources, variances) ** IMPORTANCE_POWER + 1e-12
    emphasised = design.sample.data.weights[design.source_features] > 1
    kept = emphasised | (np.argsort(np.argsort(-importance, kind="stable")) < MOST_SOURCES)
    return kept * importance * (FIRST_SPREAD / np.linalg.norm(importance[kept]))
