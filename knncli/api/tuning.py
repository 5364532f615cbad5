"""tune-k, from a table to its scored grid."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from knncli.api.calls import library_call
from knncli.core.errors import UsageError
from knncli.core.options.columns import ColumnOptions, TargetOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.options.running import RunOptions
from knncli.core.options.tuning import GridOptions, SplitOptions, TuneKeywords
from knncli.core.pool import check_cluster
from knncli.core.report import Reporter
from knncli.encode.dataset import read_training
from knncli.metrics.metric import definition
from knncli.read.reader import Origin, read_table
from knncli.render.frame import as_frame
from knncli.render.scoreboard import result_table, summary
from knncli.tuning import keys
from knncli.tuning.grid import Tuning, tune
from knncli.tuning.leaks import leak_warnings
from knncli.tuning.schemes import plan_scheme, scheme_name, straddling_warning
from knncli.vote.settings import check_fits

if TYPE_CHECKING:
    import pandas as pd


def tune_k(data: Origin, k: Sequence[int] | None = None, **options: Unpack[TuneKeywords]) -> "pd.DataFrame":
    """Score each k by cross-validation, as `knn tune-k` does.

    `data` is a DataFrame or a path. Each option of the command is a keyword: `target="species"`, `cv="loo"`.
    """
    with library_call("tune_k", options, TuneKeywords) as reporter:
        ks = None if k is None else np.atleast_1d(k).tolist()
        result = tuning(data, {**options, "grid": ks}, reporter)
    reporter.result(summary(result))
    return as_frame([result_table(result, nested=False)], reporter)


def tuning(
    origin: Origin, keywords: Mapping[str, Any], reporter: Reporter, with_confusion: bool = False
) -> Tuning:
    splitting, grid, columns = SplitOptions.of(keywords), GridOptions.of(keywords), ColumnOptions.of(keywords)
    cluster = RunOptions.of(keywords).cluster
    scheme_name(splitting)
    if len({definition(name).is_geographic for name in grid.metric}) > 1:
        raise UsageError("a distance between places cannot share a grid with other metrics")
    check_cluster(cluster)
    table = read_table(origin, ReadOptions.of(keywords), reporter)
    positions = keys.key_positions(table, splitting.group_column, splitting.time_column)
    set_aside = keys.set_aside(table, positions, columns)
    target, metric = TargetOptions.of(keywords), definition(grid.metric[0])
    training = read_training(table, reporter, columns, target, metric, set_aside)
    reporter.note_each(training.summary)
    data = training.data
    check_fits(data, grid.balance, grid.metric, grid.scale)
    key = None
    for position, read in zip(positions, (keys.read_groups, keys.read_times), strict=True):
        if position is not None:
            values = read(table, position)
            data = data.with_rows(keys.rows_with(values, data.rows, table.names[position], reporter))
            key = np.unique(values[data.rows], return_inverse=True)[1]
    scheme = plan_scheme(data, key, splitting, reporter)
    result = tune(data, scheme, grid, reporter, with_confusion, cluster)
    for text in filter(None, [straddling_warning(data, scheme), *leak_warnings(data)]):
        reporter.warn(text)
    return replace(result, set_aside=[table.names[at] for at in set_aside])
