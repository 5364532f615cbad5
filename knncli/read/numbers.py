"""Read a training column as numbers, however they are written, and work out its `Style`."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from operator import attrgetter

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats, Ints, Strings
from knncli.core.errors import DataError
from knncli.core.factorize import distinct_count
from knncli.core.frozen import frozen
from knncli.core.ragged import spread_sample
from knncli.core.wording import quoted
from knncli.read.missing import is_missing_number
from knncli.read.number_forms import (
    GROUP_MARKS,
    Form,
    form_of,
    form_of_shape,
    other_mark,
    proven_mark,
    unit_key,
)
from knncli.read.style import Style
from knncli.read.table import Table
from knncli.read.texts import (
    Texts,
    by_shape,
    characters,
    name_words,
    whole_numbers,
    with_ascii_digits_all,
)

MOST_UNPARSED_WORDS = 3  # different words, such as "unknown", that may fill up to half of a number column
UNPARSED_SHARE = 0.05  # of the rows, for slips of any kind
FEWEST_MEASUREMENTS = 5  # distinct values; fewer beside a word or a bound (0, 1, 2, 3+) are categories
MOST_GRADES = 10  # distinct values that may still be a scale of grades, if a cell like 3-4 recurs among them
RECURRING = 3  # rows with one cell, which is then no slip
UNIT_SHARE = 0.8  # of the numbers must have a suffix for it to be the column's unit
MOST_REMEMBERED_WORDS = 100
EXACT_DIGITS = 15  # a whole number of so many digits is exact in float64, as is 10 ** 22
SAMPLE_ROWS = 200
PERCENT_POWER = -2


@frozen
class Group:
    """The distinct cells of a column that have one shape."""

    form: Form
    places: Ints  # in `Texts.levels`
    cells: Strings

    @property
    def digits(self) -> str:
        """Those of the first cell, with their marks and any exponent."""
        return self.cells[0][self.form.start : self.form.stop]


@frozen
class Numbers:
    """A column of numbers, or of dates as seconds."""

    values: AnyArray  # (rows,) float64 with NaN where missing or unparsed, or integers with neither
    style: Style
    unparsed: dict[str, int] = field(default_factory=dict)  # cells that are no value and no marker, counted
    unparsed_rows: Bools | None = None
    doubt: str = ""  # of a query cell that had to be guessed at: how it was read, and why

    @property
    def convincing(self) -> bool:
        """Whether this is a number column with slips, rather than text with some digits."""
        if not self.unparsed:
            return True
        unparsed, known = sum(self.unparsed.values()), self.values[~np.isnan(self.values)]
        with_digits = [count for cell, count in self.unparsed.items() if any(map(str.isdigit, cell))]
        if not with_digits and len(self.unparsed) <= MOST_UNPARSED_WORDS:
            one_word = len(self.unparsed) == 1
            return unparsed <= len(known) or (one_word and distinct_count(known) >= FEWEST_MEASUREMENTS)
        if unparsed >= len(known) or unparsed > max(1, UNPARSED_SHARE * len(known)):
            return False
        return max(with_digits, default=0) < RECURRING or distinct_count(known) > MOST_GRADES


def is_missing(table: Table, cell: str) -> bool:
    return is_missing_number(cell, table.options.na)


def may_be_numbers(table: Table, position: int) -> bool:
    """A quick look, to spare most text a full reading."""
    column = table.column(position)
    if column.texts is None or column.numbers is not None:
        return column.numbers is not None
    sample = column.texts.cells_at(spread_sample(len(table), SAMPLE_ROWS))
    words = [cell.strip() for cell in sample if form_of(cell) is None and not is_missing(table, cell)]
    if len(set(words)) > MOST_UNPARSED_WORDS and 2 * len(words) >= len(sample):
        # Numbers may have a twentieth of words, and a spread sample does not make that half.
        return all(any(map(str.isdigit, word)) and word[0] in "<>≤≥~≈" for word in words)
    levels = column.texts.levels
    return not words or len(levels) > SAMPLE_ROWS or any(map(form_of, levels))


def read_numbers(table: Table, position: int) -> Numbers:
    column = table.column(position)
    style = Style(
        na=tuple(table.options.na),
        delimiter=table.delimiter,
        mark=table.decimal,
        header_units=_header_units(table.names[position]),
    )
    if column.texts is None and column.numbers is not None:
        return _with_range(Numbers(without_markers(column.numbers, style), style))
    texts, parsed = column.texts or table.text(position), column.numbers
    groups = groups_of(texts)
    mark = _decimal_mark(table, groups)
    has_suffix = any(group.form.percent or group.form.unit for group in groups)
    if parsed is not None and (has_suffix or (mark or ".") != (table.decimal or ".")):
        # What the CSV parser has read of other blocks bears on the mark and the unit, so read it all one way.
        texts, parsed = table.text(position), None
        groups = groups_of(texts)
        mark = _decimal_mark(table, groups)
    style = _with_suffixes(replace(style, mark=mark), groups, texts)
    level_values = _level_values(groups, len(texts.levels), style, parsed)
    numbers = by_row(texts, level_values, style)
    values = numbers.values if parsed is None else np.where(texts.codes < 0, parsed, numbers.values)
    numbers = _with_range(replace(numbers, values=without_markers(values, style)))
    in_doubt = [group for group in groups if _is_in_doubt(group.form, table.delimiter)]
    if mark is None and in_doubt and numbers.convincing:
        raise doubtful_mark_error(table, position, texts, in_doubt[0].places[0])
    return numbers


def groups_of(texts: Texts) -> list[Group]:
    """The cells that have the form of a number."""
    cells = with_ascii_digits_all(texts.levels)
    forms = ((form_of_shape(shape), places) for shape, places in by_shape(cells, leading_zeros=True))
    return [Group(form, places, cells[places]) for form, places in forms if form is not None]


def power_in(style: Style, form: Form) -> int | None:
    """The power of ten that turns a cell's digits into the column's unit. None for a foreign unit."""
    if form.currency and style.currency not in ("", form.currency):
        return None
    if form.percent:
        return PERCENT_POWER if style.fractions else 0
    if not form.unit or form.unit == style.unit or form.unit in style.header_units:
        return 0
    counts_plainly = not style.unit or style.unit_power > 0
    is_abbreviation = form.power_is_sure or style.abbreviated or style.unit_power > 0 or form.currency
    return form.power - style.unit_power if form.power and is_abbreviation and counts_plainly else None


def parse_group(group: Group, mark: str, power: int = 0) -> Floats:
    """Each cell's number, times 10 ** power. Cells of one shape have their digits in the same places."""
    form, mark = group.form, group.form.mark or mark
    body = group.digits
    digits = [form.start + at for at, character in enumerate(body) if character.isdigit()]
    if len(group.cells) > 1 and len(digits) <= EXACT_DIGITS and "e" not in body.lower():
        # Both the whole number and the power of ten are exact, so one operation rounds correctly.
        whole = whole_numbers(characters(group.cells)[:, digits])
        power -= len(body.partition(mark)[2])
        values = whole * 10.0**power if power > 0 else whole / 10.0**-power
    else:
        plain = str.maketrans(mark, ".", GROUP_MARKS + other_mark(mark))
        parts = (cell[form.start : form.stop].translate(plain).lower().partition("e") for cell in group.cells)
        values = np.array([float(f"{number}e{int(exponent or 0) + power}") for number, _, exponent in parts])
    return -values if form.negative else values


