"""The column to predict: classes or numbers."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from knncli.core.errors import DataError
from knncli.core.points import GAP, UNSEEN
from knncli.core.ragged import Array
from knncli.core.wording import quoted
from knncli.encode.features import LARGEST_NUMBER
from knncli.encode.levels import Levels
from knncli.read.number_forms import form_of
from knncli.read.numbers import Style, may_be_numbers, read_numbers
from knncli.read.table import Table
from knncli.read.texts import NUMBER_GAP_MARKERS, name_words

_CLASS_WORDS = {
    "class",
    "label",
    "category",
    "type",
    "digit",
    "species",
    "cluster",
    "group",
    "code",
    "zip",
    "id",
}
_AMOUNT_WORDS = {
    "age",
    "price",
    "cost",
    "amount",
    "count",
    "cnt",
    "weight",
    "height",
    "income",
    "salary",
    "sales",
}
_AMOUNT_WORDS |= {"years", "rent", "revenue", "brightness", "intensity", "temperature", "quantity", "charges"}


@dataclass(frozen=True)
class Target:
    name: str
    position: int
    classes: Array | None = None  # their names in order, or None for a number
    levels: Levels | None = None
    class_of_level: Array | None = None
    style: Style = field(default_factory=Style)
    digits: int = 10  # enough to show a prediction, and too few to show its rounding

    def read(self, table: Table, position: int) -> Array:
        """Another table's values: NaN or GAP where there is none, UNSEEN for a new class."""
        if self.levels is None or self.class_of_level is None:
            return read_numbers(table, position, self.style).values.astype(float)
        codes = self.levels.codes(table.text(position), gap=GAP)
        return np.where(codes < 0, codes, self.class_of_level[np.maximum(codes, 0)])


def known(values: Array) -> Array:
    return values == values if values.dtype.kind == "f" else values != GAP


def read_target(table: Table, position: int, task: str | None) -> tuple[Target, Array, Counter[str]]:
    """The target, each row's value or class, and the cells that should be numbers but are not."""
    name, markers = table.names[position], table.text_gap_markers
    if task == "regress" or may_be_numbers(table, position):
        numbers = read_numbers(table, position)
        values = numbers.values.astype(float)
        present = values[values == values]
        if task == "regress" and not numbers.convincing:
            stray = quoted(next(iter(numbers.strays)))
            raise DataError(f"--task regress needs numbers, but {quoted(name)} in {table.name} holds {stray}")
        if task == "regress" or (
            task is None and numbers.convincing and not _are_codes(table, position, present)
        ):
            if np.abs(present).max(initial=0) > LARGEST_NUMBER:
                raise DataError(f"{quoted(name)} in {table.name} holds a number beyond ±{LARGEST_NUMBER:g}")
            spread = np.ptp(present) if len(present) else 0
            offset = int(np.log10(max(1, np.abs(present).min() / spread))) if spread else 0
            return (
                Target(name, position, style=numbers.style, digits=min(15, 10 + offset)),
                values,
                Counter(numbers.strays),
            )
        if not numbers.strays and len(np.unique(present)) > 1:
            markers |= NUMBER_GAP_MARKERS - {"none"}
    levels, codes = Levels.fit(table.text(position), markers)
    real = np.flatnonzero(levels.keys != "")
    order = real[sorting_order(levels.names[real])]
    class_of_level = np.full(len(levels), GAP, np.int32)
    class_of_level[order] = np.arange(len(order))
    return (
        Target(name, position, levels.names[order], levels, class_of_level),
        class_of_level[codes],
        Counter(),
    )


def sorting_order(names: Array) -> Array:
    """By value if all are numbers, else by name: the order in which scikit-learn numbers classes."""
    try:
        return np.argsort(names.astype(float), kind="stable")
    except ValueError:
        return np.argsort(names, kind="stable")


def _are_codes(table: Table, position: int, values: Array) -> bool:
    """Whether whole numbers name classes rather than measure something."""
    if not len(values) or (values % 1 != 0).any():
        return False
    distinct, said = np.unique(values), set(name_words(table.names[position]))
    if set(distinct[:4].tolist()) <= {-1, 0, 1} and len(distinct) <= 3:
        return True
    if table.column(position).numbers is None or table.column(position).numbers.dtype.kind != "i":  # type: ignore[union-attr]
        cells = [cell.strip() for cell in table.text(position).levels if form_of(cell)]
        if any(len(cell) > 1 and cell[0] == "0" and cell.isdigit() for cell in cells):
            return True  # 007
        if any(not cell.lstrip("+-").replace(".", "").replace(",", "").isdigit() for cell in cells):
            return False  # $5, or 5 min
    rows_each = len(values) / len(distinct)
    if said & _AMOUNT_WORDS and not said & _CLASS_WORDS:
        return False
    if said & _CLASS_WORDS:
        return rows_each > 1
    digits = distinct[0] >= 0 and distinct[-1] <= 10
    return bool(
        (digits and rows_each >= 2) or (len(distinct) <= 2 < rows_each) or (len(distinct) <= 10 <= rows_each)
    )
