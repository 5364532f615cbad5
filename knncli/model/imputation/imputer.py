"""Fill each column's missing cells by a vote of the nearest rows that have a value there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints, Targets
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.core.points import MISSING
from knncli.encode.dataset import Dataset
from knncli.encode.features import Feature, Values
from knncli.encode.presence import is_present
from knncli.encode.schema import Schema
from knncli.encode.target import Target
from knncli.metrics.metric import definition
from knncli.model.imputation.column_vote import ColumnVote, fit_column_vote
from knncli.model.predictions import Predictions, Request
from knncli.model.predictor import Predictor
from knncli.model.table_inputs import MOST_INPUTS, Inputs, are_too_wide, inputs_of
from knncli.model.table_order import content_order
from knncli.tuning.copies import find_copies
from knncli.tuning.holdout import Holdout
from knncli.tuning.selftune import self_tune
from knncli.tuning.validation import Choice
from knncli.vote.settings import Setting

FEWEST_TO_LEARN = 8  # rows with a value; fewer are compared by standard scaling
TOGETHER = 0.4  # a feature goes missing with a column if this share of the rows to fill lack it
HELD_BY_A_LIMIT = 0.005  # of the rows: a highest or lowest value that so many share is the end of a scale


@frozen
class IncompleteColumn:
    feature: Feature
    values: Values  # (table rows,)
    wanted: Bools  # (table rows,): the cells to fill


@frozen
class Voters:
    """The rows that filled one cell, nearest first. All three: (k,)."""

    rows: Ints
    weights: Floats
    adjusted: Floats | None  # what each votes for, for a number or a date


@frozen
class FilledColumn:
    feature: Feature
    rows: Ints  # (cells,), rising. A wanted row with nothing to be compared on is not among them
    values: Targets  # (cells,): numbers, dates as seconds, or category codes
    settings: Sequence[Setting]
    voters: Mapping[int, Voters]  # by row, for the first few cells


@frozen
class Imputer:
    """What all the columns share. Its rows and features are in content order."""

    schema: Schema
    values: Sequence[Values]
    rows: Ints  # (rows,): the position of each in the table
    present: Bools  # (features, rows)
    inputs: Inputs | None  # None where the options ask for predict's own fit of each column
    options: FitOptions
    listed: int  # how many cells of each column come with their neighbours

    @staticmethod
    def fit(
        schema: Schema,
        values: Sequence[Values],
        columns: Sequence[IncompleteColumn],
        options: FitOptions,
        listed: int = 0,
    ) -> "Imputer":
        others = [column for column in columns if column.feature.position not in schema.positions]
        features = [*schema.features, *(column.feature for column in others)]
        places, rows, _ = content_order(features, [*values, *(c.values for c in others)], options.seed)
        places = [at for at in places if at < len(values)]
        schema, values = schema.select(places), [values[at][rows] for at in places]
        present = np.array([is_present(*pair) for pair in zip(schema.features, values, strict=True)])
        inputs = None
        if not (options.k or options.scale) and definition(options.metric).is_euclidean:
            if are_too_wide(schema.features):
                raise DataError(
                    f"{schema.header.name} has over {MOST_INPUTS:,} numbers and category values to compare, "
                    "which is the limit. Name fewer with --features, or give -k"
                )
            inputs = Inputs.fit(schema.features, values)
        return Imputer(schema, values, rows, present, inputs, options, listed)

    def fill(self, column: IncompleteColumn) -> FilledColumn:
        feature, values, positions = column.feature, column.values[self.rows], self.schema.positions
        own = positions.index(feature.position) if feature.position in positions else None
        others = [at for at in range(len(positions)) if at != own]
        if definition(self.options.metric).is_geographic:
            comparable = self.present.all(axis=0)
        else:
            comparable = self.present[others].any(axis=0)
        known = np.flatnonzero(is_present(feature, values) & comparable)
        asked = np.flatnonzero(column.wanted[self.rows] & comparable & bool(len(known)))
        asked = asked[np.argsort(self.rows[asked])]
        data, codes = _as_dataset(self.schema, self.values, feature, values, known)
        filled = np.empty(len(asked), data.y.dtype)
        settings: list[Setting] = []
        voters: dict[int, Voters] = {}
        for part, compared in self._parts(asked, others, len(known)):
            vote, rows = self._fit(data, own, compared, inputs_of(feature, values)), asked[part]
            voted = _predict(vote, rows, Request()).prediction
            if codes is None:
                trend = 0 if vote.trend is None else vote.trend[rows]
                filled[part] = _within_limits(voted + trend, values[known])
            else:
                filled[part] = codes[voted]
            settings.append(vote.setting)
            if self.listed:
                voters |= self._voters(vote, rows[: self.listed], filled[part][: self.listed])
        return FilledColumn(feature, self.rows[asked], filled, settings, voters)

    def _parts(self, asked: Ints, others: list[int], known: int) -> list[tuple[Bools, list[int]]]:
        """Which of the asked rows share a fit, and the features that it compares them on.

        Cells often go missing together, as when a sensor fails. A fit to complete rows would lean on the very
        features that those rows lack, so they get a fit without them.
        """
        if not len(asked):
            return []
        lacking = ~self.present[:, asked][others]
        is_shared = lacking.mean(axis=1) >= TOGETHER
        lacks_all = lacking[is_shared].all(axis=0) & is_shared.any()
        lacks_all &= self.inputs is not None and known >= FEWEST_TO_LEARN
        parts = [(lacks_all, np.compress(~is_shared, others).tolist()), (~lacks_all, others)]
        return [(part, compared) for part, compared in parts if part.any()]

    def _fit(self, data: Dataset, own: int | None, compared: list[int], outputs: Floats) -> ColumnVote:
        """`own` is the column's place among the features, if it is one. outputs: as `inputs_of` gives it."""
        if self.inputs is None or len(data.rows) < FEWEST_TO_LEARN:
            return _as_predict_fits(data.with_features(compared), self.options)
        # Rows that agree on just some of the features are no copies.
        copies = find_copies(data.with_features([at for at in range(len(data.features)) if at != own]))
        if copies is not None and len(copies.kept) >= FEWEST_TO_LEARN:
            data = data.with_rows(copies.kept)
        relatedness = self.inputs.relatedness_to(own, outputs)
        return fit_column_vote(data, compared, self.inputs, relatedness, outputs, self.options)

    def _voters(self, vote: ColumnVote, rows: Ints, filled: Targets) -> dict[int, Voters]:
        found = _predict(vote, rows, Request(neighbours=True))
        assert found.row is not None and found.weight is not None
        adjusted: Any = [None] * len(rows)
        if not vote.data.class_count:
            adjusted = vote.data.y[found.row] if found.adjusted is None else found.adjusted
            adjusted = adjusted + (filled - found.prediction)[:, None]
        voters = map(Voters, self.rows[found.row], found.weight, adjusted)
        return dict(zip(self.rows[rows].tolist(), voters, strict=True))


