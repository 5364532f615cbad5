"""The design matrix: a sample's inputs, centred and scaled for training."""

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import for_slices
from knncli.encode.dense import Dense
from knncli.encode.inputs import InputLayer, Ramps
from knncli.learn.bins import fit_ramps
from knncli.learn.lookups import FittedLookup, fit_lookups
from knncli.learn.sample import Sample

# Scaled by this over the root of their number, a signal's ramps act like a Brownian motion prior.
ROUGHNESS = 4.0
RANK_SIZE = 3.0  # the range of a rank: uniform values then have a spread near 1
BINARY_SIZE, INDICATOR_SIZE = 2.0, 1.0  # the range of a two-valued number, and of a missing-value indicator
BLOCK_ROWS = 2048


@frozen
class Design:
    """The columns of `matrix` are the inputs, then each signal's rank, which is the mean of its ramps.

    A *signal* is a number, a date or one of a date's cycles. A *source* is a signal or a lookup; they are
    numbered in that order.
    """

    sample: Sample
    layer: InputLayer
    lookups: list[FittedLookup]
    matrix: Floats  # float32 (rows, columns), with out-of-fold target encodings
    sources: Ints  # (columns,)
    centre: Floats  # (inputs,): with `basis`, matrix = (inputs - centre) @ basis
    basis: Floats  # (inputs, columns)
    encoded: Ints  # the target-encoded columns
    in_sample: Floats  # float32 (rows, encoded): their values once these rows are the ones that vote

    @staticmethod
    def of(sample: Sample, random: np.random.Generator) -> "Design | None":
        """None if no feature varies."""
        ramps, lookups = fit_ramps(sample), fit_lookups(sample, random)
        if ramps is None and not lookups:
            return None
        layer = InputLayer(ramps, tuple(part.lookup for part in lookups))
        basis, sources = _basis(ramps, [lookup.table.shape[1] for lookup in layer.lookups])
        count, scales = len(basis), basis.diagonal()
        matrix = np.empty((len(sample.rows), len(sources)), np.float32)

        def fill(block: slice) -> None:
            inputs = layer.transform(sample.data.values, sample.rows[block])[0]
            matrix[block, :count], matrix[block, count:] = inputs * scales, inputs @ basis[:, count:]

        for_slices(fill, len(matrix), BLOCK_ROWS)
        encoded = _encoded_columns(ramps, lookups)
        in_sample = matrix[:, encoded]
        if len(encoded):
            matrix[:, encoded] = np.hstack([part.out_of_fold for part in lookups])
        means = matrix.mean(axis=0, dtype=float)
        matrix -= means.astype(np.float32)
        in_sample -= means[encoded].astype(np.float32)
        return Design(
            sample, layer, lookups, matrix, sources, means[:count] / scales, basis, encoded, in_sample
        )

    @property
    def signal_count(self) -> int:
        return 0 if self.layer.ramps is None else len(self.layer.ramps.features)

    @property
    def source_count(self) -> int:
        return self.signal_count + len(self.lookups)

    @property
    def source_features(self) -> Ints:
        """Each source's place in the schema: (sources,)."""
        signals = [] if self.layer.ramps is None else self.layer.ramps.features.tolist()
        return np.array(signals + [lookup.feature for lookup in self.layer.lookups])

    @property
    def blocks(self) -> Ints:
        """The sources, but with each rank in a block of its own: (columns,)."""
        inputs = len(self.basis)
        ranks = self.source_count + np.arange(len(self.sources) - inputs)
        return np.concatenate([self.sources[:inputs], ranks])

    def as_voters(self, rows: slice) -> Floats:
        """Some rows of the matrix, as the finished embedding will see them: float32 (rows, columns)."""
        block = self.matrix[rows].copy()
        block[:, self.encoded] = self.in_sample[rows]
        return block

    def on_inputs(self, weights: Floats, bias: Floats) -> Dense:
        """A layer that does to the inputs what weights ([members,] columns, outputs) do to the matrix."""
        folded = (self.basis @ weights).astype(np.float32)
        return Dense(folded, bias - (self.centre @ folded).reshape(bias.shape))


def _encoded_columns(ramps: Ramps | None, lookups: list[FittedLookup]) -> Ints:
    """Those that hold target encodings: the last few of some lookups."""
    end = 0 if ramps is None else len(ramps.input_signals)
    columns: list[int] = []
    for part in lookups:
        end += part.lookup.table.shape[1]
        columns += range(end - part.out_of_fold.shape[1], end)
    return np.array(columns, int)


def _basis(ramps: Ramps | None, lookup_widths: list[int]) -> tuple[Floats, Ints]:
    """The map from inputs to columns, (inputs, columns), and each column's source, (columns,)."""
    signals = np.empty(0, int) if ramps is None else ramps.signals
    flagged = np.empty(0, int) if ramps is None else ramps.flagged
    bins = np.bincount(signals)
    ranked = np.flatnonzero(bins > 1)
    looked_up = len(bins) + np.repeat(np.arange(len(lookup_widths)), lookup_widths)
    ramp_scales = np.where(bins > 1, ROUGHNESS / np.sqrt(bins), BINARY_SIZE)[signals]
    scales = np.concatenate([ramp_scales, np.full(len(flagged), INDICATOR_SIZE), np.ones(len(looked_up))])
    ranks = np.zeros((len(scales), len(ranked)))
    ranks[: len(signals)] = (signals[:, None] == ranked) * RANK_SIZE / bins[ranked]
    return np.hstack([np.diag(scales), ranks]), np.concatenate([signals, flagged, looked_up, ranked])
