"""Scalers for number and vector columns, fitted on training rows."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import for_slices, slices
from knncli.read.numbers import are_all_within

LARGEST_COORDINATE = 1e150  # its square is still a float64
LARGE_OFFSET = 4  # in ranges of the column; a smaller offset costs too few digits to matter
SAFE_ULPS = 8  # float64 surely holds a decimal place that is this many of its own steps wide
COLUMNS_AT_ONCE = 32  # with ROWS_AT_ONCE, so that a block is transposed inside the cache
ROWS_AT_ONCE = 4096
VALUES_AT_ONCE = 1 << 18  # a narrow table takes more rows, to be worth a thread
TUKEY_FENCE = 1.5  # in interquartile ranges
BEYOND_FENCE = 0.25  # the most that outliers add on each side, as a share of the range between the fences
TYPICAL_QUANTILE = 0.9  # a tenth of the vectors may be outliers without flattening the others


@frozen
class Origin:
    """Takes a large offset out of a column, and with it the rounding error that the offset brought in.

    1000000005.1 - 1000000000 is 5.10000002 in floats. Rounding to the decimals that every training
    value has restores 5.1, so rows that tied without the offset still tie.
    """

    offset: float = 0.0
    decimals: int | None = None

    @staticmethod
    def fit(values: Floats, low: float, high: float) -> "Origin":
        """values: (rows,), from `low` to `high`, with none missing."""
        nearest_to_zero = low if low > 0 else high
        if low <= 0 <= high or abs(nearest_to_zero) < LARGE_OFFSET * (high - low):
            return Origin()
        offset = float(np.trunc(nearest_to_zero))
        decimals = int(-np.log10(SAFE_ULPS * np.spacing(max(-low, high))))
        if offset and decimals > 0 and _shift_and_round(values, offset, 10.0**decimals)[1].all():
            return Origin(offset, decimals)
        return Origin(offset)

    def remove(self, values: Floats) -> Floats:
        """values: any shape."""
        if self.decimals is None:
            return values - self.offset if self.offset else values
        return _shift_and_round(values, self.offset, 10.0**self.decimals)[0]


def _shift_and_round(values: Floats, offset: Floats | float, steps: Floats | float) -> tuple[Floats, Bools]:
    """`values - offset`, rounded to 1 / `steps` wherever that removes only float error; and where it did."""
    shifted = values - offset
    rounded = np.rint(shifted * steps) / steps
    within_error = np.abs(rounded - shifted) <= np.abs(np.spacing(values + 0.0))
    return np.where(within_error, rounded, shifted), within_error


@frozen
class Fences:
    """Tukey's fences. Values beyond them are drawn in, so that one huge value does not flatten the rest."""

    low: float
    high: float

    @staticmethod
    def fit(values: Floats) -> "Fences":
        """values: (rows,), of which at least two differ and none is missing."""
        ordered = np.sort(values)
        if ordered[len(ordered) // 4] == ordered[-1 - len(ordered) // 4]:  # most rows have one value
            ordered = np.unique(ordered)
        first, third = ordered[len(ordered) // 4], ordered[-1 - len(ordered) // 4]
        margin = TUKEY_FENCE * (third - first)
        return Fences(float(max(ordered[0], first - margin)), float(min(ordered[-1], third + margin)))

    def apply(self, values: Floats) -> Floats:
        """values: any shape. Unlike clipping, this keeps the outliers in order."""
        inside, room = np.clip(values, self.low, self.high), BEYOND_FENCE * (self.high - self.low)
        excess = values - inside
        return inside + excess * (room / (room + np.abs(excess)))


@frozen
class Scale:
    """One number column's imputer and scaler: (value or `fill` - `centre`) * `factor`.

    The fences and the origin are applied first, in that order.
    """

    origin: Origin
    fill: float
    centre: float
    factor: float
    fences: Fences | None = None

    @staticmethod
    def fit(values: Floats, kind: str, *, centred: bool, fenced: bool = False) -> "Scale | None":
        """values: (rows,), NaN where missing. `kind` is a value of --scale. None for a constant column.

        Only an angular metric needs the values `centred`; the others do not depend on where zero lies.
        """
        rows, low, high = len(values), float(values.min()), float(values.max())
        if np.isnan(low):
            values = values[~np.isnan(values)]
            low, high = float(values.min(initial=np.inf)), float(values.max(initial=-np.inf))
        if not low < high:
            return None
        fences = Fences.fit(values) if fenced else None
        if fences is not None:
            values = fences.apply(values)
            low, high = float(values.min()), float(values.max())
        origin = Origin() if centred and kind == "none" else Origin.fit(values, low, high)
        values = origin.remove(values)
        mean = float(values.mean())
        if kind == "none":
            centre, spread = 0.0, 1.0
        elif kind == "range":
            centre, top = origin.remove(np.array([low, high])).tolist()
            spread = top - centre
        else:
            centre, spread = _centre_and_spread(values, kind, mean, high - low, rows)
        factor = 1 / max(spread, 1 / LARGEST_COORDINATE)
        return Scale(origin, mean, centre if centred else 0.0, factor, fences)


def _centre_and_spread(known: Floats, kind: str, mean: float, span: float, rows: int) -> tuple[float, float]:
    """For --scale standard and robust. `span` is the largest value less the smallest.

    known: the values of `rows` rows, less the missing. Those count as the mean, as after an imputer.
    """
    relative = (known - mean) / span  # so that squaring neither overflows nor underflows
    deviation = float(np.sqrt(np.einsum("i,i", relative, relative) / rows) * span)
    if kind != "robust":
        return mean, deviation
    first, median, third = np.quantile(np.append(known, np.full(rows - len(known), mean)), [0.25, 0.5, 0.75])
    return float(median), float(third - first) or deviation


@frozen
class StackedScales:
    """Several columns' scales as arrays, so that a single row costs a few NumPy calls in all."""

    fences: dict[int, Fences]  # by column
    offsets: Floats | None  # (columns, 1); None if all are 0
    rounded: Ints  # the columns whose origin has decimals
    steps: Floats  # (rounded, 1): ten to the power of those decimals
    centres: Floats | None  # (columns, 1); None if all are 0
    factors: Floats  # (columns, 1)
    scaled_fills: Floats  # (columns, 1)

    @staticmethod
    def of(scales: Sequence[Scale]) -> "StackedScales":
        table = np.array([(scale.origin.offset, scale.fill, scale.centre, scale.factor) for scale in scales])
        offsets, fills, centres, factors = table.T[:, :, None]
        origins = enumerate(scale.origin for scale in scales)
        steps = {at: 10.0**origin.decimals for at, origin in origins if origin.decimals is not None}
        return StackedScales(
            fences={at: scale.fences for at, scale in enumerate(scales) if scale.fences is not None},
            offsets=offsets if offsets.any() else None,
            rounded=np.array(list(steps), np.intp),
            steps=np.array(list(steps.values()))[:, None],
            centres=centres if centres.any() else None,
            factors=factors,
            scaled_fills=(fills - centres) * factors,
        )

    def apply(self, block: Floats) -> Floats:
        """block: (columns, rows), scaled in place."""
        for column, fences in self.fences.items():
            block[column] = fences.apply(block[column])
        if self.offsets is not None:
            unshifted = block[self.rounded]
            block -= self.offsets
            if len(self.rounded):
                block[self.rounded] = _shift_and_round(unshifted, self.offsets[self.rounded], self.steps)[0]
        if self.centres is not None:
            block -= self.centres
        block *= self.factors
        if not are_all_within(block, LARGEST_COORDINATE):
            np.copyto(block, self.scaled_fills, where=np.isnan(block))
            block.clip(-LARGEST_COORDINATE, LARGEST_COORDINATE, out=block)
        return block


class NumberScaler:
    """Scales number columns, and puts them side by side."""

    def __init__(self, scales: Sequence[Scale]) -> None:
        self._groups = [
            (some, StackedScales.of(scales[some])) for some in slices(len(scales), COLUMNS_AT_ONCE)
        ]

    def transform(self, columns: Sequence[Floats], rows: Ints | None, count: int) -> Floats:
        """columns: each (all rows,). Returns (count, columns), for `rows` or for all the rows."""
        matrix = np.empty((count, len(columns)))

        def fill(part: slice) -> None:
            chosen = part if rows is None else rows[part]
            for some, scales in self._groups:
                block = np.array([column[chosen] for column in columns[some]], float)
                matrix[part, some] = scales.apply(block).T

        if count <= ROWS_AT_ONCE:
            fill(slice(count))
        else:
            for_slices(fill, count, max(ROWS_AT_ONCE, VALUES_AT_ONCE // max(len(columns), 1)))
        return matrix


@frozen
class VectorScale:
    """A vector column is compared whole, by direction, so its parts are not scaled one by one."""

    width: int
    length: float  # that every vector is given
    fill: float  # each part of a missing vector; 0 is equally far from all directions
    centre: Floats | None = None  # (width,), subtracted from the unit vectors
    normalises: bool = True  # if not, `length` multiplies the vectors as they are
    # At the origin, a missing vector would be every row's nearest. So it gets one more axis.
    missing_axis: bool = False

    @property
    def columns(self) -> int:
        """How many `apply` returns."""
        return self.width + self.missing_axis

    @staticmethod
    def fit_to_spread(vectors: Floats, weight: float, power: float) -> "VectorScale":
        """Puts two unrelated rows about `weight` apart, however close all the directions lie.

        vectors: (rows, width), a row of NaN where missing. `power` is the Minkowski distance's.
        """
        width = vectors.shape[1]
        directions = VectorScale(width, 1.0, np.nan).apply(vectors[~np.isnan(vectors[:, 0])])
        if not len(directions):
            return VectorScale(width, 0.0, 0.0)
        centre = np.median(directions, axis=0)
        radii = np.linalg.norm(directions - centre, power, axis=1)
        spread = np.sqrt(2) * float(np.quantile(radii, TYPICAL_QUANTILE, method="higher") or radii.max())
        return VectorScale(width, weight / (spread or 1.0), 0.0, centre)

    def apply(self, vectors: Floats) -> Floats:
        """vectors: (rows, width), a row of NaN where missing. Returns (rows, columns)."""
        norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=float))
        divisors = np.where((norms > 0) & self.normalises, norms, 1)
        scaled = vectors * (self.length / divisors)[:, None]
        if self.centre is not None:
            scaled -= self.length * self.centre
        scaled[np.isnan(norms)] = self.fill
        return np.column_stack([scaled, np.isnan(norms) * self.length]) if self.missing_axis else scaled
