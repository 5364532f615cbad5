"""Read a column as numbers, however they are written."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from knncli.core.errors import DataError
from knncli.core.ragged import Array, spread_sample
from knncli.core.wording import quoted
from knncli.read.number_forms import DIGIT_SHAPES, GROUP_MARKS, Form, form_of, form_of_shape, proven_mark
from knncli.read.table import Table
from knncli.read.texts import NUMBER_GAP_MARKERS, Texts, by_shape


@dataclass(frozen=True)
class Style:
    """How a column writes its values, so that queries can be read the same way."""

    mark: str | None = None
    unit: str = ""
    day_first: bool | None = None


@dataclass(frozen=True)
class Numbers:
    values: Array  # NaN at gaps and strays; an integer array has neither
    strays: dict[str, int]  # cells that are no number and no gap marker, with their counts
    style: Style

    @property
    def convincing(self) -> bool:
        """Whether this is a number column with slips, rather than text with some digits."""
        strays, known = sum(self.strays.values()), int(np.count_nonzero(self.values == self.values))
        if not strays or not known:
            return not strays
        only_words = not any(character.isdigit() for stray in self.strays for character in stray)
        few_words = only_words and len(self.strays) <= 3 and (strays <= known or len(self.strays) == 1)
        if few_words and strays > known:
            return len(np.unique(self.values[self.values == self.values])) >= 5
        return few_words or (strays <= max(1, 0.05 * known) and strays < known)


def is_gap(table: Table, cell: str) -> bool:
    return cell.strip().casefold() in NUMBER_GAP_MARKERS or cell.strip() in table.options.na


def may_be_numbers(table: Table, position: int) -> bool:
    """A quick look at a few cells, to spare plain text a full reading."""
    column = table.column(position)
    if column.texts is None or column.numbers is not None:
        return True
    sample = column.texts.levels[spread_sample(len(column.texts.levels), 24)]
    words = sum(form_of(cell) is None and not is_gap(table, cell) for cell in sample)
    return words <= 0.8 * len(sample)


def read_numbers(table: Table, position: int, trained: Style | None = None) -> Numbers:
    column = table.column(position)
    if column.texts is None:
        assert column.numbers is not None
        return Numbers(_without_markers(table, column.numbers), {}, Style(table.decimal))
    texts, parsed = column.texts, column.numbers
    groups = _forms(texts)
    proven = proven_mark(form for form, _ in groups)
    mark = table.options.decimal or proven or table.decimal or (trained.mark if trained else None)
    if parsed is not None and mark and mark != (table.decimal or "."):
        texts, parsed = table.text(position), None
        groups = _forms(texts)
    counts = texts.counts()
    unit = trained.unit if trained else _constant_unit(groups, counts)
    values, doubt = np.full(len(texts.levels) + 1, np.nan), None
    for form, levels in groups:
        if form is not None and form.unit in ("", unit):
            if form.doubtful and mark is None and table.delimiter in (";", *"\t| " * (form.doubtful == ",")):
                doubt = levels[0]
            values[levels] = _values(texts.levels[levels], form, form.mark or mark or ".")
    unread = np.flatnonzero(np.isnan(values[:-1]))
    strays = {
        texts.levels[at].strip(): int(counts[at]) for at in unread if not is_gap(table, texts.levels[at])
    }
    cells = values[texts.codes] if parsed is None else np.where(texts.codes < 0, parsed, values[texts.codes])
    numbers = Numbers(_without_markers(table, cells), strays, Style(mark, unit))
    if doubt is not None and numbers.convincing:
        raise DataError(
            f"{table.place(int(np.argmax(texts.codes == doubt)), position)}: {quoted(texts.levels[doubt])} "
            "could have a decimal mark or a thousands separator. Say which with --decimal . or --decimal ,"
        )
    return numbers


def _forms(texts: Texts) -> list[tuple[Form | None, Array]]:
    return [(form_of_shape(shape), levels) for shape, levels in by_shape(texts.levels, DIGIT_SHAPES)]


def _constant_unit(groups: list[tuple[Form | None, Array]], counts: Array) -> str:
    """A unit counts only if most numbers carry it: among plain numbers, 1.2k is not 1.2."""
    units: Counter[str] = Counter()
    for form, levels in groups:
        if form is not None:
            units[form.unit] += int(counts[levels].sum())
    return next((unit for unit, count in units.most_common(1) if count >= 0.8 * units.total()), "")


def _values(cells: Array, form: Form, mark: str) -> Array:
    digits = "\0".join([cell[form.start : form.stop] for cell in cells])
    plain = str.maketrans(mark, ".", GROUP_MARKS + ("," if mark == "." else "."))
    values = pd.to_numeric(np.array(digits.translate(plain).split("\0"), object), errors="coerce").astype(
        float
    )
    return -values if form.negative else values


def _without_markers(table: Table, values: Array) -> Array:
    """Infinities, and the numbers that --na names, are gaps."""
    gaps = np.isinf(values) if values.dtype.kind == "f" else np.zeros(1, bool)
    for marker in table.options.na:
        if (form := form_of(marker)) is not None and not form.unit:
            gaps = gaps | (
                values == _values(np.array([marker], object), form, form.mark or table.decimal or ".")
            )
    return np.where(gaps, np.nan, values) if gaps.any() else values
