"""Turn the digits of dates into seconds since 1970, for many cells of one shape at once.

This is quicker than `pandas.to_datetime` even with a known format, and needs no import of pandas.
"""

import re

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.read.date_forms import month_numbers
from knncli.read.texts import whole_numbers

SECONDS_A_DAY = 86_400
EPOCH_YEAR = 1970
_FRACTION_DIGITS = 9


def seconds_of(text: Ints, found: re.Match[str], *, swapped: bool = False) -> Floats:
    """text: (cells, characters) code points, each row with its fields where `found` has them.

    NaN for a date that does not exist. `swapped` exchanges day and month. A two-digit year is put after 2000.
    """
    present = {name: value for name, value in found.groupdict().items() if value}

    def number(name: str, default: int = 0) -> Ints | int:
        if name not in present:
            return default
        digits = text[:, slice(*found.span(name))]
        # For the one row of a piped query, Python's integers are several times quicker than arrays.
        return int(bytes(digits[0].tolist())) if len(text) == 1 else whole_numbers(digits)

    hour, minute, second = number("hour"), number("minute"), number("second")
    valid = (minute < 60) & (second <= 60)
    if "half" in present:
        hour = hour % 12 + 12 * ("p" in present["half"].lower())
    seconds: Floats | Ints | int = 3600 * hour + 60 * minute + second
    if "fraction" in present:
        digits = text[:, slice(*found.span("fraction"))][:, :_FRACTION_DIGITS]
        seconds = seconds + whole_numbers(digits) / 10 ** digits.shape[1]
    if "year" not in present:
        return np.where(valid, seconds, np.nan)  # hours may pass 24 here, as in a race time

    year = number("year") + (2000 if len(present["year"]) == 2 else 0)
    day, month = number("day", 1), number("month", 1)
    if swapped:
        day, month = month, day
    if "name" in present:
        month = month_numbers()[present["name"].casefold()]
    if "quarter" in present:
        month = 3 * number("quarter") - 2
    days, exists = _days(np.asarray(12 * (year - EPOCH_YEAR) + month - 1), day)
    valid &= exists & (month >= 1) & (month <= 12) & (hour <= 24)
    zone = 3600 * number("zone_hour") + 60 * number("zone_minute")
    offset = -zone if present.get("sign") == "-" else zone
    return np.where(valid, days * SECONDS_A_DAY + seconds - offset, np.nan)


def _days(months: Ints, day: Ints | int) -> tuple[Ints, Bools]:
    """months: (cells,) since 1970. Days since 1970, and whether the month has that day."""
    first = int(months.min())
    calendar = np.arange(first, int(months.max()) + 2).astype("M8[M]").astype("M8[D]").astype(np.int64)
    days = calendar[months - first] + day - 1
    return days, (day >= 1) & (days < calendar[months - first + 1])


def years_of(seconds: Floats) -> Ints:
    """seconds: (cells,), none of them NaN."""
    return np.floor(seconds).astype("M8[s]").astype("M8[Y]").astype(np.int64) + EPOCH_YEAR


def in_century(seconds: Floats, last_year: int) -> Floats:
    """seconds: (cells,), no NaN. Each is moved by whole centuries into the 100 years to `last_year`."""
    months = np.floor(seconds).astype("M8[s]").astype("M8[M]")
    centuries = (last_year - years_of(seconds)) // 100
    moved = months + (1200 * centuries).astype("m8[M]")
    return seconds + (moved.astype("M8[s]") - months.astype("M8[s]")).astype(np.int64)