def by_row(texts: Texts, level_values: Floats, style: Style) -> Numbers:
    """From a value for each of `texts.levels`, NaN where there is none, to a value for each row."""
    unparsed_at = [
        at
        for at in np.flatnonzero(np.isnan(level_values)).tolist()
        if not is_missing_number(texts.levels[at], style.na)
    ]
    if not unparsed_at:
        return Numbers(level_values[texts.codes], style)
    unparsed, counts = Counter[str](), texts.counts()
    for at in unparsed_at:
        unparsed[texts.levels[at].strip()] += int(counts[at])
    return Numbers(level_values[texts.codes], style, dict(unparsed), np.isin(texts.codes, unparsed_at))


def without_markers(values: AnyArray, style: Style) -> AnyArray:
    """values: (rows,). Infinities, and the numbers that --na names, become NaN."""
    if values.dtype.kind != "f" and not style.na:
        return values
    missing = np.isinf(values)
    for marker in style.na:
        for group in groups_of(Texts.of([marker])):
            if not group.form.unit and not group.form.is_bound:
                missing |= values == parse_group(group, style.mark or ".")
    return np.where(missing, np.nan, values) if missing.any() else values


def remembered(unparsed: dict[str, int]) -> tuple[str, ...]:
    """The value of `Style.unparsed`."""
    return tuple(sorted(unparsed)[:MOST_REMEMBERED_WORDS])


def distinct_values(values: AnyArray) -> int:
    """values: (rows,), NaN where missing. All the missing count as one."""
    return distinct_count(np.nan_to_num(values, nan=np.inf))


def are_all_within(values: AnyArray, limit: float) -> bool:
    """values: any shape. Whether none is NaN or beyond ±`limit`, found without a temporary array."""
    return bool(-limit <= values.min(initial=0) and values.max(initial=0) <= limit)


def are_whole(values: AnyArray) -> bool:
    """values: (rows,), NaN where missing."""
    if values.dtype.kind != "f":
        return True
    return not any((part > np.floor(part)).any() for part in (values[:SAMPLE_ROWS], values))


