"""Read a column of dates or times as seconds since 1970."""

import datetime
import re
import warnings
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats, Strings
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.threads import slices
from knncli.core.wording import quoted
from knncli.read import date_forms
from knncli.read.date_fields import SECONDS_A_DAY, in_century, seconds_of, years_of
from knncli.read.missing import is_missing_number
from knncli.read.numbers import Numbers, by_row, remembered
from knncli.read.style import Style
from knncli.read.table import Table
from knncli.read.texts import Texts, by_shape, characters, name_words, with_ascii_digits_all

SERIAL_OF_1970 = 25_569  # in a spreadsheet's count of days
_SERIAL_DATES = 10_000, 70_000  # 1927 to 2091
_COMPACT_DATES = 10000101, 29991231
_SAMPLE_CELLS = 24
_ROWS_IN_CACHE = 1 << 15
_TIME_SHARE = 0.1  # of cells like 18.00.00 that cannot be dates, for all of them to be times
_YEARS_AHEAD = 20  # how far off the middle of a column may lie, as for expiry dates, before it is the past
_LONGEST_SMALL_GAP = 5  # years; two-digit years with no longer gap fill the century
_BIRTH = r"(?i)birth|born|\bdob\b|bday|geburt|naiss|nacim|nasc|geboorte"


@frozen
class _Readings:
    """Each array has one entry per distinct cell. Seconds are NaN where a cell cannot be read that way."""

    cells: Strings
    month_first: Floats
    day_first: Floats
    has_short_year: Bools
    is_time: Bools

    @property
    def differ(self) -> Bools:
        return (self.month_first != self.day_first) & ~(np.isnan(self.month_first) & np.isnan(self.day_first))


def may_be_dates(table: Table, position: int) -> bool:
    """A quick look, to spare other columns a full reading."""
    column, given = table.column(position), table.options.date_format
    if column.texts is None:
        if column.numbers is None or (not given and "date" not in name_words(table.names[position])):
            return False
        low, high = np.fmin.reduce(column.numbers), np.fmax.reduce(column.numbers)
        return any(first <= low and high <= last for first, last in (_COMPACT_DATES, _SERIAL_DATES))
    sample = _tidy(column.texts.examples(_SAMPLE_CELLS))
    if given and np.isfinite(_by_format(sample, given)).any():
        return True
    return any(map(date_forms.looks_like_date, sample))


def read_dates(table: Table, position: int) -> Numbers:
    """A training column. Its cells together settle the order of day and month, and the century."""
    texts, name = table.text(position), table.names[position]
    style = Style(na=tuple(table.options.na), date_format=table.options.date_format)
    if (seconds := _fixed_width_timestamps(texts, style)) is not None:
        return Numbers(seconds, replace(style, last_year=_last_year(name, seconds, np.zeros(0, bool))))
    # Among text, a number is no date.
    admits_numbers = table.column(position).texts is None
    readings = _readings(texts, style, admits_numbers=admits_numbers, times_only=None)
    if style.date_format and readings.differ.any():
        # Dates that prove the other order show that the format is meant for another column, or the queries.
        unformatted = replace(style, date_format=None)
        plain = _readings(texts, unformatted, admits_numbers=admits_numbers, times_only=None)
        if _order(plain, None) not in (None, _order_in_format(style.date_format)):
            style, readings = unformatted, plain
    day_first = _order(readings, style.date_format)
    seconds = readings.day_first if day_first else readings.month_first
    known = ~np.isnan(seconds)
    last_year = _last_year(name, seconds[known], readings.has_short_year[known])
    dates = by_row(texts, _with_centuries(seconds, readings, last_year), style)
    if day_first is None and readings.differ.any() and dates.convincing:
        raise _either_order_error(table, position, texts, readings.cells, readings.differ)
    style = replace(
        style,
        unparsed=remembered(dates.unparsed),
        day_first=day_first,
        last_year=last_year,
        times_only=bool(readings.is_time[known].all()),
    )
    return replace(dates, style=style)


