"""audit, from a table to a score for each of its rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from knncli.api.calls import library_call
from knncli.api.whole_table import check_k, kept_columns, naming_columns, read_whole_table
from knncli.core.arrays import AnyArray, Ints
from knncli.core.errors import DataError, UsageError
from knncli.core.options.base import flag
from knncli.core.options.cleaning import AuditKeywords, CleaningOptions
from knncli.core.options.columns import ColumnOptions, TargetOptions
from knncli.core.options.predicting import FitOptions
from knncli.core.options.running import RunOptions
from knncli.core.points import MISSING
from knncli.core.pool import CLUSTER_BLOCK, workers
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.core.wording import counted, quoted
from knncli.encode.dataset import Training, read_training
from knncli.encode.schema import Inferred, infer_schema
from knncli.metrics.metric import definition
from knncli.model.audit.label_doubt import Checked, LabelChecker
from knncli.model.audit.outliers import Case, Distances, Outliers
from knncli.read.reader import Origin
from knncli.read.table import Table
from knncli.render.findings import Findings, Labels, result_table
from knncli.render.frame import as_frame, with_index_of
from knncli.tuning.leaks import leak_warnings
from knncli.vote.settings import Setting, check_fits

if TYPE_CHECKING:
    import pandas as pd

FOR_LABELS = ("task", "weights", "balance", "effort")  # the options that say how labels are predicted
ROWS_AT_ONCE = 32_768


def audit(table: Origin, **options: Unpack[AuditKeywords]) -> "pd.DataFrame":
    """`table`, a DataFrame or a path, with the columns that `knn audit` adds to it.

    Each option of the command is a keyword: `target="species"`. `nearest_row` counts from 1, whatever the
    frame's index is.
    """
    with library_call("audit", options, AuditKeywords) as reporter:
        found = findings(table, options, reporter)
        frame = as_frame([result_table(found, typed=True)], reporter)
    nearest_row = frame.columns[len(found.kept) + 1]
    if frame[nearest_row].dtype.kind == "f":  # some row has nothing to be compared on
        frame[nearest_row] = frame[nearest_row].astype("Int64")
    return with_index_of(table, frame, found.table, found.kept)


def findings(origin: Origin, keywords: Mapping[str, Any], reporter: Reporter, listed: int = 0) -> Findings:
    """The `listed` worst rows of each kind come with their cases."""
    fitting, columns, wanted = FitOptions.of(keywords), ColumnOptions.of(keywords), TargetOptions.of(keywords)
    options, cluster = CleaningOptions.of(keywords), RunOptions.of(keywords).cluster
    if wanted.target is None:
        given = [flag(name) for name in FOR_LABELS if keywords.get(name)]
        if fitting.scale == "learned":
            given.append("--scale learned")
        if given:
            raise UsageError(f"{given[0]} is for checking labels. Name their column with -t")
    table, metric = read_whole_table(origin, keywords, reporter), definition(fitting.metric)
    kept, training = kept_columns(table, options), None
    if wanted.target is not None:
        training = read_training(table, reporter, columns, wanted, metric)
        check_fits(training.data, fitting.balance, [fitting.metric], [fitting.scale])
    # Names and addresses say nothing of a label, but much of whether two rows are one.
    reserved = [] if training is None else [training.data.target.position]
    inferred = infer_schema(
        table, columns, metric, reporter if training is None else Reporter(), reserved, matching=True
    )
    reporter.note_each(inferred.summary)
    if (comparable := int(inferred.comparable.sum())) < 2:
        raise DataError(f"{table.name} has {counted(comparable, 'row')} to compare, and an audit needs two")
    if comparable < len(table):
        reporter.note(f"{counted(len(table) - comparable, 'row')} with nothing to compare got no score")
    check_k(fitting.k, comparable, table)
    labels = None if training is None else _labels(training, fitting, cluster, reporter, listed)
    found = _distances(table, inferred, labels, fitting, cluster, reporter, listed)
    return replace(found, kept=kept, shown=naming_columns(inferred.schema, options, kept))


def _distances(
    table: Table,
    inferred: Inferred,
    labels: Labels | None,
    fitting: FitOptions,
    cluster: str | None,
    reporter: Reporter,
    listed: int,
) -> Findings:
    scale = Setting.scale if fitting.scale in (None, "learned") else fitting.scale
    with reporter.stage("Measuring distances", int(inferred.comparable.sum())):
        outliers = Outliers.fit(
            inferred.schema,
            inferred.values,
            inferred.comparable,
            metric=fitting.metric or Setting.metric,
            scale=scale or Setting.scale,
            k=fitting.k,
            seed=fitting.seed,
        )
        rows, parts = outliers.rows, []
        with workers(outliers, cluster) as pool:
            for part in pool.map(
                Outliers.distances, slices(len(rows), CLUSTER_BLOCK if cluster else ROWS_AT_ONCE)
            ):
                parts.append(part)
                reporter.advance(len(part.nearest))
    distances = Distances.joined(parts)
    scores = outliers.scores(distances)
    found = Findings(
        table,
        (),
        _by_row(scores, rows, len(table)),
        _by_row(distances.nearest_row, rows, len(table), -1),
        _by_row(distances.nearest, rows, len(table)),
        labels,
    )
    if not listed:
        return found
    duplicates = outliers.closest_pairs(distances, listed)
    if labels is not None:
        duplicates = [_with_label(case, labels) for case in duplicates]
    worst = rows[np.argsort(-scores, kind="stable")[:listed]]
    return replace(found, outliers=outliers.outlier_cases(worst), duplicates=duplicates)


def _with_label(pair: Case, labels: Labels) -> Case:
    """Twins with different labels are the ones to look at."""
    own, other = labels.data.y[[pair.row, pair.neighbour]]
    if np.array_equal(own, other, equal_nan=True):
        return pair
    return replace(pair, positions=[labels.data.target.position, *pair.positions])


def _labels(
    training: Training, fitting: FitOptions, cluster: str | None, reporter: Reporter, listed: int
) -> Labels:
    table, data = training.table, training.data
    data = data.with_rows(data.rows[training.comparable[data.rows]])
    checker = LabelChecker.of(data, training.comparable, fitting, listed) if len(data.rows) > 1 else None
    if checker is None or checker.group_count < 2:
        raise DataError(f"checking {quoted(data.target.name)} needs two different rows that have one")
    check_k(fitting.k, len(data.rows), table)
    if (copies := len(data.rows) - checker.group_count) > 0:
        reporter.detail(f"{counted(copies, 'copy', 'copies')} of other rows: no copy votes on another")
    parts = []
    with reporter.stage("Checking labels", checker.folds), workers(checker, cluster, threads=True) as pool:
        for part in pool.map(LabelChecker.check, range(checker.folds)):
            if part is not None:
                parts.append(part)
            reporter.advance(1)
    checked = Checked.joined(parts)
    for text in leak_warnings(data):
        reporter.warn(text)
    doubt = _by_row(checked.doubts(data.class_count > 0), checked.rows, len(table))
    prediction = _by_row(
        checked.prediction, checked.rows, len(table), MISSING if data.class_count else np.nan
    )
    worst = sorted(checked.cases, key=lambda case: (-doubt[case.row], case.row))[:listed]
    return Labels(data, prediction, doubt, worst)


def _by_row(values: AnyArray, rows: Ints, count: int, empty: float = np.nan) -> AnyArray:
    """values: one for each of `rows`, to (count,)."""
    spread = np.full(count, empty)
    spread[rows] = values
    return spread
