"""A batch of predictions as a result table: a line per query, a line per neighbour, or the filled table."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import AnyArray, Floats, Ints, Strings
from knncli.core.factorize import factorize
from knncli.core.frozen import frozen
from knncli.core.options.predicting import PredictOptions
from knncli.encode.kinds import NUMBER
from knncli.encode.queries import Queries
from knncli.encode.writing import write_cells
from knncli.model.explaining import as_shares, largest
from knncli.model.model import FittedModel
from knncli.model.predictions import Predictions
from knncli.model.training import TrainingSet
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.render.filled import FilledCells, filled_table
from knncli.render.result_table import Field, Nest, Part, Passthrough, ResultTable

NOTABLE_PUSH = 0.1  # of a query's largest


@frozen
class Batch:
    model: FittedModel
    options: PredictOptions
    queries: Queries
    offset: int  # how many came before those
    rows: slice  # of those
    answered: Ints  # positions within `rows`; the others had nothing to compare
    answers: Predictions | None
    adjusts: bool = False  # whether neighbours' values are moved along a trend

    def __len__(self) -> int:
        return self.rows.stop - self.rows.start

    @property
    def table(self) -> Table:
        return self.queries.table

    @property
    def numbers(self) -> Ints:
        """Each query's number, counted from 1."""
        return np.arange(self.rows.start, self.rows.stop) + self.offset + 1

    @property
    def echoed_names(self) -> list[str]:
        if self.options.lists_neighbours:
            return []
        return [self.table.names[at] for at in query_columns(self.table, self.options)]

    @property
    def feature_names(self) -> Strings:
        return np.array([feature.name for feature in self.model.schema.features], object)

    @property
    def k(self) -> int:
        """How many neighbours are listed for each query."""
        return 0 if self.answers is None or self.answers.row is None else self.answers.row.shape[1]

    def passthrough(self, positions: Sequence[int]) -> Passthrough:
        whole = len(self) == len(self.table)
        return Passthrough(
            self.table, positions, None if whole else np.arange(self.rows.start, self.rows.stop)
        )

    def per_query(self, name: str, empty: float = np.nan, shape: tuple[int, ...] = ()) -> AnyArray:
        """One of the predictions' arrays, with `empty` for the queries that have none."""
        values = getattr(self.answers, name, None)
        if values is not None and len(values) == len(self):
            return values
        spread = np.full((len(self), *shape), empty)
        if values is not None:
            spread[self.answered] = values
        return spread

    def per_neighbour(self, name: str) -> AnyArray:
        """From (answered, k, ...) to (answered × k, ...)."""
        values = getattr(self.answers, name, None)
        return np.empty(0, int) if values is None else values.reshape(-1, *values.shape[2:])


def query_columns(table: Table, options: PredictOptions) -> Sequence[int]:
    if options.keep is None or not table.names:
        return range(len(table.names))
    return table.find_all(options.keep, "--keep")


def neighbour_columns(training: TrainingSet, options: PredictOptions) -> Sequence[int]:
    return training.kept if options.keep is None else training.find_kept(options.keep)


def result_table(batch: Batch, *, nested: bool, typed: bool = False) -> ResultTable:
    """With `typed`, a target from a DataFrame keeps its type."""
    options, prediction = batch.options, prediction_field(batch, typed)
    if options.lists_neighbours:
        return _nested(batch, prediction) if nested else _flat(batch, prediction)
    if options.fill:
        return _filled(batch, typed)
    return ResultTable([batch.passthrough(query_columns(batch.table, options)), prediction, *extras(batch)])


def prediction_field(batch: Batch, typed: bool = False) -> Field:
    target, name = batch.model.target, batch.options.prediction_column
    if target.classes is None:
        return Field(name, batch.per_query("prediction"), target.digits)
    typed_classes = batch.model.training.typed_classes if typed else None
    labels = target.classes if typed_classes is None else np.array(typed_classes, object)
    return Field(name, Texts(batch.per_query("prediction", -1), labels))


def extras(batch: Batch) -> list[Field]:
    """The columns that follow the prediction."""
    options, target = batch.options, batch.model.target
    fields = []
    if target.classes is not None and (options.proba or not options.fill):
        fields.append(Field("confidence", batch.per_query("confidence")))
    if target.classes is not None and options.proba:
        shares = batch.per_query("proba", shape=(len(target.classes),))
        fields += [Field(f"p_{name}", column) for name, column in zip(target.classes, shares.T, strict=True)]
    if options.interval:
        fields += [Field(name, batch.per_query(name), target.digits) for name in ("lower", "upper")]
    return fields


def filled_cells(batches: Sequence[Batch]) -> FilledCells:
    """What --fill writes into the target's column."""
    table, data = batches[0].table, batches[0].model.training.data
    rows = np.concatenate([batch.answered + batch.rows.start for batch in batches])
    values = np.concatenate([batch.per_query("prediction")[batch.answered] for batch in batches])
    position, classes = data.target.position, data.target.classes
    if classes is not None:
        return FilledCells.of_labels(position, rows, values.astype(int), classes, data.y)
    return FilledCells(position, rows, write_cells(table, position, NUMBER, data.target.style, values))


