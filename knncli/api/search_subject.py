"""What a search looks in: a table or a saved model, made ready for the columns that the queries have."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from knncli.api.saving import open_model
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import flag
from knncli.core.options.columns import ColumnKeywords, ColumnOptions, DistanceKeywords, DistanceOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed
from knncli.encode import kinds
from knncli.encode.features import Feature, Values
from knncli.encode.presence import is_present
from knncli.encode.schema import Schema
from knncli.metrics.metric import Metric
from knncli.model.model import FittedModel
from knncli.model.saved.container import is_model_file
from knncli.model.search_defaults import Comparison, choose_comparison
from knncli.model.searching import Searcher, SearchTable, fit_table
from knncli.read.reader import Origin, read_table
from knncli.read.table import Table

NAMED_COLUMNS = 5  # a note lists this many
_FITTING = [*ColumnKeywords.__annotations__, *DistanceKeywords.__annotations__]


@frozen
class Prepared:
    """The columns that are compared, and an index on them."""

    schema: Schema
    values: Sequence[Values]  # one per feature, for every row of the table
    searcher: Searcher


@frozen
class Subject:
    table: Table
    kept: Sequence[int]  # the positions of the columns that it can show
    columns: ColumnOptions
    distance: DistanceOptions
    saved: SearchTable | FittedModel | None = None  # without it, only the columns in use are ever read

    @cached_property
    def schema(self) -> Schema:
        """Of all the columns. It is needed only for queries that do not name theirs."""
        if self.saved is not None:
            return self.saved.schema
        return fit_table(self.table, _without_embedding(self.columns), self.distance, Reporter()).schema

    def prepare(
        self, positions: Collection[int] | None, reporter: Reporter, *, typed: bool = False
    ) -> Prepared:
        """Compare on the columns at `positions`, or on all. Every value that was `typed` counts."""
        if isinstance(self.saved, FittedModel):
            return _as_fitted(self.saved, positions, reporter)
        offered = self._fitted(positions, _AsDetails(reporter))
        options = self.columns
        named = typed or bool(options.features or options.text or options.column_weight or options.embed)
        comparison = choose_comparison(offered.schema.features, offered.values, self.distance, named=named)
        chosen = offered.select(comparison.places)
        searcher = Searcher.fit(chosen, comparison.metric, comparison.scale)
        prepared = Prepared(chosen.schema, chosen.values, searcher)
        reporter.note(_comparison_note(offered.schema, comparison, searcher.encoder.metric))
        if reporter.listening:
            _note_missing(prepared, len(self.table), reporter)
        return prepared

    def _fitted(self, positions: Collection[int] | None, reporter: Reporter) -> SearchTable:
        """A lone identifier or category is compared as text: only near spellings can rank its rows."""
        if positions is not None and len(positions) == 1:
            (position,) = positions
            if kinds.surely_identifier(self.table.names[position]) and not self.columns.features:
                return self._as_text(position, reporter)
        if isinstance(self.saved, SearchTable):
            fitted = self.saved.select(_places(self.saved.schema, positions))
        else:
            fitted = fit_table(self.table, self.columns, self.distance, reporter, positions)
        first, *others = fitted.schema.features
        if not others and first.kind == kinds.CATEGORY and not self.columns.categorical:
            return self._as_text(first.position, reporter)
        return fitted

    def _as_text(self, position: int, reporter: Reporter) -> SearchTable:
        columns = replace(_without_embedding(self.columns), text=[self.table.names[position]], numeric=())
        return fit_table(self.table, columns, self.distance, reporter, [position])


def open_subject(origin: Origin | FittedModel, keywords: Mapping[str, Any], reporter: Reporter) -> Subject:
    fitting = {name: value for name, value in keywords.items() if name != "k"}  # here k fits nothing
    saved: FittedModel | SearchTable
    if isinstance(origin, FittedModel):
        if refitting := [name for name in _FITTING if keywords.get(name) is not None]:
            raise UsageError(f"{flag(refitting[0])} would change the fit, and the model is fitted already")
        saved = origin
    elif is_model_file(origin):
        saved = open_model(origin, fitting, reporter)
    else:
        columns, distance = ColumnOptions.of(keywords), DistanceOptions.of(keywords)
        table = read_table(origin, ReadOptions.of(keywords), reporter)
        return Subject(table, range(len(table.names)), columns, distance)
    if isinstance(saved, FittedModel):
        return Subject(saved.training.table, saved.training.kept, ColumnOptions(), DistanceOptions(), saved)
    return Subject(
        saved.table, saved.kept or range(len(saved.table.names)), saved.columns, saved.distance, saved
    )


def _as_fitted(model: FittedModel, positions: Collection[int] | None, reporter: Reporter) -> Prepared:
    """The model's own index will not do: it lacks the rows with no target, and orders ties by content."""
    schema, values = model.schema, model.training.data.values
    given = _places(schema, positions)
    searcher = Searcher.of(model.encoder, values, np.flatnonzero(model.training.has_values()))
    distance = _distance(searcher.encoder.metric, model.setting.scale)
    reporter.note(f"comparing {_described(schema.features)}, as fitted for {model.target.name}; {distance}")
    if lacking := [feature.name for at, feature in enumerate(schema.features) if at not in given]:
        reporter.warn(f"the queries lack {listed(lacking, 4)}, which the model compares; taken as missing")
    return Prepared(schema, values, searcher)


