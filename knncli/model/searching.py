"""A table fitted without a target, and the search of its rows."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Ints
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.columns import ColumnOptions, DistanceOptions
from knncli.core.report import Reporter
from knncli.core.wording import listed
from knncli.encode.encoder import Encoder, Policy
from knncli.encode.features import Column, Values, without_any_value
from knncli.encode.globe import coordinate_readings
from knncli.encode.presence import is_present
from knncli.encode.schema import Schema, infer_schema
from knncli.metrics.metric import Definition, definition
from knncli.neighbours.index import Index
from knncli.neighbours.results import Matches
from knncli.read.table import Table

# A search reports its distances, so they must mean something beyond the order that they give.
POLICY = Policy(counts_unseen_terms=True, keeps_geometry=True)


@frozen
class SearchTable:
    """What `knn fit --no-target` saves. It has no index, since the queries decide which columns count."""

    table: Table
    schema: Schema
    values: Sequence[Values]  # one per feature, for every row
    columns: ColumnOptions
    distance: DistanceOptions
    kept: Sequence[int] | None = None  # the positions of the columns that `table` can show, if not all

    def select(self, places: Sequence[int]) -> "SearchTable":
        return replace(self, schema=self.schema.select(places), values=[self.values[at] for at in places])


def fit_table(
    table: Table,
    columns: ColumnOptions,
    distance: DistanceOptions,
    reporter: Reporter,
    only: Collection[int] | None = None,
) -> SearchTable:
    """Read the columns at the positions `only`, or all that can be compared."""
    if distance.scale == "learned":
        raise UsageError("--scale learned needs a target. Save a model with knn fit -t, and search that")
    others = () if only is None else set(range(len(table.names))).difference(only)
    metric = definition(distance.metric)
    # The coordinates are picked out later, from the columns that the queries have.
    metric = Definition() if metric.is_geographic else metric
    inferred = infer_schema(table, columns, metric, reporter, others, matching=True)
    reporter.note_each(inferred.summary)
    return SearchTable(table, inferred.schema, inferred.values, columns, distance)


@frozen
class Searcher:
    """An index of a table's rows. It holds no table, so it is cheap to send to a cluster."""

    encoder: Encoder
    index: Index
    rows: Ints  # (indexed rows,): the table's rows that have something to compare, rising

    @staticmethod
    def fit(fitted: SearchTable, metric: str, scale: str) -> "Searcher":
        rows = np.flatnonzero(comparable_rows(fitted.table, fitted.schema, fitted.values, definition(metric)))
        if not len(rows):
            names = listed(feature.name for feature in fitted.schema.features)
            raise DataError(f"no row of {fitted.table.name} has a value for {names}")
        encoder = Encoder.fit(fitted.schema, fitted.values, rows, scale, metric, POLICY)
        return Searcher.of(encoder, fitted.values, rows)

    @staticmethod
    def of(encoder: Encoder, values: Sequence[Values], rows: Ints) -> "Searcher":
        return Searcher(encoder, Index(encoder.encode(values, rows)[0], encoder.metric), rows)

    def matches(
        self, values: Sequence[Values], k: int | None, radius: float | None, own_rows: Ints | None
    ) -> Iterator[Matches]:
        """`Index.matches` for queries as they were read. Rows are the table's, in `own_rows` too."""
        own = None if own_rows is None else np.searchsorted(self.rows, own_rows)
        for found in self.index.matches(self.encoder.encode(values)[0], k, radius, own):
            yield replace(found, row=self.rows[found.row])


def comparable_rows(table: Table, schema: Schema, values: Sequence[Values], metric: Definition) -> Bools:
    """(rows,): whether each has a value in some feature, or under haversine in both."""
    columns = [
        Column(feature, column, ~is_present(feature, column))
        for feature, column in zip(schema.features, values, strict=True)
    ]
    if metric.is_geographic:
        return ~coordinate_readings(table, columns)[1]
    return ~without_any_value(columns, len(table))
