"""Write dates and times in the spelling that their column has."""

import datetime
import re
from collections import Counter

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.ragged import spread_sample
from knncli.read import date_forms
from knncli.read.date_fields import SECONDS_A_DAY
from knncli.read.dates import SERIAL_OF_1970
from knncli.read.style import Style
from knncli.read.texts import Texts, with_ascii_digits

_EXAMPLE_CELLS = 200
_EPOCH = datetime.datetime(1970, 1, 1)
_FIRST_SECOND = (datetime.datetime.min - _EPOCH).days * SECONDS_A_DAY
_LAST_SECOND = (datetime.datetime.max - _EPOCH).days * SECONDS_A_DAY


def write_dates(texts: Texts, style: Style, seconds: Floats) -> list[str]:
    """seconds: (cells,) since 1970, none NaN. Each in the commonest spelling among a sample of `texts`."""
    if style.date_format:
        moments = (_moment(round(second)).replace(tzinfo=datetime.UTC) for second in seconds.tolist())
        return [moment.strftime(style.date_format) for moment in moments]
    cells = sorted(with_ascii_digits(cell.strip()) for cell in texts.levels)
    cells = [cells[at] for at in spread_sample(len(cells), _EXAMPLE_CELLS)]
    matches = [found for cell in cells if (found := _fields(cell, style)) is not None]
    if not matches:
        return _write_serials(seconds, cells)

    def spelling(found: re.Match[str]) -> tuple[str, bool]:
        return found.re.pattern, bool(found.groupdict().get("hour"))

    usual = Counter(map(spelling, matches)).most_common(1)[0][0]
    alike = [found for found in matches if spelling(found) == usual]
    example = max(alike, key=_month_name_clarity)
    unpadded = {name for found in alike for name, text in found.groupdict().items() if len(text or "") == 1}
    return [_write_date(second, example, unpadded, style) for second in seconds.tolist()]


def _write_serials(seconds: Floats, examples: list[str]) -> list[str]:
    """As a spreadsheet's counts of days: whole ones, unless some of the examples have a time."""
    days = seconds / SECONDS_A_DAY + SERIAL_OF_1970
    with_time = (re.fullmatch(r"\d+([.,])\d*[1-9]\d*", cell) for cell in examples)
    mark = next((found[1] for found in with_time if found), None)
    if mark is None:
        return [f"{day:.10g}" for day in np.round(days).tolist()]
    return [f"{day:.10g}".replace(".", mark) for day in days.tolist()]


def _month_name_clarity(found: re.Match[str]) -> tuple[int, bool]:
    """The longest name best shows whether names are written in full, and "May" does not show it at all."""
    name = found.groupdict().get("name") or ""
    return len(name), name.lower() != "may"


def _fields(cell: str, style: Style) -> re.Match[str] | None:
    if style.times_only:
        return date_forms.fields_of(cell, date_forms.TIME_OF_DAY)
    return date_forms.date_fields(cell) or date_forms.fields_of(cell, date_forms.COMPACT)


def _moment(seconds: float) -> datetime.datetime:
    """The nearest that Python can hold: 9999-12-31 is a common stand-in for "never", and may round up."""
    return _EPOCH + datetime.timedelta(seconds=min(max(seconds, _FIRST_SECOND), _LAST_SECOND))


def _write_date(seconds: float, example: re.Match[str], unpadded: set[str], style: Style) -> str:
    """The example with each field replaced. Its time zone stays, so the time is moved into that zone.

    `unpadded` names the fields that are written without a leading zero.
    """
    present = {name: text for name, text in example.groupdict().items() if text}
    zone = 3600 * int(present.get("zone_hour", 0)) + 60 * int(present.get("zone_minute", 0))
    if present.get("sign") == "-":
        zone = -zone
    step = SECONDS_A_DAY  # of the smallest field
    if "minute" in present:
        step = 1 if "second" in present else 60
    seconds = step * round((seconds + zone) / step)
    moment = _moment(seconds)
    day, month = moment.day, moment.month
    if style.day_first and example.re.pattern == date_forms.EITHER_ORDER:
        day, month = month, day
    hour = moment.hour if "year" in present else int(seconds // 3600)
    numbers = {"day": day, "month": month, "hour": (hour % 12 or 12) if "half" in present else hour}
    numbers |= {"minute": moment.minute, "second": moment.second, "quarter": (moment.month + 2) // 3}
    fields = {name: f"{number:0{1 if name in unpadded else 2}}" for name, number in numbers.items()}
    half = re.sub("(?i)[ap]", "p" if hour % 24 >= 12 else "a", present.get("half", ""))
    fields |= {
        "year": f"{moment.year:04}"[-len(present.get("year", "")) :],
        "name": date_forms.month_name(moment.month, present.get("name", "Jan")),
        "half": half.upper() if present.get("half", "").isupper() else half,
        "fraction": "0" * len(present.get("fraction", "")),
        "weekday": "",
        "ordinal": "",
    }
    text = example.string
    for name in sorted(present.keys() & fields.keys(), key=example.start, reverse=True):
        text = text[: example.start(name)] + fields[name] + text[example.end(name) :]
    return text