def _filled(batch: Batch, typed: bool) -> ResultTable:
    table = batch.table
    positions = dict.fromkeys([*query_columns(table, batch.options), batch.model.target.position])
    parts = filled_table(table, [filled_cells([batch])], list(positions), typed=typed).parts
    if len(batch) < len(table):
        rows = np.arange(batch.rows.start, batch.rows.stop)
        parts = [part.take(rows) for part in parts if not isinstance(part, Nest)]
    return ResultTable([*parts, *extras(batch)], table.has_header)


def _neighbours(batch: Batch) -> list[Field | Passthrough]:
    rows, training = batch.per_neighbour("row"), batch.model.training
    parts: list[Field | Passthrough] = [
        Field("rank", np.tile(np.arange(1, batch.k + 1), len(batch.answered))),
        Field("row", rows + 1),
        Field("distance", batch.per_neighbour("distance")),
        Field("weight", batch.per_neighbour("weight")),
        Passthrough(training.table, neighbour_columns(training, batch.options), rows),
    ]
    if batch.adjusts:
        adjusted = batch.per_neighbour("adjusted")
        values = adjusted if len(adjusted) else training.data.y[rows]
        parts.append(Field("adjusted", values, batch.model.target.digits))
    return parts


def _distance_reasons(batch: Batch) -> dict[str, Ints]:
    """For each neighbour, the features that bring it near and that keep it far, padded with -1."""
    if not batch.options.explain:
        return {}
    baseline = batch.model.diagnostics.distance_baseline
    parts = batch.per_neighbour("contributions").reshape(-1, len(baseline.typical))
    return {"near_on": baseline.near_on(parts), "far_on": baseline.far_on(parts)}


def _pushes(batch: Batch) -> Floats:
    return batch.per_query("pushes", 0.0, (len(batch.model.schema.features),))


def push_reasons(pushes: Floats) -> dict[str, Ints]:
    """The features whose values most raise and lower each answer, padded with -1. pushes: (..., features)."""
    least = NOTABLE_PUSH * np.abs(pushes).max(axis=-1, keepdims=True)
    return {"pushed_up_by": largest(pushes, least), "pushed_down_by": largest(-pushes, least)}


def _listed(name: str, features: Ints, names: Strings) -> Field:
    """Each row of features by name. Few rows are distinct, so each is spelled once."""
    shape = (len(names) + 1,) * features.shape[1]
    codes, distinct = factorize(np.ravel_multi_index(tuple(features.T + 1), shape))
    rows = np.transpose(np.unravel_index(distinct, shape)).tolist()
    lists = np.array(["; ".join([names[at - 1] for at in row if at]) for row in rows], object)
    return Field(name, Texts(codes, lists), composed=True)


def _flat(batch: Batch, prediction: Field) -> ResultTable:
    """A query with no answer still has a line, unless --fill had no need to answer it."""
    lines = np.full(len(batch), 0 if batch.options.fill else 1)
    lines[batch.answered] = batch.k
    query = np.repeat(np.arange(len(batch)), lines)
    parts, names = _neighbours(batch), batch.feature_names
    parts += [_listed(name, features, names) for name, features in _distance_reasons(batch).items()]
    if len(query) > len(parts[0]):
        is_answered = np.isin(query, batch.answered)
        parts = [part.take(np.where(is_answered, np.cumsum(is_answered) - 1, -1)) for part in parts]
    per_query = [field for field in extras(batch) if field.name != "confidence"]
    if batch.options.explain:
        per_query += [
            _listed(name, features, names) for name, features in push_reasons(_pushes(batch)).items()
        ]
    after = [field.take(query) for field in per_query]
    return ResultTable([Field("query", batch.numbers[query]), prediction.take(query), *parts, *after])


def _nested(batch: Batch, prediction: Field) -> ResultTable:
    names, neighbours, training = batch.feature_names, list[Part](_neighbours(batch)), batch.model.training
    for name, features in _distance_reasons(batch).items():
        named = ResultTable([Field("", Texts(features[features >= 0], names))])
        neighbours.append(Nest(name, named, (features >= 0).sum(axis=1)))
    chosen = batch.answered if batch.options.fill else np.arange(len(batch))
    overall: list[Part] = []
    if batch.options.explain:
        shares = as_shares(batch.per_neighbour("contributions").reshape(-1, len(names)))
        neighbours.append(Nest("distance_shares", _by_feature(names, shares.round(6))))
        importance = np.tile(batch.model.diagnostics.importance.round(6), (len(chosen), 1))
        overall.append(Nest("importance", _by_feature(names, importance)))
        overall.append(Nest("pushes", _by_feature(names, _pushes(batch)[chosen])))
    fields = [prediction, *extras(batch), Field("more_tied", batch.per_query("more_tied"))]
    wanted = {training.table.names[at] for at in neighbour_columns(training, batch.options)}
    echoed = [at for at, name in enumerate(batch.table.names) if batch.options.keep is None or name in wanted]
    return ResultTable(
        [
            Field("query", batch.numbers[chosen]),
            Passthrough(batch.table, echoed, chosen + batch.rows.start),
            *(field.take(chosen) for field in fields),
            Nest("neighbours", ResultTable(neighbours), np.isin(chosen, batch.answered) * batch.k),
            *overall,
        ]
    )


def _by_feature(names: Strings, values: Floats) -> ResultTable:
    """values: (rows, features)."""
    return ResultTable([Field(name, column, 4) for name, column in zip(names, values.T, strict=True)])
