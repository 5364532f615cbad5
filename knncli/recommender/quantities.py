"""A column of numbers in several units, such as `135 min` and `2 Seasons`, or `500 g` and `1.5 kg`."""

import re

import numpy as np

from knncli.core.arrays import Floats, Strings
from knncli.core.frozen import frozen
from knncli.read.texts import Texts

_QUANTITY = re.compile(r"\s*(\d+(?:[.,]\d{1,2}|\.\d+)?)(\s*)([^\W\d_]+)\.?\s*")
# For each base unit, the size of its multiples. A plural s is dropped before the look-up.
_MULTIPLES: dict[str, dict[str, float]] = {
    "min": {"sec": 1 / 60, "second": 1 / 60, "min": 1, "minute": 1, "h": 60, "hr": 60, "hour": 60},
    "day": {"day": 1, "week": 7, "month": 30.44, "year": 365.25},
    "g": {"mg": 1e-3, "g": 1, "gram": 1, "kg": 1e3, "oz": 28.35, "lb": 453.6},
    "ml": {"ml": 1, "cl": 10, "dl": 100, "l": 1e3, "litre": 1e3, "liter": 1e3},
    "m": {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "inch": 0.0254, "ft": 0.3048},
    "mb": {"kb": 1e-3, "mb": 1, "gb": 1e3, "tb": 1e6},
}
_BASE_UNITS = {unit: (base, size) for base, sizes in _MULTIPLES.items() for unit, size in sizes.items()}
MOST_UNITS = 6  # beyond that, the words are no units: `2 Broke Girls`, `12 High Street`
LEAST_SHARE = 0.9  # of the filled cells, that must be quantities
SAMPLE_CELLS = 20  # with no quantity among these, the rest are not parsed
UNIT_SPACING = 2  # each unit's amounts span 0 to 1, so no other unit is nearer than the same one
LARGE_AMOUNT = 0.99  # the quantile that ends the span


@frozen
class Quantities:
    amounts: Floats  # (rows,), in the base unit; NaN for a cell that is no quantity
    units: Strings  # (rows,): the base unit, or ''

    @staticmethod
    def of(texts: Texts) -> "Quantities":
        amounts, units = zip(*map(_base_quantity, texts.levels), strict=True)
        return Quantities(np.array(amounts)[texts.codes], np.array(units, object)[texts.codes])

    def on_one_axis(self, items: int) -> Floats:
        """(rows,). Units that do not convert get a stretch each, sized by the first `items` rows."""
        units = sorted(set(self.units[:items]) - {""})
        if len(units) == 1:
            return np.where(self.units == units[0], self.amounts, np.nan)
        values = np.full(len(self.amounts), np.nan)
        for place, unit in enumerate(units):
            rows = self.units == unit
            large = np.quantile(self.amounts[:items][rows[:items]], LARGE_AMOUNT, method="higher") or 1.0
            values[rows] = UNIT_SPACING * place + np.minimum(self.amounts[rows] / large, 1)
        return values


def has_several_units(texts: Texts, missing_markers: frozenset[str]) -> bool:
    if not any(_base_quantity(cell)[1] for cell in texts.examples(SAMPLE_CELLS)):
        return False
    units = np.array([_quantity(cell)[1] for cell in texts.levels], object)
    rows = texts.counts()
    enough = rows[units != ""].sum() >= LEAST_SHARE * rows[~texts.marked(missing_markers)].sum()
    distinct = len(set(units) - {""})
    # Where every unit has an amount of its own, as in `5 Guys` and `7 Eleven`, the cells are names.
    repeated = np.count_nonzero(units != "") > distinct or set(units) <= {"", *_BASE_UNITS}
    return bool(enough and repeated) and 2 <= distinct <= MOST_UNITS


def _quantity(cell: str) -> tuple[float, str]:
    """The amount and its unit in the singular, or NaN and ''. `4K` and `12B` are codes."""
    if found := _QUANTITY.fullmatch(cell):
        amount, space, spelling = found.groups()
        unit = spelling.lower().removesuffix("s") or "sec"
        is_code = len(unit) == 1 and spelling.isupper()
        if space or (unit in _BASE_UNITS and not is_code):
            return float(amount.replace(",", ".")), unit
    return np.nan, ""


def _base_quantity(cell: str) -> tuple[float, str]:
    amount, unit = _quantity(cell)
    base, size = _BASE_UNITS.get(unit, (unit, 1))
    return amount * size, base
