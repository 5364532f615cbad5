"""The inputs of a learned embedding: ramps for numbers and dates, lookup tables for all else."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.dense import Dense
from knncli.encode.features import Values
from knncli.encode.scaling import VectorScale
from knncli.encode.terms import tfidf
from knncli.read.date_fields import SECONDS_A_DAY

# The signals that a feature can give: its value, or a date's place in a cycle. Model files hold these codes.
VALUE, WEEKDAY, SEASON, HOUR = range(4)
DAYS_A_YEAR = 365.2425
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday, and Monday is 0
FARTHEST = 1e6  # in training ranges; a value that lies farther out counts as this far


def signal_of(values: Floats, cycle: int) -> Floats:
    """values: (rows,), numbers or seconds since 1970, NaN where missing. Returns (rows,)."""
    if cycle == VALUE:
        return values
    days = np.floor(values / SECONDS_A_DAY)
    if cycle == WEEKDAY:
        return (days + EPOCH_WEEKDAY) % 7
    if cycle == SEASON:
        return days % DAYS_A_YEAR
    return values % SECONDS_A_DAY


@frozen
class Ramps:
    """Piecewise-linear encoding (Gorishniy et al., 2022) of all the numbers and dates at once.

    Each signal has a ramp per bin, which rises from 0 to 1 across it. The inputs are all the ramps,
    then a missing-value indicator for each of the `flagged` signals.
    """

    features: Ints  # (signals,): places in the schema
    cycles: Ints  # (signals,): VALUE, WEEKDAY, SEASON or HOUR
    fills: Floats  # (signals,): what a missing value counts as
    lows: Floats  # (signals,): with `highs`, the training range
    highs: Floats
    signals: Ints  # (ramps,): whose ramp it is
    starts: Floats  # (ramps,)
    widths: Floats  # (ramps,)
    flagged: Ints  # (indicators,)

    @property
    def input_signals(self) -> Ints:
        """The signal of each input: (ramps + indicators,)."""
        return np.concatenate([self.signals, self.flagged])

    def transform(self, values: Sequence[Values], rows: Ints | slice) -> tuple[Floats, Floats]:
        """The inputs, (rows, ramps + indicators), and the overshoot, (rows, 2 * signals).

        The overshoot is in training ranges: how far each signal is below its own, then how far above.
        """
        pairs = zip(self.features.tolist(), self.cycles.tolist(), strict=True)
        signals = np.array([signal_of(values[at][rows], cycle) for at, cycle in pairs], float).T
        missing = np.isnan(signals)
        np.copyto(signals, self.fills, where=missing)
        inside, spans = signals.clip(self.lows, self.highs), self.highs - self.lows
        excess = (signals - inside).clip(-FARTHEST * spans, FARTHEST * spans) / spans
        ramps = inside.take(self.signals, axis=1)
        ramps -= self.starts
        ramps.clip(0, self.widths, out=ramps)
        ramps /= self.widths
        overshoot = np.concatenate([np.minimum(excess, 0), np.maximum(excess, 0)], axis=1)
        return np.concatenate([ramps, missing[:, self.flagged]], axis=1), overshoot


@frozen
class Lookup:
    """The inputs of a category, tag list, text or vector: its usual encoding times a table.

    The table has a row per category code (MISSING and UNSEEN come last, where those negative codes
    index), per column of `tfidf`, or per dimension of the vector.
    """

    feature: int  # its place in the schema
    table: Floats  # float32 (codes, terms or dimensions; inputs)
    idfs: Floats | None = None  # for tags and text

    @cached_property
    def _projection(self) -> Dense:
        return Dense(self.table, np.zeros(self.table.shape[1]))

    def transform(self, values: Values) -> Floats:
        """(rows, inputs)."""
        if self.idfs is not None:
            vectors = tfidf(values, self.idfs)
            # In the table's own type, or SciPy would convert the whole table for every query.
            return csr.with_data(vectors, vectors.data.astype(self.table.dtype)) @ self.table
        if values.ndim == 1:
            return self.table[values]
        return self._projection.apply(unit_vectors(values))


def unit_vectors(vectors: Floats) -> Floats:
    """vectors: (rows, dimensions). A missing one becomes zeros."""
    return VectorScale(vectors.shape[1], length=1.0, fill=0.0).apply(vectors)


@frozen
class InputLayer:
    """The inputs of `ramps`, then those of each lookup."""

    ramps: Ramps | None  # None without numbers or dates
    lookups: tuple[Lookup, ...]

    @cached_property
    def features(self) -> Ints:
        """Each input's place in the schema: (inputs,)."""
        parts = [] if self.ramps is None else [self.ramps.features[self.ramps.input_signals]]
        return np.concatenate(parts + [np.full(part.table.shape[1], part.feature) for part in self.lookups])

    def transform(self, values: Sequence[Values], rows: Ints | slice) -> tuple[Floats, Floats]:
        """The inputs, (rows, inputs), and the overshoot of `Ramps.transform`."""
        parts = [lookup.transform(values[lookup.feature][rows]) for lookup in self.lookups]
        if self.ramps is None:
            return np.concatenate(parts, axis=1, dtype=float), np.empty((len(parts[0]), 0))
        ramps, overshoot = self.ramps.transform(values, rows)
        return np.concatenate([ramps, *parts], axis=1) if parts else ramps, overshoot
