"""The columns that say which rows belong together, and which came first."""

from collections.abc import Collection

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.errors import DataError
from knncli.core.options.columns import ColumnOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, quoted
from knncli.encode import kinds
from knncli.encode.categories import Categories
from knncli.encode.dataset import Dataset
from knncli.encode.features import Column, read_feature
from knncli.read.missing import label_markers
from knncli.read.table import Table
from knncli.read.texts import name_words

YEAR_WORDS = frozenset(["year", "yr", "season", "jahr", "annee", "année", "ano", "año", "anno", "fy"])
YEARS = (1000, 2200)


def key_positions(table: Table, group_column: str | None, time_column: str | None) -> list[int | None]:
    named = ((group_column, "--group-column"), (time_column, "--time-column"))
    return [None if name is None else table.find(name, option) for name, option in named]


def set_aside(table: Table, positions: Collection[int | None], columns: ColumnOptions) -> list[int]:
    """A key is not compared, unless --features names it or there is nothing else."""
    wanted = table.find_all(columns.features, "--features")
    keys = sorted({position for position in positions if position is not None and position not in wanted})
    return keys if len(table.names) > len(keys) + 1 else []


def read_groups(table: Table, position: int) -> Floats:
    """Each row's group, counted in scikit-learn's order, or NaN: (rows,)."""
    categories, codes = Categories.fit(table.text(position), label_markers(table), exact=True)
    order, rank = categories.in_order(), np.full(len(categories), np.nan)
    rank[order] = np.arange(len(order))
    return rank[codes]


def read_times(table: Table, position: int) -> Floats:
    column = read_feature(table, position, None, wanted=True, grams=False)
    if not isinstance(column, Column) or not column.feature.is_numeric:
        raise DataError(
            f"--time-column: {quoted(table.names[position])} must hold dates or numbers that vary"
        )
    return np.asarray(column.values, float)


def rows_with(key: Floats, rows: Ints, name: str, reporter: Reporter) -> Ints:
    """key: (table rows,), with NaN where the column `name` is missing."""
    if (lacking := np.isnan(key[rows])).all():
        raise DataError(f"no row with a target has a value in {quoted(name)}")
    if lacking.any():
        reporter.note(f"{counted(int(lacking.sum()), 'row')} with no {name} left out")
    return rows[~lacking]


def time_feature(data: Dataset) -> int | None:
    """The place of the column that dates the rows: of dates, else years, the one with the latest values."""
    dates, years = {}, {}
    for at, feature in enumerate(data.features):
        is_year = feature.kind == kinds.NUMBER and not YEAR_WORDS.isdisjoint(name_words(feature.name))
        if feature.kind != kinds.DATE and not is_year:
            continue
        values = data.values[at][data.rows]
        if np.isnan(values).all():
            continue
        if not is_year:
            dates[at] = np.nanmedian(values), feature.name
        elif YEARS[0] <= np.nanmin(values) <= np.nanmax(values) <= YEARS[1]:
            years[at] = np.nanmedian(values), feature.name
    found = dates or years
    return max(found, key=found.__getitem__, default=None)
