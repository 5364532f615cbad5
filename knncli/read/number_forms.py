"""The ways people write a number: marks, grouping, signs, currencies, units and bounds.

A cell's shape is the cell with its digits turned into 9s. Each shape is studied once, and gives a `Form`.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from knncli.core.frozen import frozen
from knncli.read.texts import with_ascii_digits

GROUP_MARKS = " '’\xa0\u202f\u2009"
LONGEST_NUMBER = 400  # characters; a float64 written out in full has 309 digits

# Suffixes that stand for a power of ten, as in 450k. The unsure ones are also metres, bytes, grams or tonnes.
SURE_POWERS = {"k": 3, "K": 3, "M": 6} | dict.fromkeys(["mn", "mio", "million"], 6)
SURE_POWERS |= {"thousand": 3} | dict.fromkeys(["bn", "mrd", "billion"], 9)
UNSURE_POWERS = {"m": 6, "b": 9, "B": 9, "G": 9, "T": 12}

_DIGIT_SHAPES = str.maketrans("12345678", "99999999")  # zero stays: 0,125 cannot be a thousand
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|Rs\.?|kr\.?))"
_UNIT = r"[°\"']?[^\W\d_]{0,12}(?:[ /][^\W\d_]{1,6})?(?:[²³.]|(?<=m)9)?"  # kg, °C, km/h, sq ft, m², m2
_NUMBER = re.compile(
    r"\s*+(?P<bound>[<>]=?|[≤≥~≈])?\s*+"
    rf"(?P<open>\()?(?P<sign>[-+−–])?\s*+(?P<currency>{_CURRENCY})?\s*+(?P<inner_sign>[-+−–])?"
    rf"(?P<body>[.,]?\d(?:[\d.,{GROUP_MARKS}]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<or_more>\+)?"
    rf"\s*(?P<suffix>{_CURRENCY}|%|‰|{_UNIT})(?(open)\))(?P<last_sign>-)?\s*"
)
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "Rs.": "Rs", "kr.": "kr"}


@frozen
class Form:
    start: int  # cell[start:stop] holds the digits, their marks and any exponent
    stop: int
    negative: bool
    mark: str  # the decimal mark that the form proves, if any
    doubtful: str  # the mark in a form like 1,234, which may be decimal or group thousands
    currency: str
    percent: bool
    unit: str  # any other suffix, as `unit_key` spells it
    power: int  # the power of ten that the suffix may stand for, or 0
    power_is_sure: bool
    is_bound: bool  # <0.5 or 65+


def form_of(cell: str) -> Form | None:
    """None for anything but an exact number. A bound is as likely a header or a label: <18, >50K."""
    if len(cell) >= LONGEST_NUMBER:
        return None
    form = form_of_shape(with_ascii_digits(cell).translate(_DIGIT_SHAPES))
    return None if form is None or form.is_bound else form


@lru_cache(maxsize=1 << 16)
def form_of_shape(shape: str) -> Form | None:
    found = _NUMBER.fullmatch(shape) if len(shape) < LONGEST_NUMBER else None
    if found is None or any(character.isdigit() for character in shape if character not in "09²³"):
        return None
    marks = _marks(found["body"], dollars="$" in shape or "£" in shape, may_group=not found["exponent"])
    if marks is None:
        return None
    signs = "".join(found[name] or "" for name in ("sign", "inner_sign", "last_sign"))
    suffix, currency = found["suffix"], found["currency"] or ""
    if suffix and re.fullmatch(_CURRENCY, suffix):
        suffix, currency = "", currency or suffix
    abbreviation = suffix if len(suffix) == 1 else unit_key(suffix)
    return Form(
        start=found.start("body"),
        stop=found.end("exponent" if found["exponent"] else "body"),
        negative=bool(found["open"] or signs.strip("+")),
        mark=marks[0],
        doubtful=marks[1],
        currency=_SYMBOLS.get(currency, currency),
        percent=suffix == "%",
        unit="" if suffix == "%" else unit_key(suffix),
        power=SURE_POWERS.get(abbreviation) or UNSURE_POWERS.get(suffix, 0),
        power_is_sure=abbreviation in SURE_POWERS,
        is_bound=bool(found["bound"] or found["or_more"]),
    )


def unit_key(unit: str) -> str:
    """The same for day and Days, for km/h and kmh, and for °C and C."""
    key = re.sub(r"[°./ ]", "", unit.casefold()) or unit
    return key.removesuffix("s") if len(key) > 2 else key


def _marks(body: str, *, dollars: bool, may_group: bool) -> tuple[str, str] | None:
    """The decimal mark that the digits prove, and the one that they leave in doubt. None for no number."""
    possible = [mark for mark in ".," if _can_have(mark, body, may_group=may_group)]
    if len(possible) < 2:
        return (possible[0], "") if possible else None
    doubtful = "." if "." in body else "," if "," in body else ""
    return (".", "") if doubtful and dollars else ("", doubtful)


def _can_have(mark: str, body: str, *, may_group: bool) -> bool:
    whole, _, fraction = body.partition(mark)
    # Groups are threes, or twos before a last three as in India.
    groups = rf"9\d{{0,2}}([{other_mark(mark)}{GROUP_MARKS}])(?:(?:\d{{3}}\1)*|(?:\d\d\1)*)\d{{3}}"
    whole_fits = not whole or whole.isdigit() or (may_group and re.fullmatch(groups, whole) is not None)
    return whole_fits and (not fraction or fraction.isdigit())


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def proven_mark(forms: Iterable[Form | None]) -> str | None:
    """The decimal mark that these forms prove; the point where they prove both."""
    marks = {form.mark for form in forms if form is not None}
    return "." if "." in marks else "," if "," in marks else None
