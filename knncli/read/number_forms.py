"""The ways people write a number: marks, grouping, signs, currencies and units."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

_DIGIT_SHAPES = str.maketrans("12345678", "99999999")  # zero stays: 0,125 cannot be a thousand
GROUP_MARKS = " '’\xa0\u202f\u2009"
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|CNY|INR|Rs\.?|kr\.?))"
_NUMBER = re.compile(
    rf"\s*(?P<open>\()?(?P<sign>[-+−–])?\s*(?P<currency>{_CURRENCY})?\s*(?P<inner>[-+−–])?"
    rf"(?P<body>[.,]?\d(?:[\d.,{GROUP_MARKS}]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    rf"\s*(?P<unit>{_CURRENCY}|%|‰|[°\"']?[^\W\d_]{{0,12}}(?:[ /][^\W\d_]{{1,6}})?(?:[²³.]|(?<=m)9)?)"
    r"(?(open)\))(?P<trailing>-)?\s*",
)
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹", "Rs.": "Rs", "kr.": "kr"}
_MONEY = re.compile(_CURRENCY)


@dataclass(frozen=True)
class Form:
    start: int
    stop: int
    negative: bool
    unit: str  # empty for plain numbers, money and percentages, which may be mixed with plain ones
    mark: str  # the decimal mark that the form proves, if any
    doubtful: str  # the mark in a form like 1,234, which may be either kind
    percent: bool
    currency: str


def form_of(cell: str) -> Form | None:
    return form_of_shape(cell.translate(_DIGIT_SHAPES)) if len(cell) < 400 else None


@lru_cache(maxsize=1 << 16)
def form_of_shape(shape: str) -> Form | None:
    found = _NUMBER.fullmatch(shape) if len(shape) < 400 else None
    if found is None or any(character.isdigit() for character in shape if character not in "09²³"):
        return None
    marks = _marks(found["body"], dollars="$" in shape or "£" in shape, exponent=bool(found["exponent"]))
    if marks is None:
        return None
    signs = (found["sign"] or "") + (found["inner"] or "") + (found["trailing"] or "")
    negative, percent = bool(found["open"] or signs.strip("+")), found["unit"] == "%"
    money_after = found["unit"] if _MONEY.fullmatch(found["unit"]) else ""
    currency = found["currency"] or money_after
    unit = "" if percent or money_after else found["unit"].casefold()
    singular = unit.removesuffix("s") if len(unit) > 2 else unit  # 1 day, 2 days
    stop = found.end("exponent" if found["exponent"] else "body")
    return Form(
        found.start("body"), stop, negative, singular, *marks, percent, _SYMBOLS.get(currency, currency)
    )


def _marks(body: str, *, dollars: bool, exponent: bool) -> tuple[str, str] | None:
    """The decimal mark that the digits prove, and the one that they leave in doubt. None for no number."""
    possible = [mark for mark in ".," if _can_have(mark, body, may_group=not exponent)]
    if len(possible) < 2:
        return (possible[0], "") if possible else None
    doubtful = "." if "." in body else "," if "," in body else ""
    return (".", "") if doubtful and dollars else ("", doubtful)


def _can_have(mark: str, body: str, *, may_group: bool) -> bool:
    whole, _, fraction = body.partition(mark)
    other = "," if mark == "." else "."
    # Groups are threes, or twos before a last three as in India.
    groups = rf"9\d{{0,2}}([{other}{GROUP_MARKS}])(?:(?:\d{{3}}\1)*|(?:\d\d\1)*)\d{{3}}"
    whole_fits = not whole or whole.isdigit() or (may_group and re.fullmatch(groups, whole) is not None)
    return whole_fits and (not fraction or fraction.isdigit())


def proven_mark(forms: Iterable[Form | None]) -> str | None:
    """The decimal mark that these forms prove; the point where they prove both."""
    marks = {form.mark for form in forms if form is not None}
    return "." if "." in marks else "," if "," in marks else None
