"""Tell the usual spellings of dates and times apart. A match's groups say where each field is."""

import re

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_NAME = r"(?P<name>{})\.?".format(
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?P<colon>[:.])(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?P<half> ?[ap]m)?"
)
_ZONE = r"(?P<zone> ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)"
_TIME = rf"(?:(?P<joint>T|,? +){_CLOCK}{_ZONE})?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR, _ANY_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"

# The re module compiles these on first use, which a table without dates never reaches.
EITHER_ORDER = rf"(?P<month>\d\d?)(?P<mark>[-/.])(?P<day>\d\d?)(?P=mark){_ANY_YEAR}{_TIME}"
TIME_OF_DAY = rf"(?!\d+\.\d+$){_CLOCK}"
COMPACT = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?:\.\d)?"
_PATTERNS = (
    rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_TIME}",
    EITHER_ORDER,
    TIME_OF_DAY,
    rf"{_YEAR}[-/](?P<month>\d\d)",
    rf"(?P<month>\d\d?)/{_YEAR}",
    rf"{_NAME}[- ]{_YEAR}",
    rf"{_WEEKDAY}{_DAY}\.?[- /]?{_NAME},?[- /]?{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[- ]{_DAY}(?:, ?|[- /]){_ANY_YEAR}{_TIME}",
    rf"{_YEAR}[- ]{_NAME}(?:[- ]{_DAY}{_TIME})?",
    rf"{_YEAR}[- ]?Q(?P<quarter>\d)",
    rf"Q(?P<quarter>\d)[- ]{_YEAR}",
)
_COULD_BE = re.compile(
    r"(?:\d+[-/.:]\d|\d+\w{0,2}\.?[- /]?(?:[A-Za-z]{3}|Q)|Q\d|[A-Za-z]{3,9}[-.,]? ?(?:\w+ )?\d).{0,40}"
)


def fields_of(cell: str, pattern: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, cell, re.IGNORECASE | re.ASCII)


def date_fields(cell: str) -> re.Match[str] | None:
    if not _COULD_BE.fullmatch(cell):
        return None
    return next(filter(None, (fields_of(cell, pattern) for pattern in _PATTERNS)), None)


def looks_like_date(cell: str) -> bool:
    return date_fields(cell.strip()) is not None


def numeric_format(found: re.Match[str], day_first: bool) -> str:
    """The strptime format of a cell that `EITHER_ORDER` matched."""
    year = "%Y" if len(found["year"]) == 4 else "%y"
    date = found["mark"].join(["%d", "%m", year] if day_first else ["%m", "%d", year])
    if not found["colon"]:
        return date
    clock = found["colon"].join(["%I" if found["half"] else "%H", "%M", *["%S"] * bool(found["second"])])
    fraction = ".%f" if found["fraction"] else ""
    half = re.sub("(?i)[ap]m", "%p", found["half"] or "")
    return date + found["joint"] + clock + fraction + half + re.sub(r"(?i)z|[-+].*", "%z", found["zone"])
