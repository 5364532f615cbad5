"""Tell the usual spellings of dates and times apart. A match's named groups say where each field is."""

import re
from functools import cache, lru_cache

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro",
    "januari februari maart april mei juni juli augustus september oktober november december",
)
_OTHER_ABBREVIATIONS = {"janv": 1, "févr": 2, "mrz": 3, "mrt": 3, "juil": 7, "sept": 9}

_NAME = r"(?P<name>[^\W\d_]{3,10})\.?"
_WEEKDAY = r"(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?P<colon>[:.])(?P<minute>\d\d)(?:(?P=colon)(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?P<half> ?[ap]m)?"
)
_ZONE = r"(?P<zone> ?(?:z|utc|gmt)? ?(?:(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)"
_TIME = rf"(?:(?P<joint>T|,? +){_CLOCK}{_ZONE})?"
_DAY = r"(?P<day>\d\d?)(?P<ordinal>st|nd|rd|th|er)?"
_YEAR, _ANY_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_BREAK = r"(?: de |[- /])?"  # 5 de mayo de 2024

# The re module compiles these on first use, which a table without dates never reaches.
EITHER_ORDER = rf"(?P<month>\d\d?)(?P<mark>[-/.])(?P<day>\d\d?)(?P=mark){_ANY_YEAR}{_TIME}"
TIME_OF_DAY = rf"(?!\d+\.\d+$){_CLOCK}"
COMPACT = r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?:\.\d)?"
SERIAL = r"\d{5}(?:[.,]\d+)?"  # a spreadsheet's count of days
_PATTERNS = (
    rf"{_YEAR}(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_TIME}",
    EITHER_ORDER,
    TIME_OF_DAY,
    rf"{_YEAR}[-/](?P<month>\d\d)",
    rf"(?P<month>\d\d?)/{_YEAR}",
    rf"{_NAME}(?: de |[- ]){_YEAR}",
    rf"{_WEEKDAY}{_DAY}\.?{_BREAK}{_NAME},?{_BREAK}{_ANY_YEAR}{_TIME}",
    rf"{_WEEKDAY}{_NAME}[- ]{_DAY}(?:, ?|[- /]){_ANY_YEAR}{_TIME}",
    rf"{_YEAR}[- ]{_NAME}(?:[- ]{_DAY}{_TIME})?",
    rf"{_YEAR}[- ]?Q(?P<quarter>\d)",
    rf"Q(?P<quarter>\d)[- ]{_YEAR}",
    rf"{_YEAR}[年년] ?(?P<month>\d\d?)[月월](?: ?(?P<day>\d\d?)[日일]{_TIME})?",
)
# One cheap test that most other text fails, a whole line of decimals too.
_COULD_BE = re.compile(
    r"(?!\d+\.\d+[,;\t|])"
    r"(?:\d+[-/.:年년] ?\d|\d+\w{0,2}\.?[- /]?(?:[^\W\d]{2}|Q)|Q\d|[^\W\d]{3,10}[-.,]? ?(?:\w+ )?\d).{0,40}"
)


@cache
def month_numbers() -> dict[str, int]:
    """Each name and its first three letters, in lower case. The French "jui" could be two months."""
    numbers = dict(_OTHER_ABBREVIATIONS)
    for names in _MONTH_NAMES:
        for number, name in enumerate(names.split(), 1):
            numbers |= {name: number, name[:3]: number}
    del numbers["jui"]
    return numbers


def month_name(number: int, like: str) -> str:
    """The month's name in the language, length and case of the name `like`. English wins a tie."""
    key = like.casefold()
    languages = [names.split() for names in _MONTH_NAMES]
    in_full = [names for names in languages if key in names]
    by_start = [names for names in languages if any(name[:3] == key[:3] for name in names)]
    language = (in_full or by_start or languages)[0]
    name = language[number - 1]
    if not in_full and name[:3] in month_numbers():
        name = name[:3]
    if like.isupper():
        return name.upper()
    return name.capitalize() if like[0].isupper() else name


def fields_of(cell: str, pattern: str) -> re.Match[str] | None:
    return re.fullmatch(pattern, cell, re.IGNORECASE)


@lru_cache(maxsize=1 << 12)
def date_fields(cell: str) -> re.Match[str] | None:
    """The match of the first spelling that fits. A cell's shape serves as well as the cell."""
    if not _COULD_BE.fullmatch(cell):
        return None
    for pattern in _PATTERNS:
        if (found := fields_of(cell, pattern)) is not None:
            name = found.groupdict().get("name")
            if name is None or name.casefold() in month_numbers():
                return found
    return None


def looks_like_date(cell: str) -> bool:
    return date_fields(cell.strip()) is not None


def numeric_format(found: re.Match[str], day_first: bool) -> str:
    """The strptime format of a cell that `EITHER_ORDER` matched."""
    year = "%Y" if len(found["year"]) == 4 else "%y"
    date = found["mark"].join(["%d", "%m", year] if day_first else ["%m", "%d", year])
    if not found["colon"]:
        return date
    clock = ("%I" if found["half"] else "%H") + found["colon"] + "%M"
    if found["second"]:
        clock += found["colon"] + "%S"
    fraction = ".%f" if found["fraction"] else ""
    half = re.sub("(?i)[ap]m", "%p", found["half"] or "")
    return date + found["joint"] + clock + fraction + half + re.sub(r"(?i)z|[-+].*", "%z", found["zone"])