def read_query_dates(table: Table, position: int, style: Style) -> Numbers:
    """Query cells, each read alone in the order that training or --date-format has shown."""
    texts, given = table.text(position), table.options.date_format
    if given or table.options.na or style.unparsed:
        na = (*style.na, *table.options.na, *style.unparsed)
        style = replace(style, na=na, date_format=given or style.date_format)
    if (seconds := _fixed_width_timestamps(texts, style)) is not None:
        return Numbers(seconds, style)
    readings = _readings(texts, style, admits_numbers=True, times_only=style.times_only)
    day_first = _order_in_format(given)
    day_first = style.day_first if day_first is None else day_first
    seconds, other, doubt = readings.month_first, readings.day_first, ""
    if day_first:
        seconds, other = other, seconds
    if (differ := readings.differ).any():
        only_other = differ & np.isnan(seconds)
        if day_first is None:
            either = differ & ~only_other & ~np.isnan(other)
            dotted = either & _are_dotted(readings.cells)
            if (either & ~dotted).any():
                raise _either_order_error(table, position, texts, readings.cells, either & ~dotted)
            only_other |= dotted
        elif only_other.any():
            usual, odd = ("day", "month") if day_first else ("month", "day")
            doubt = (
                f"{quoted(readings.cells[only_other][0])} can only be {odd}-first, "
                f"but the others were read {usual}-first. Check --date-format"
            )
        seconds = np.where(only_other, other, seconds)
    dates = by_row(texts, _with_centuries(seconds, readings, style.last_year), style)
    return replace(dates, doubt=doubt) if doubt else dates


def _tidy(cells: Strings) -> Strings:
    return with_ascii_digits_all(np.array(list(map(str.strip, cells.tolist())), object))


def _fixed_width_timestamps(texts: Texts, style: Style) -> Floats | None:
    """Timestamps of one width and spelling, straight from their bytes: (rows,). None for any other column.

    This fast path makes no Python string per cell.
    """
    text = None if style.date_format or style.na else texts.fixed_width_bytes()
    if text is None or not (example := texts.examples(1)[0]).isascii():
        return None
    found = date_forms.date_fields(example)
    if (
        found is None
        or found.re.pattern == date_forms.EITHER_ORDER
        or len(found.groupdict().get("year", "")) != 4
    ):
        return None
    # Each byte must be a digit where the first row has a digit, and equal to the first row's elsewhere.
    is_digit = text[0] - np.uint8(ord("0")) < 10
    lowest = np.where(is_digit, ord("0"), text[0]).astype(np.uint8)
    span = np.where(is_digit, 9, 0).astype(np.uint8)
    seconds = np.empty(len(text))
    for rows in slices(len(text), _ROWS_IN_CACHE):
        if (text[rows] - lowest > span).any():
            return None
        seconds[rows] = seconds_of(text[rows], found)
    return None if np.isnan(seconds).any() else seconds


def _readings(texts: Texts, style: Style, *, admits_numbers: bool, times_only: bool | None) -> _Readings:
    """With `admits_numbers`, 45322 is a date. `times_only` says what 10.05.10 is, if that is known."""
    cells = _tidy(texts.levels)
    month_first, day_first = np.full((2, len(cells)), np.nan)
    has_short_year, is_time = np.zeros((2, len(cells)), bool)
    if style.date_format:
        month_first[:] = day_first[:] = _by_format(cells, style.date_format)
        has_short_year[:] = "%y" in style.date_format
    rest = np.flatnonzero(np.isnan(month_first))
    for shape, group in by_shape(cells[rest], leading_zeros=False):
        places = rest[group]
        if admits_numbers and date_forms.fields_of(shape, date_forms.SERIAL):
            month_first[places] = day_first[places] = _from_serials(cells[places])
            has_short_year[places] = False
            continue
        found = date_forms.date_fields(shape) or date_forms.fields_of(shape, date_forms.COMPACT)
        if found is None:
            continue
        text = characters(cells[places])
        seconds = swapped = seconds_of(text, found)
        if found.re.pattern == date_forms.EITHER_ORDER:
            swapped = seconds_of(text, found, swapped=True)
            clock = date_forms.fields_of(shape, date_forms.TIME_OF_DAY)
            if clock and (np.isnan(swapped).mean() >= _TIME_SHARE if times_only is None else times_only):
                found, seconds = clock, seconds_of(text, clock)
                swapped = seconds
        month_first[places], day_first[places] = seconds, swapped
        year = found.groupdict().get("year", "")
        has_short_year[places], is_time[places] = len(year) == 2, not year
    if style.na:
        marked = [is_missing_number(cell, style.na) for cell in cells]
        month_first[marked] = day_first[marked] = np.nan
    return _Readings(cells, month_first, day_first, has_short_year, is_time)