def _as_dataset(
    schema: Schema, compared: Sequence[Values], feature: Feature, values: Values, known: Ints
) -> tuple[Dataset, Ints | None]:
    """With the feature as its target; and for a category, each class's code: (classes,)."""
    target = Target(feature.name, feature.position)
    if feature.categories is None:
        return Dataset(schema, list(compared), target, values.astype(float), known), None
    codes = feature.categories.in_order()
    class_of_code = np.full(len(feature.categories), MISSING, np.int32)
    class_of_code[codes] = np.arange(len(codes))
    target = replace(target, classes=feature.categories.names[codes])
    return Dataset(schema, list(compared), target, class_of_code[values], known), codes


def _as_predict_fits(data: Dataset, options: FitOptions) -> ColumnVote:
    """Textbook kNN with -k, and otherwise self-tuned."""
    holdout = Holdout(data, options.seed, merges_copies=options.k is None or options.scale == "learned")
    if options.k is None:
        choice = self_tune(holdout, options).best
    else:
        choice = Choice.fixed(holdout, Setting.textbook(options.k, options), options)
    return ColumnVote(data, choice.validator.reference, choice.setting)


def _predict(vote: ColumnVote, rows: Ints, request: Request) -> Predictions:
    blocks = Predictor(vote.reference, vote.setting).predict(vote.data.values_of(rows), request)
    return Predictions.gathered(blocks, len(rows))


def _within_limits(filled: Floats, known: Floats) -> Floats:
    """Hold back a trend that leaves the column's scale. filled: (cells,); known: (rows with a value,).

    A limit that many rows sit on, such as 0 or five stars, is never passed. Otherwise a positive column
    stays positive: below its lowest value a hyperbola takes over, so that the cells do not pile up.
    """
    low, high, many = float(known.min()), float(known.max()), max(2, HELD_BY_A_LIMIT * len(known))
    if np.count_nonzero(known == high) >= many or high == 0:
        filled = np.minimum(filled, high)
    if np.count_nonzero(known == low) >= many or low == 0:
        return np.maximum(filled, low)
    if low > 0:
        return np.divide(low**2, 2 * low - filled, out=filled, where=filled < low)
    return filled
