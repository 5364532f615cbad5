"""How each column of a table is read. It is inferred once, and then applied to every query."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats
from knncli.core.frozen import frozen
from knncli.core.options.columns import ColumnOptions
from knncli.core.report import Reporter
from knncli.encode.features import Column, Feature, Values, without_any_value
from knncli.encode.globe import coordinate_readings
from knncli.encode.selection import column_weights, give_details, select_features, summary
from knncli.metrics.metric import Definition
from knncli.read.names import Header
from knncli.read.table import Table


@frozen
class Schema:
    """It holds no row of the table, so a saved model can keep it."""

    header: Header  # of the training table
    features: Sequence[Feature]  # the compared columns, in file order
    weights: Floats  # (features,), from --column-weight
    left_out: Mapping[int, str]  # by position, the kind for which a column is not compared

    @property
    def positions(self) -> list[int]:
        return [feature.position for feature in self.features]

    def select(self, places: Sequence[int]) -> "Schema":
        """Only the features at those places in `features`."""
        return replace(
            self, features=[self.features[at] for at in places], weights=self.weights[list(places)]
        )


@frozen
class Inferred:
    schema: Schema
    values: list[Values]  # one per feature
    comparable: Bools  # (rows,): whether a row has anything to be compared on
    summary: list[str]  # the notes that say what was inferred


def infer_schema(
    table: Table,
    options: ColumnOptions,
    metric: Definition,
    reporter: Reporter,
    reserved: Collection[int] = (),
    *,
    matching: bool = False,
) -> Inferred:
    """The summary is not reported here, since the caller knows whether it describes the run.

    `reserved` columns have another role. For `matching` rows rather than predicting from them, short distinct
    text such as names is compared by runs of characters instead of being left out, and constants are kept.
    """
    columns, left_out = select_features(
        table, options, reserved, grams=True, matching=matching, reporter=reporter
    )
    empty = without_any_value(columns, len(table))
    if metric.is_geographic:
        columns, empty = coordinate_readings(table, columns)
    give_details(table, columns, left_out, reporter, _fate_of_missing(columns, metric))
    given = column_weights(table, options)
    features = [column.feature for column in columns]
    weights = np.array([given.get(feature.position, 1.0) for feature in features])
    schema = Schema(table.header, features, weights, left_out)
    return Inferred(schema, [column.values for column in columns], ~empty, summary(table, columns, left_out))


def _fate_of_missing(columns: Sequence[Column], metric: Definition) -> str:
    if metric.skips_missing or metric.is_geographic:
        return "not compared"
    incomplete = {column.feature.is_numeric for column in columns if column.missing_count}
    fates = {True: "numbers filled from the training rows", False: "missing is a category"}
    return "; ".join(fate for is_numeric, fate in fates.items() if is_numeric in incomplete)
