"""Read a column of dates or times as seconds since 1970."""

import re
import warnings

import numpy as np
import pandas as pd

from knncli.core.errors import DataError, UsageError
from knncli.core.ragged import Array, spread_sample
from knncli.core.wording import quoted
from knncli.read import date_forms
from knncli.read.numbers import Numbers, Style, is_gap
from knncli.read.table import Table
from knncli.read.texts import by_shape, name_words

_DIGITS = str.maketrans("012345678", "999999999")
_START_OF_1900 = -25567 * 86_400  # where strptime puts a bare time of day


def may_be_dates(table: Table, position: int) -> bool:
    column = table.column(position)
    if column.texts is None:
        assert column.numbers is not None
        known = column.numbers[:1000][column.numbers[:1000] == column.numbers[:1000]]
        compact = len(known) and known.min() >= 10000101 and known.max() <= 29991231
        return bool(compact and (table.options.date_format or "date" in name_words(table.names[position])))
    sample = column.texts.levels[spread_sample(len(column.texts.levels), 12)]
    sample = np.array([cell.strip() for cell in sample if not is_gap(table, cell)], object)
    if table.options.date_format and np.isfinite(_seconds(sample, table.options.date_format)).any():
        return True
    return 2 * sum(map(date_forms.looks_like_date, sample)) >= max(len(sample), 1)


def read_dates(table: Table, position: int, trained: Style | None = None) -> Numbers:
    texts, given = table.text(position), table.options.date_format
    cells = np.array([cell.strip() for cell in texts.levels], object)
    seconds = _seconds(cells, given) if given else np.full(len(cells), np.nan)
    rest = np.flatnonzero(np.isnan(seconds))
    readings = np.full((2, len(cells)), np.nan)  # month first, day first
    for _, group in by_shape(cells[rest], _DIGITS):
        readings[:, rest[group]] = _both_ways(cells[rest[group]])
    day_first = trained.day_first if trained else None
    differing = np.flatnonzero((readings[0] != readings[1]) & ~np.isnan(readings).all(axis=0))
    if len(differing):
        month_failures, day_failures = np.isnan(readings[:, differing]).sum(axis=1)
        if month_failures != day_failures:
            day_first = bool(day_failures < month_failures)
        elif given and "%d" in given and "%m" in given and not given.startswith("%Y"):
            day_first = given.index("%d") < given.index("%m")
        elif day_first is None and "." in cells[differing[0]][:3]:
            day_first = True  # nobody writes month.day.year
        elif day_first is None:
            raise _either_order(
                table, position, int(np.argmax(texts.codes == differing[0])), cells[differing[0]]
            )
    seconds[rest] = readings[int(bool(day_first)), rest]
    counts = texts.counts()
    strays = {
        cells[at]: int(counts[at]) for at in np.flatnonzero(np.isnan(seconds)) if not is_gap(table, cells[at])
    }
    seconds[[cell in table.options.na for cell in cells] if table.options.na else []] = np.nan
    return Numbers(seconds[texts.codes], strays, Style(day_first=day_first))


def _either_order(table: Table, position: int, row: int, cell: str) -> DataError:
    found = re.fullmatch(date_forms.NUMERIC, cell)
    assert found is not None
    formats = (date_forms.numeric_format(found, day_first) for day_first in (True, False))
    return DataError(
        f"{table.place(row, position)}: {quoted(cell)} could be day-first or month-first. "
        "Say which with --date-format '{}' or '{}'".format(*formats)
    )


def _both_ways(cells: Array) -> Array:
    """Cells of one shape, read with the month first and with the day first."""
    example = cells[0]
    if re.fullmatch(r"\d{8}(\.0)?", example):
        return _seconds(np.array([cell[:8] for cell in cells], object), "%Y%m%d")
    if not date_forms.looks_like_date(example):
        return np.full(len(cells), np.nan)
    found, clock = re.fullmatch(date_forms.NUMERIC, example), re.fullmatch(date_forms.TIME_OF_DAY, example)
    if found and len(found["first"]) == 4:
        iso = (
            found["mark"] == "-"
            and found["colon"] != "."
            and not (found["half"] or "t" in example[11:].lower())
        )
        return _seconds(cells, "ISO8601" if iso else date_forms.numeric_format(found, False))
    if found:
        seconds = np.array(
            [_seconds(cells, date_forms.numeric_format(found, first)) for first in (False, True)]
        )
        # 18.00.00 has the shape of a date too, and is a time if it cannot be one.
        if not clock or np.isfinite(seconds[1]).mean() > 0.9:
            return seconds
    return (
        _seconds(cells, date_forms.clock_format(clock)) - _START_OF_1900
        if clock
        else _seconds(cells, "mixed")
    )


def _seconds(cells: Array, form: str) -> Array:
    try:
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(cells, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UsageError(f"--date-format: {error}") from None
    stamps = moments.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6)
