"""Tell the usual spellings of dates and times apart."""

import re

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_CLOCK = r"\d\d?(?P<colon>[:.])\d\d(?P<seconds>[:.]\d\d(?P<fraction>\.\d+)?)?(?P<half> ?[ap]m)?"
_TIME = rf"(?:(?P<joint>T|,? +){_CLOCK}(?P<zone> ?(?:z|utc|gmt|[-+]\d\d(?::?\d\d)?))?)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# The re module compiles these on first use, which a table without dates never reaches.
NUMERIC = rf"(?i)(?P<first>\d\d?|\d{{4}})(?P<mark>[-/.])\d\d?(?P=mark)(?P<last>\d\d?|\d{{4}}){_TIME}"
YEAR_AND_MONTH = r"\d{4}-\d\d|\d\d?/\d{4}"
NAMED_MONTH = (
    rf"(?i){_WEEKDAY}(?:(?:{_DAY}\.?[- /]?{_MONTH}|{_MONTH}[- ]{_DAY}),?[- /]?(?:\d{{4}}|\d\d)"
    rf"|{_MONTH}[- ]\d{{4}}|\d{{4}}[- ]{_MONTH}[- ]\d\d?){_TIME}"
)
TIME_OF_DAY = rf"(?i)(?!\d+\.\d+$){_CLOCK}"
_COULD_BE = re.compile(
    r"(?:\d+[-/.:]\d|\d+\w{0,2}\.?[- /]?[A-Za-z]{3}|[A-Za-z]{3,9}[-.,]? ?(?:\w+ )?\d).{0,40}"
)


def looks_like_date(cell: str) -> bool:
    cell = cell.strip()
    return bool(_COULD_BE.fullmatch(cell)) and any(
        re.fullmatch(pattern, cell) for pattern in (NUMERIC, YEAR_AND_MONTH, NAMED_MONTH, TIME_OF_DAY)
    )


def clock_format(found: re.Match[str]) -> str:
    """The strptime format for the time of day that one of the patterns matched."""
    if not found["colon"]:
        return ""
    parts = ["%I" if found["half"] else "%H", "%M", *(["%S"] if found["seconds"] else [])]
    half = (" %p" if found["half"][0] == " " else "%p") if found["half"] else ""
    return found["colon"].join(parts) + (".%f" if found["fraction"] else "") + half


def numeric_format(found: re.Match[str], day_first: bool) -> str:
    if len(found["first"]) == 4:
        fields = ["%Y", "%m", "%d"]
    else:
        fields = [*(["%d", "%m"] if day_first else ["%m", "%d"]), "%Y" if len(found["last"]) == 4 else "%y"]
    zone = found["zone"] or ""
    zone = re.sub(r"(?i)z|[-+].*", "%z", zone)
    return found["mark"].join(fields) + (found["joint"] or "") + clock_format(found) + zone
