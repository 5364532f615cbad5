"""A table's numbers and categories as one matrix, with the covariance that relates its columns."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.memory import require_memory
from knncli.encode.features import Feature, Values
from knncli.encode.presence import is_present
from knncli.model.completion import MOST_ROWS, complete, fit_covariance, standardised

MOST_INPUTS = 3000  # each step of fitting the covariance inverts a matrix this wide
MOST_LEVELS = 30  # the commonest values of a category get an input each
FEWEST_OF_A_LEVEL = 3  # rows
BYTES_PER_INPUT = 32  # a row's float64, and the copies that completing it makes
STAND_IN_DECIMALS = 9  # rounding in a matrix product must not tell two copies of a row apart


@frozen
class Inputs:
    """The compared numbers, and an indicator for each common value of a category."""

    matrix: Floats  # (rows, inputs), standardised, with NaN where missing
    places: Ints  # (inputs,): the feature that each comes from
    is_number: Bools  # (inputs,), as against an indicator
    covariance: Floats  # (inputs, inputs)
    relatedness: Floats  # (inputs, inputs): the squared correlation plus the squared partial correlation

    @staticmethod
    def fit(features: Sequence[Feature], values: Sequence[Values]) -> "Inputs":
        require_memory(BYTES_PER_INPUT * values[0].shape[0] * _most_inputs(features), "relating the columns")
        columns = [inputs_of(feature, column) for feature, column in zip(features, values, strict=True)]
        matrix = np.hstack(columns)
        places = np.repeat(np.arange(len(columns)), [column.shape[1] for column in columns])
        covariance = fit_covariance(matrix)
        relatedness = _correlations(covariance) ** 2 + _correlations(np.linalg.inv(covariance)) ** 2
        is_number = np.array([feature.is_numeric for feature in features])[places]
        return Inputs(matrix, places, is_number, covariance, relatedness)

    def relatedness_to(self, own: int | None, outputs: Floats) -> Floats:
        """Each input's to the feature at `own`, or else to `outputs`, (rows, outputs): (inputs,)."""
        if own is not None:
            return self.relatedness[:, self.places == own].sum(axis=1)
        products = np.nan_to_num(self.matrix[:MOST_ROWS]).T @ np.nan_to_num(outputs[:MOST_ROWS])
        return np.square(products / min(len(outputs), MOST_ROWS)).sum(axis=1)


def inputs_of(feature: Feature, values: Values) -> Floats:
    """(rows, inputs). Text and vectors have none: they only make rows near or far."""
    if feature.is_numeric:
        return standardised(values.astype(float))[:, None]
    if feature.categories is None:
        return np.empty((values.shape[0], 0))
    present = is_present(feature, values)
    counts = np.bincount(values[present])
    levels = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    levels = levels[counts[levels] >= FEWEST_OF_A_LEVEL]
    if np.count_nonzero(counts) <= 2:  # one indicator says all
        levels = levels[: np.count_nonzero(counts) - 1]
    indicators = [standardised(np.where(present, values == level, np.nan)) for level in levels]
    return np.reshape(indicators, (len(levels), len(values))).T


def _correlations(covariance: Floats) -> Floats:
    deviations = np.sqrt(np.diag(covariance))
    return covariance / np.outer(deviations, deviations)


def are_too_wide(features: Sequence[Feature]) -> bool:
    return _most_inputs(features) > MOST_INPUTS


def _most_inputs(features: Sequence[Feature]) -> int:
    levels = [min(len(feature.categories), MOST_LEVELS) for feature in features if feature.categories]
    return sum(levels) + sum(feature.is_numeric for feature in features)


def with_stand_ins(
    features: Sequence[Feature], values: Sequence[Values], rows: Ints, most_missing: float = np.inf
) -> list[Values]:
    """The values with a stand-in for each missing number of `rows`, which are in content order.

    The encoder would take the column's mean, and a row that is usual in its own group would stand out.
    A column that lacks more than `most_missing` values stays as it is.
    """
    values = list(values)
    numbers = [at for at, feature in enumerate(features) if feature.is_numeric]
    lacking = {at: np.count_nonzero(np.isnan(values[at][rows])) for at in numbers}
    incomplete = [at for at in numbers if 0 < lacking[at] <= most_missing]
    if not incomplete or are_too_wide(features):
        return values
    inputs = Inputs.fit(features, [column[rows] for column in values])
    completed = complete(inputs.matrix, inputs.covariance).round(STAND_IN_DECIMALS)
    for at in incomplete:
        column, given = int(np.argmax(inputs.places == at)), values[at][rows]
        # Back in the column's own units, and within its range.
        stand_ins = np.interp(completed[:, column], _range(inputs.matrix[:, column]), _range(given))
        values[at] = values[at].copy()
        values[at][rows] = np.where(np.isnan(given), stand_ins, given)
    return values


def _range(values: Floats) -> list[float]:
    return [float(np.nanmin(values)), float(np.nanmax(values))]