def _order(readings: _Readings, date_format: str | None) -> bool | None:
    """Whether the day comes first: the order in which fewer cells fail. None if nothing shows it."""
    month_failures, day_failures = np.isnan(readings.month_first).sum(), np.isnan(readings.day_first).sum()
    if month_failures != day_failures:
        return bool(day_failures < month_failures)
    if (day_first := _order_in_format(date_format)) is not None:
        return day_first
    differing = readings.cells[readings.differ]
    return True if len(differing) and _are_dotted(differing).all() else None


def _order_in_format(date_format: str | None) -> bool | None:
    first_field = re.search("%[dmYy]", date_format) if date_format else None
    return {"%d": True, "%m": False}.get(first_field[0]) if first_field else None


def _are_dotted(cells: Strings) -> Bools:
    """These are day-first: nobody writes month.day.year."""
    return np.array(["." in cell[:3] for cell in cells], bool)


def _last_year(name: str, seconds: Floats, has_short_year: Bools) -> int:
    """The end of the hundred years in which the column's two-digit years fall. seconds: (cells,), no NaN.

    Births lie in the past. Other years are one unbroken run, such as 85 to 12, centred in the hundred.
    """
    this_year = datetime.date.today().year
    if not len(seconds) or re.search(_BIRTH, name.replace("_", " ")):
        return this_year
    if not has_short_year.any():
        return int(years_of(np.array([seconds.min(), seconds.max()])).mean()) + 50
    years = np.unique(years_of(seconds) % 100)
    breaks = np.diff(years, append=years[0] + 100)
    if breaks.max() <= _LONGEST_SMALL_GAP:
        return this_year
    middle_of_break = int(years[breaks.argmax()] + breaks.max() // 2)
    latest = this_year + _YEARS_AHEAD + 50
    return latest - (latest - middle_of_break) % 100


def _with_centuries(seconds: Floats, readings: _Readings, last_year: int) -> Floats:
    """seconds: (distinct cells,)."""
    if (short := readings.has_short_year & ~np.isnan(seconds)).any():
        seconds = seconds.copy()
        seconds[short] = in_century(seconds[short], last_year)
    return seconds


def _either_order_error(
    table: Table, position: int, texts: Texts, cells: Strings, either: Bools
) -> DataError:
    """cells, either: (distinct cells,). The error names the first row whose cell is marked in `either`."""
    row = int(either[texts.codes].argmax())
    cell = cells[texts.codes[row]]
    found = date_forms.fields_of(cell, date_forms.EITHER_ORDER)
    assert found is not None
    day_first, month_first = (date_forms.numeric_format(found, order) for order in (True, False))
    return DataError(
        f"{table.place(row, position)}: {quoted(cell)} could be day-first or month-first. "
        f"Say which with --date-format '{day_first}' or '{month_first}'"
    )


def _from_serials(cells: Strings) -> Floats:
    days = np.array([float(cell.replace(",", ".")) for cell in cells])
    return np.round((days - SERIAL_OF_1970) * SECONDS_A_DAY)


def _by_format(cells: Strings, date_format: str) -> Floats:
    """cells: (cells,). Seconds since 1970, NaN where a cell does not fit the format."""
    import pandas as pd

    try:
        with warnings.catch_warnings(action="ignore"):
            moments = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UsageError(f"--date-format: {error}") from None
    stamps = moments.tz_localize(None).to_numpy().astype("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6)
