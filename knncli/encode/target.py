"""The column to predict: classes or numbers."""

import re
from collections import Counter
from dataclasses import field

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Ints, Strings, Targets
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.points import MISSING
from knncli.core.wording import quoted
from knncli.encode.categories import Categories
from knncli.encode.codes import are_code_lists, are_codes
from knncli.encode.features import LARGEST_NUMBER, query_texts
from knncli.encode.kinds import AMOUNT_WORDS, surely_identifier
from knncli.read.missing import label_markers
from knncli.read.numbers import Numbers, may_be_numbers, read_numbers
from knncli.read.query_numbers import read_query_numbers
from knncli.read.style import Style
from knncli.read.table import Table
from knncli.read.texts import NUMBER_MISSING_MARKERS, name_words
from knncli.read.vectors import read_vectors

USUAL_DIGITS = 10  # enough to show a prediction, and too few to show its rounding
MOST_DIGITS = 15
FEW_CLASSES = 10  # distinct values; also the rows of each that make few values classes
EVEN_SIZES = 1.25  # the largest class over the smallest
_CLASS_WORDS = {"class", "label", "category", "type", "digit", "species", "cluster", "group", "id"}


@frozen
class Target:
    name: str
    position: int
    classes: Strings | None = None  # their names in order, or None for a number
    categories: Categories | None = None
    class_of_code: Ints | None = None  # (categories,): each one's place in `classes`, or MISSING
    style: Style = field(default_factory=Style)
    digits: int = USUAL_DIGITS  # significant ones, for showing a prediction

    def read(self, table: Table, position: int) -> Targets:
        """Another table's targets: (rows,), NaN or MISSING where there is none, UNSEEN for a new class."""
        if self.categories is None or self.class_of_code is None:
            return read_query_numbers(table, position, self.style).values.astype(float)
        codes = self.categories.codes(query_texts(table, position), MISSING)
        return np.where(codes < 0, codes, self.class_of_code[np.maximum(codes, 0)])


def known(y: Targets) -> Bools:
    """y: (rows,). Which rows have a target."""
    return ~np.isnan(y) if y.dtype.kind == "f" else y != MISSING


def read_target(
    table: Table, position: int, task: str | None, *, exact: bool = False
) -> tuple[Target, Targets, Counter[str]]:
    """The target, each row's value or class, and the cells that should be numbers but are not.

    With `exact`, as for --categorical, labels that differ in case are different classes.
    """
    name, markers = table.names[position], label_markers(table)
    if read_vectors(table, position) is not None:
        raise DataError(f"{quoted(name)} in {table.name} holds vectors, so it is no target. Name one with -t")
    is_declared = table.column(position).categorical
    if task == "regress" or (may_be_numbers(table, position) and not are_code_lists(table, position)):
        numbers = read_numbers(table, position)
        if task == "regress" and not numbers.convincing:
            cell = quoted(min(numbers.unparsed))
            raise DataError(f"--task regress needs numbers, but {quoted(name)} in {table.name} holds {cell}")
        may_be_regression = task is None and not is_declared and numbers.convincing
        if task == "regress" or (may_be_regression and not _are_classes(table, position, numbers)):
            return _number_target(table, position, numbers)
        if not numbers.unparsed and numbers.style.low < numbers.style.high and "" not in table.options.na:
            markers |= NUMBER_MISSING_MARKERS - {"none"}
    exact = exact or is_declared or surely_identifier(name)
    categories, codes = Categories.fit(table.text(position), markers, exact=exact)
    order = categories.in_order()
    class_of_code = np.full(len(categories), MISSING, np.int32)
    class_of_code[order] = np.arange(len(order))
    target = Target(name, position, categories.names[order], categories, class_of_code)
    return target, class_of_code[codes], Counter()


def _number_target(table: Table, position: int, numbers: Numbers) -> tuple[Target, Targets, Counter[str]]:
    name, low, high = table.names[position], numbers.style.low, numbers.style.high
    if max(high, -low) > LARGEST_NUMBER:
        raise DataError(f"{quoted(name)} in {table.name} holds a number beyond ±{LARGEST_NUMBER:g}")
    # Values far from zero share their first digits, so more must be shown.
    shared_digits = int(np.log10(max(1, max(low, -high) / (high - low)))) if high > low else 0
    digits = min(MOST_DIGITS, USUAL_DIGITS + shared_digits)
    target = Target(name, position, style=numbers.style, digits=digits)
    return target, numbers.values.astype(float), Counter(numbers.unparsed)


def _are_classes(table: Table, position: int, numbers: Numbers) -> bool:
    """Whether numbers name classes rather than measure something."""
    values, style = numbers.values[~np.isnan(numbers.values)], numbers.style
    if not len(values):
        return False
    if are_codes(table, position, numbers):
        return True
    if not style.whole or style.unit or style.currency or style.abbreviated:
        return False
    header_words = set(name_words(table.names[position]))
    may_be_padded = not table.column(position).holds_integers and not header_words & AMOUNT_WORDS
    if may_be_padded and any(re.fullmatch(r"0\d+", cell.strip()) for cell in table.text(position).levels):
        return True
    if style.low >= -1 and style.high <= 1:
        return True
    distinct, counts = np.unique(values, return_counts=True)
    if header_words & _CLASS_WORDS:
        return len(distinct) < len(values)
    return not header_words & AMOUNT_WORDS and _look_like_classes(distinct, counts)


def _look_like_classes(distinct: AnyArray, counts: Ints) -> bool:
    """distinct, counts: (values,), rising whole numbers and the rows of each."""
    rows_each = counts.mean()
    are_digits = distinct[0] >= 0 and distinct[-1] <= FEW_CLASSES and rows_each >= 2
    are_few = len(distinct) <= 2 < rows_each or len(distinct) <= FEW_CLASSES <= rows_each
    # Classes are numbered without a break and tend to be of one size. Counts and ages tail off.
    unbroken = distinct[0] in (0, 1) and distinct[-1] - distinct[0] + 1 == len(distinct)
    even = rows_each >= FEW_CLASSES / 2 and counts.max() <= EVEN_SIZES * counts.min()
    return bool(are_digits or are_few or (unbroken and even))
