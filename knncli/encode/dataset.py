"""A training table, read and ready to be fitted: its features beside its target."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints, Targets
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.columns import ColumnOptions, TargetOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.encode import kinds
from knncli.encode.features import Feature, Values, take
from knncli.encode.filling import fillable
from knncli.encode.schema import Schema, infer_schema
from knncli.encode.selection import case_notes, forced_kinds
from knncli.encode.target import Target, known, read_target
from knncli.metrics.metric import Definition
from knncli.read.table import Table

FEWEST_ROWS_TO_JUDGE = 8  # a handful of rows may well show each class once
FEWEST_ROWS_EACH = 1.25  # per class, on average, for a guessed target to be classes and not names


@frozen
class Dataset:
    """`values`, `y` and `groups` cover every row of the table, and `rows` says which are in use."""

    schema: Schema
    values: list[Values]  # one per feature
    target: Target
    y: Targets
    rows: Ints
    groups: Ints | None = None  # rows that share a number are held out together
    column_order: tuple[int, ...] | None = None  # set, with the order of `rows`, by `in_content_order`

    @property
    def features(self) -> Sequence[Feature]:
        return self.schema.features

    @property
    def weights(self) -> Floats:
        return self.schema.weights

    @property
    def class_count(self) -> int:
        """0 for a number target."""
        return 0 if self.target.classes is None else len(self.target.classes)

    def values_of(self, rows: Ints) -> list[Values]:
        return [take(values, rows) for values in self.values]

    def with_rows(self, rows: Ints) -> "Dataset":
        return replace(self, rows=rows)

    def with_features(self, places: Sequence[int]) -> "Dataset":
        values = [self.values[at] for at in places]
        return replace(self, schema=self.schema.select(places), values=values, column_order=None)


@frozen
class Training:
    table: Table
    data: Dataset
    comparable: Bools  # (rows,): whether a row has anything to be compared on
    summary: Sequence[str] = ()  # notes on the compared columns, for the caller to give if they apply


def read_training(
    table: Table,
    reporter: Reporter,
    columns: ColumnOptions | None = None,
    wanted: TargetOptions | None = None,
    metric: Definition | None = None,
    reserved: Collection[int] = (),
) -> Training:
    """`reserved` columns have another role, and are not compared."""
    columns, wanted, metric = columns or ColumnOptions(), wanted or TargetOptions(), metric or Definition()
    position = len(table.names) - 1 if wanted.target is None else table.find(wanted.target, "--target")
    if table.find_all(columns.features, "--features") == [position]:
        raise UsageError(f"--features names only the target, {quoted(table.names[position])}")
    if position in map(table.position, map(str, columns.column_weight)):
        name = quoted(table.names[position])
        raise UsageError(f"--column-weight: {name} is the target, which is never compared")
    forced = forced_kinds(table, columns).get(position)
    task = wanted.task or {kinds.CATEGORY: "classify", kinds.NUMBER: "regress"}.get(forced or "")
    target, y, unparsed = read_target(table, position, task, exact=forced == kinds.CATEGORY)
    usable = known(y)
    if not usable.any():
        raise DataError(
            f"the target {quoted(target.name)} is empty in every row of {table.name}. Name another with -t"
        )
    if wanted.target is None:
        _check_guess(table, target, y[usable])
    reporter.note(
        _task_note(target, int(usable.sum()), wanted) + _left_out_note(table, target, usable, unparsed)
    )
    if target.categories is not None:
        for line in case_notes({target.name: target.categories}):
            reporter.note(line)
    inferred = infer_schema(table, columns, metric, reporter, {position, *reserved})
    comparable = inferred.comparable
    if metric.is_geographic and (lacking := usable & ~comparable).any():
        reporter.note(f"{counted(int(lacking.sum()), 'row')} without coordinates left out")
        usable &= comparable
    data = Dataset(inferred.schema, inferred.values, target, y, np.flatnonzero(usable))
    return Training(table, data, comparable, inferred.summary)


def _task_note(target: Target, rows: int, wanted: TargetOptions) -> str:
    name = target.name if wanted.target is not None else f"{target.name} (the last column)"
    task = "regression"
    if target.classes is not None:
        task = f"classification, {counted(len(target.classes), 'class', 'classes')}"
        if wanted.task is None and len(target.classes) > 2 and all(map(str.isdigit, target.classes)):
            task += " (--task regress for a number)"
    return f"target {name}: {task}, {counted(rows, 'row')}"


def _check_guess(table: Table, target: Target, y: Targets) -> None:
    """y: (rows with a target,). The last column is only a guess, and a poor one if it tells rows nothing."""
    if y.min() == y.max():
        problem = "has only one value"
    elif (
        target.classes is not None and FEWEST_ROWS_TO_JUDGE <= len(y) < len(target.classes) * FEWEST_ROWS_EACH
    ):
        problem = f"has {len(target.classes):,} different values in {len(y):,} rows"
    else:
        return
    raise DataError(
        f"the last column of {table.name}, {quoted(target.name)}, {problem}. Name the target with -t"
    )


def _left_out_note(table: Table, target: Target, usable: Bools, unparsed: Collection[str]) -> str:
    if usable.all():
        return ""
    cells = {cell.strip() for cell in table.text(target.position).take(~usable).levels}
    unparsed_first = sorted(cells, key=lambda cell: (cell not in unparsed, cell))
    spelled = (quoted(cell) if cell else "empty" for cell in unparsed_first)
    return f"; {counted(int((~usable).sum()), 'row')} with no {target.name} left out ({listed(spelled, 3)})"


def empty_targets(training: Training, reporter: Reporter | None = None) -> Bools:
    """(rows,): the training rows whose target --fill may write. `reporter` is warned as `fillable` says."""
    target = training.data.target
    labels = None if target.classes is None else target.classes.tolist()
    return fillable(training.table, target.position, ~known(training.data.y), labels, reporter)