def doubtful_mark_error(table: Table, position: int, texts: Texts, level: int) -> DataError:
    place = table.place(int(np.argmax(texts.codes == level)), position)
    return DataError(
        f"{place}: {quoted(texts.levels[level])} could have a decimal mark or a thousands separator. "
        "Say which with --decimal . or --decimal ,"
    )


def _header_units(name: str) -> tuple[str, ...]:
    """The last word of a header, and the last two as one: speed (km/h)."""
    words = name_words(name)
    return tuple(sorted({unit_key("".join(words[-count:])) for count in (1, 2)} - {""}))


def _decimal_mark(table: Table, groups: Sequence[Group]) -> str | None:
    """By the option, the column, or the rest of the file."""
    mark = table.options.decimal or proven_mark(group.form for group in groups) or table.decimal
    if mark is not None or not any(group.form.doubtful for group in groups):
        return mark
    others = (column.texts for column in table.columns.values() if column.texts is not None)
    return proven_mark(form for texts in others for form in _forms_if_numbers(texts))


def _forms_if_numbers(texts: Texts) -> list[Form]:
    """A 1,2 among text shows nothing about the decimal mark."""
    groups = groups_of(texts)
    mostly_numbers = 2 * sum(len(group.places) for group in groups) > len(texts.levels)
    return [group.form for group in groups] if mostly_numbers else []


def _is_in_doubt(form: Form, delimiter: str) -> bool:
    """A point is decimal unless semicolons hint otherwise; a comma groups if commas separate the cells."""
    return delimiter == ";" if form.doubtful == "." else form.doubtful == "," and delimiter != ","


def _with_suffixes(style: Style, groups: Sequence[Group], texts: Texts) -> Style:
    """The style with the column's currency, unit, abbreviations and grouping."""
    mark, forms = style.mark or ".", [group.form for group in groups]
    style = replace(
        style,
        currency=_commonest(groups, texts, attrgetter("currency"))[0],
        grouped=any(
            other_mark(mark) in group.digits for group in groups if group.form.mark != other_mark(mark)
        ),
    )
    unit, share = _commonest(groups, texts, attrgetter("unit"))
    powers = {form.unit: form.power for form in forms if form.unit not in style.header_units}
    # One suffix throughout is a unit, since 300K may be kelvin. Beside another or none, it abbreviates.
    abbreviates = any(form.power_is_sure or (form.power and form.currency) for form in forms)
    if abbreviates and powers.get(unit) and len(set(powers.values())) > 1:
        return replace(style, abbreviated=True)
    if share >= UNIT_SHARE:
        return replace(style, unit=unit, unit_power=powers.get(unit, 0) if abbreviates else 0)
    if not any(form.percent for form in forms):
        return style
    plain_sizes = (np.abs(parse_group(group, mark)).max() for group in groups if not group.form.percent)
    if 0 < max(plain_sizes, default=0) <= 1:
        return replace(style, fractions=True)
    return replace(style, unit="%", unit_power=PERCENT_POWER)


def _commonest(groups: Sequence[Group], texts: Texts, label: Callable[[Form], str]) -> tuple[str, float]:
    """The non-empty label that most numbers have, and its share of them."""
    if not any(label(group.form) for group in groups):
        return "", 0
    counts, rows = texts.counts(), Counter[str]()
    for group in groups:
        rows[label(group.form)] += int(counts[group.places].sum())
    best = max(sorted(filter(None, rows)), key=rows.__getitem__)
    return best, rows[best] / rows.total()


def _level_values(groups: Sequence[Group], count: int, style: Style, parsed: Floats | None) -> Floats:
    """The value of each of `count` distinct cells. `parsed` has the rows that the CSV parser has read.

    Among measurements, a bound such as <0.5 is read as 0.5. Among a few grades it is one more grade.
    """
    values, is_bound = np.full(count, np.nan), np.zeros(count, bool)
    for group in groups:
        if (power := power_in(style, group.form)) is not None:
            values[group.places] = parse_group(group, style.mark or ".", power)
            is_bound[group.places] = group.form.is_bound
    if is_bound.any():
        exact = values[~is_bound] if parsed is None else np.append(values[~is_bound], parsed)
        if are_whole(exact) and distinct_count(exact[~np.isnan(exact)]) < FEWEST_MEASUREMENTS:
            values[is_bound] = np.nan
    return values


def _with_range(numbers: Numbers) -> Numbers:
    """The style, completed with what the values show."""
    values, style = numbers.values, numbers.style
    ends = (np.fmin.reduce(values), np.fmax.reduce(values)) if len(values) else (0, 0)
    low, high = (0.0 if math.isnan(end) else float(end) for end in ends)
    whole = are_whole(values)
    style = replace(
        style,
        unparsed=remembered(numbers.unparsed),
        mark=style.mark or (None if whole and not style.grouped else "."),
        fractions=style.fractions or (low >= -1 and high <= 1 and not style.unit),
        whole=whole,
        low=low,
        high=high,
    )
    return replace(numbers, style=style)
