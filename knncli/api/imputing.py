"""impute, from a table to its filled cells."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from knncli.api.calls import library_call
from knncli.api.whole_table import check_k, kept_columns, naming_columns, read_whole_table
from knncli.core.errors import DataError, UsageError
from knncli.core.options.cleaning import CleaningOptions, ImputeKeywords
from knncli.core.options.columns import ColumnOptions
from knncli.core.options.predicting import FitOptions
from knncli.core.options.running import RunOptions
from knncli.core.pool import workers
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.encode import kinds
from knncli.encode.features import Column, Feature, Values, read_feature
from knncli.encode.filling import fillable
from knncli.encode.presence import is_present
from knncli.encode.schema import Inferred, infer_schema
from knncli.encode.selection import forced_kinds
from knncli.encode.writing import write_cells
from knncli.metrics.metric import definition
from knncli.model.imputation.imputer import FilledColumn, Imputer, IncompleteColumn
from knncli.read.reader import Origin
from knncli.read.table import Table
from knncli.render.filled import FilledCells, Imputed, filled_table
from knncli.render.frame import as_frame, with_index_of

if TYPE_CHECKING:
    import pandas as pd

MOST_NAMED = 3  # columns in a note


def impute(table: Origin, **options: Unpack[ImputeKeywords]) -> "pd.DataFrame":
    """A copy of `table`, a DataFrame or a path, with its missing cells filled as `knn impute` fills them.

    Each option of the command is a keyword: `columns=["age"]`. A DataFrame keeps its index and its types.
    """
    with library_call("impute", options, ImputeKeywords) as reporter:
        result = imputed(table, options, reporter)
        frame = as_frame([filled_table(result.table, result.fills, result.kept, typed=True)], reporter)
    return with_index_of(table, frame, result.table, result.kept)


def imputed(
    origin: Origin, keywords: Mapping[str, Any], reporter: Reporter, listed_cells: int = 0
) -> Imputed:
    """The first `listed_cells` of each column come with their neighbours."""
    options, fitting, comparing = (
        CleaningOptions.of(keywords),
        FitOptions.of(keywords),
        ColumnOptions.of(keywords),
    )
    table = read_whole_table(origin, keywords, reporter)
    if not (kept := kept_columns(table, options)):
        raise UsageError("--keep names no column, so there would be nothing to write")
    check_k(fitting.k, len(table), table)
    inferred = infer_schema(table, comparing, definition(fitting.metric), reporter)
    reporter.note_each(inferred.summary)
    columns = _incomplete_columns(table, inferred, options, comparing, reporter)
    filled: list[FilledColumn] = []
    fills: list[FilledCells] = []
    if wanted := [column for column in columns if column.feature.position in kept]:
        with reporter.stage("Filling", len(wanted)):
            imputer = Imputer.fit(inferred.schema, inferred.values, columns, fitting, listed_cells)
            with workers(imputer, RunOptions.of(keywords).cluster, threads=True) as pool:
                for column, found in zip(wanted, pool.map(Imputer.fill, wanted), strict=True):
                    filled.append(found)
                    fills.append(_spelled(table, column, found))
                    reporter.advance(1)
    _report(wanted, filled, reporter)
    return Imputed(table, kept, filled, fills, naming_columns(inferred.schema, options, kept))


def _incomplete_columns(
    table: Table, inferred: Inferred, options: CleaningOptions, comparing: ColumnOptions, reporter: Reporter
) -> list[IncompleteColumn]:
    """Those of --columns, or else all but the ignored ones, that have a cell to fill."""
    named = table.find_all(options.columns or (), "--columns")
    if options.columns is not None and not named:
        raise UsageError("--columns names no column")
    ignored = table.find_all(comparing.ignore, "--ignore")
    positions = sorted(named) or [at for at in range(len(table.names)) if at not in ignored]
    pairs = zip(inferred.schema.features, inferred.values, strict=True)
    compared = {feature.position: (feature, values) for feature, values in pairs}
    forced, columns, skipped = forced_kinds(table, comparing), [], []
    for position in positions:
        if inferred.schema.left_out.get(position) == kinds.IDENTIFIER and not named:
            continue
        found = compared.get(position) or _read_uncompared(table, position, forced.get(position))
        name, kind = table.names[position], found if isinstance(found, str) else found[0].kind
        if isinstance(found, str) or kind not in (kinds.NUMBER, kinds.DATE, kinds.CATEGORY):
            if named and kind == kinds.CONSTANT:
                raise DataError(f"--columns: {quoted(name)} has no value to fill from")
            if named:
                raise UsageError(
                    f"--columns: {quoted(name)} is read as {kind}, and only numbers, dates and categories "
                    "are filled. --categorical makes it a category"
                )
            if kind == kinds.CONSTANT or (not isinstance(found, str) and not is_present(*found).all()):
                skipped.append(f"{name} ({'no value' if kind == kinds.CONSTANT else kind})")
            continue
        feature, values = found
        labels = None if feature.categories is None else feature.categories.names
        if (wanted := fillable(table, position, ~is_present(feature, values), labels, reporter)).any():
            columns.append(IncompleteColumn(feature, values, wanted))
    if skipped:
        reporter.note(f"not filled: {listed(skipped, MOST_NAMED)}")
    return columns


def _read_uncompared(table: Table, position: int, forced: str | None) -> tuple[Feature, Values] | str:
    """Or the kind for which it is not read. A constant can be filled, so that is read unless it is empty."""
    found = read_feature(table, position, forced, wanted=forced is not None, grams=False)
    if found == kinds.CONSTANT:
        found = read_feature(table, position, forced, wanted=True, grams=False, matching=True)
    return (found.feature, found.values) if isinstance(found, Column) else found


def _spelled(table: Table, column: IncompleteColumn, found: FilledColumn) -> FilledCells:
    feature = column.feature
    if feature.categories is not None:
        names = feature.categories.names
        return FilledCells.of_labels(feature.position, found.rows, found.values, names, column.values)
    cells = write_cells(table, feature.position, feature.kind, feature.style, found.values)
    return FilledCells(feature.position, found.rows, cells)


def _report(columns: Sequence[IncompleteColumn], filled: Sequence[FilledColumn], reporter: Reporter) -> None:
    done = sorted((found for found in filled if len(found.rows)), key=lambda found: -len(found.rows))
    total = sum(len(found.rows) for found in done)
    counts = listed((f"{found.feature.name} {len(found.rows):,}" for found in done), MOST_NAMED)
    if done or not columns:
        reporter.note(f"filled {counted(total, 'cell')}: {counts}" if done else "no missing cell to fill")
    if left := sum(int(column.wanted.sum()) for column in columns) - total:
        reporter.warn(f"{counted(left, 'cell')} left missing, with nothing else to compare the row on")
    for found in done:
        vote = "; ".join(f"k = {setting.k}, {setting.weights} weights" for setting in found.settings)
        reporter.detail(f"{found.feature.name}: {counted(len(found.rows), 'cell')} filled, {vote}")
    # A box that is ticked or left empty would be ticked in every row.
    one_sided = [
        column.feature.name
        for column in columns
        if column.feature.categories is not None
        and len(column.feature.categories) == 2
        and 2 * np.count_nonzero(column.wanted) >= len(column.wanted)
    ]
    if one_sided:
        reporter.warn(
            f"{listed(one_sided, MOST_NAMED)}: mostly missing, and filled with its only value. "
            "If missing means no there, leave it out with --ignore"
        )