def _without_embedding(columns: ColumnOptions) -> ColumnOptions:
    return replace(columns, embed=False, embed_model=None)


def _places(schema: Schema, positions: Collection[int] | None) -> list[int]:
    """Where the schema has the columns at those positions of the table. None stands for all."""
    places = [
        at for at, position in enumerate(schema.positions) if positions is None or position in positions
    ]
    if not places:
        names = listed(feature.name for feature in schema.features)
        raise DataError(f"the queries have none of the columns that the model compares: {names}")
    return places


class _AsDetails(Reporter):
    """Keeps the schema's notes for --verbose, since a search may compare fewer columns than it read."""

    def __init__(self, reporter: Reporter) -> None:
        super().__init__()
        self._reporter = reporter

    def note(self, text: str) -> None:
        self._reporter.detail(text)

    detail = note

    def warn(self, text: str) -> None:
        self._reporter.warn(text)

    def stage(self, label: str, total: float | None = None) -> AbstractContextManager[None]:  # type: ignore[override]
        return self._reporter.stage(label, total)

    def advance(self, amount: float) -> None:
        self._reporter.advance(amount)


def _comparison_note(offered: Schema, comparison: Comparison, metric: Metric) -> str:
    features = [offered.features[at] for at in comparison.places]
    compared = _described(features)
    if comparison.is_embedding and len(features) > 1:
        compared = f"{features[0].name} to {features[-1].name} as one vector"
    has_numbers = any(feature.is_numeric for feature in features)
    distance = _distance(metric, comparison.scale if has_numbers else None)
    spare = [feature.name for at, feature in enumerate(offered.features) if at not in comparison.places]
    spare += [offered.header.names[position] for position in offered.left_out]
    note = f"comparing {compared}; {distance}"
    return f"{note}; left out {listed(spare, 3)}" if spare else note


def _distance(metric: Metric, scale: str | None) -> str:
    if metric.definition.unit:
        return f"distance in {metric.definition.unit}"
    if scale and not metric.definition.fixed_scale:
        return f"{metric.name} distance, --scale {scale}"
    return f"{metric.name} distance"


def _described(features: Sequence[Feature]) -> str:
    def with_kind(feature: Feature) -> str:
        return feature.name if feature.kind == kinds.NUMBER else f"{feature.name} ({feature.kind_name})"

    return listed(map(with_kind, features), NAMED_COLUMNS)


def _note_missing(prepared: Prepared, rows: int, reporter: Reporter) -> None:
    indexed = prepared.searcher.rows
    if len(indexed) < rows:
        reporter.note(f"{counted(rows - len(indexed), 'row')} with nothing to compare cannot be found")
    counts = Counter[str]()
    for feature, values in zip(prepared.schema.features, prepared.values, strict=True):
        if feature.is_numeric:
            counts[feature.name] = int(np.count_nonzero(~is_present(feature, values)[indexed]))
    if missing := [f"{name} ({count:,})" for name, count in counts.most_common() if count]:
        is_skipped = prepared.searcher.encoder.metric.definition.skips_missing
        fate = "not compared" if is_skipped else "taken as the mean"
        reporter.note(f"missing, {fate}: {listed(missing, 2)}")
