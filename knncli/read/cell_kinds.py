"""Quick judgements of single cells, from which a file's layout is inferred."""

import re

from knncli.read.date_forms import looks_like_date
from knncli.read.number_forms import form_of
from knncli.read.texts import NUMBER_MISSING_MARKERS, is_marker

_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
# The re module compiles these two on first use, which a tidy file never reaches.
_UNIT = (
    r"(?i)[(\[].*[)\]]|[%‰$€£°].{0,3}|[kmcµn]?[mgslwj][²³23]?|\w{1,4}/\w{1,4}[²³23]?"
    r"|in|ft|lbs?|oz|mph|kwh|hp|[mkh]?pa|ppm|ppb|deg ?[cf]?|usd|eur|gbp|min|sec|h|hours?|days?"
    r"|y(ea)?rs?|units?|count|inch(es)?|pounds?|[ckv]"
)
# A comment, a footnote, a rule, a Markdown fence, DOS's end of file, "Exported: today" or "(16 rows)".
_ASIDE_MARK = r"#(?!$)|//|[*†©※\x1a]|[-=_`]{3}|[^:]+(:(\s|$)|：)|\(.*[^\W\d].*\)$"


def is_typed(cell: str) -> bool:
    """Whether a cell reads as a number or a date."""
    return bool(_PLAIN_NUMBER.fullmatch(cell) or form_of(cell) or looks_like_date(cell))


def is_word(cell: str) -> bool:
    """Whether a cell is text, rather than a value or missing."""
    return not is_typed(cell) and not is_marker(cell, NUMBER_MISSING_MARKERS)


def is_unit(cell: str) -> bool:
    return re.fullmatch(_UNIT, cell) is not None


def is_marked_as_aside(cell: str) -> bool:
    """Whether a cell opens as a comment or a footnote does."""
    return re.match(_ASIDE_MARK, cell) is not None
