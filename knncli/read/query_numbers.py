"""Read query cells as numbers in a training column's `Style`. No row bears on how another is read."""

from dataclasses import replace

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats
from knncli.read.number_forms import form_of, other_mark, proven_mark
from knncli.read.numbers import (
    Group,
    Numbers,
    by_row,
    doubtful_mark_error,
    groups_of,
    parse_group,
    power_in,
    without_markers,
)
from knncli.read.style import Style
from knncli.read.table import Table
from knncli.read.texts import Texts

_TRUTH = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_THOUSAND = 1000


def read_query_numbers(table: Table, position: int, style: Style) -> Numbers:
    """`style` is the training column's."""
    if table.options.na:
        style = replace(style, na=(*style.na, *table.options.na))
    column = table.column(position)
    parsed = column.numbers if column.texts is None else None
    if parsed is not None and not _may_be_thousands(table, position, parsed, style):
        values, doubt = _in_unit(without_markers(parsed, style), True, style)
        return Numbers(values, style, doubt=doubt)
    texts = table.text(position)
    values, is_bare = np.full(len(texts.levels), np.nan), np.zeros(len(texts.levels), bool)
    with_comma: dict[int, float] = {}  # each cell like 1.234 by its level, as read with a decimal comma
    for group in groups_of(texts):
        if (power := power_in(style, group.form)) is not None:
            values[group.places] = _group_values(table, position, texts, group, style, power)
            is_bare[group.places] = not (group.form.unit or group.form.percent)
            if group.form.doubtful and _point_is_assumed(table, style):
                with_comma |= zip(group.places.tolist(), parse_group(group, ",", power), strict=True)
    if style.fractions:
        for at in np.flatnonzero(np.isnan(values)):
            values[at] = _TRUTH.get(texts.levels[at].strip().casefold(), np.nan)
    numbers = by_row(texts, values, replace(style, na=style.na + style.unparsed) if style.unparsed else style)
    if with_comma and _has_decimal_commas(table):
        _follow_own_rows(table, texts, with_comma, style, numbers.values)
    values, doubt = _in_unit(without_markers(numbers.values, style), is_bare[texts.codes], style)
    return Numbers(values, style, numbers.unparsed, numbers.unparsed_rows, doubt)


def _sure_mark(table: Table, doubtful: str, style: Style) -> str | None:
    """The decimal mark of a cell like 1,234, if --decimal or the training file settles it."""
    if table.options.decimal is not None:
        return table.options.decimal
    if table.delimiter == style.delimiter and (style.mark == doubtful or style.grouped):
        return style.mark
    return "." if table.delimiter == "," and (doubtful == "." or style.mark != ",") else None


def _point_is_assumed(table: Table, style: Style) -> bool:
    """Between commas the point is decimal, unless a quoted "7,5" in the query's own row shows otherwise."""
    settled = table.options.decimal or (style.delimiter == "," and (style.mark == "." or style.grouped))
    return table.delimiter == "," and not settled


def _has_decimal_commas(table: Table) -> bool:
    """Whether any row might. It spares the usual file a look at each row."""
    columns = (column.texts for column in table.columns.values() if column.texts is not None)
    return table.decimal == "," or any(
        group.form.mark == "," for texts in columns for group in groups_of(texts)
    )


def _follow_own_rows(
    table: Table, texts: Texts, with_comma: dict[int, float], style: Style, values: Floats
) -> None:
    """values: (rows,), changed in each row whose other cells prove a decimal comma."""
    rows = np.flatnonzero(np.isin(texts.codes, list(with_comma)))
    for row, cells in zip(rows, table.cells(rows)[:, list(table.columns)], strict=True):
        value = with_comma[texts.codes[row]]
        is_plausible = abs(value) < _THOUSAND or style.could_hold(np.array([value]))[0]
        if is_plausible and proven_mark(map(form_of, cells)) == ",":
            values[row] = value


def _usual_mark(table: Table, doubtful: str, style: Style) -> str | None:
    """Semicolons separate where the comma is decimal, and commas where the point is."""
    if table.delimiter == ";":
        return "," if doubtful == "," or (style.delimiter, style.mark) == (";", ",") else None
    return "." if doubtful == "." or table.delimiter == "," else None


def _group_values(
    table: Table, position: int, texts: Texts, group: Group, style: Style, power: int
) -> Floats:
    """A cell like 1,234 gets the reading that is like the training values, or else the usual one."""
    doubtful = group.form.doubtful
    if (mark := _sure_mark(table, doubtful, style) if doubtful else ".") is not None:
        return parse_group(group, mark, power)
    decimals, thousands = (parse_group(group, mark, power) for mark in (doubtful, other_mark(doubtful)))
    are_thousands = style.could_hold(thousands)
    if (either := are_thousands & style.could_hold(decimals)).any():
        if (usual := _usual_mark(table, doubtful, style)) is None:
            raise doubtful_mark_error(table, position, texts, group.places[either][0])
        are_thousands[either] = usual != doubtful
    return np.where(are_thousands, thousands, decimals)


def _may_be_thousands(table: Table, position: int, parsed: AnyArray, style: Style) -> bool:
    """parsed: (rows,). Whether a number that the CSV parser took for a decimal must be seen as typed."""
    if parsed.dtype.kind != "f":
        return False
    parsed_with = table.decimal or "."
    mark = _sure_mark(table, parsed_with, style)
    if mark not in (None, parsed_with):
        return table.stored(position) is None
    if mark is not None and not _point_is_assumed(table, style):
        return False
    small = parsed[(np.abs(parsed) >= 1) & (np.abs(parsed) < _THOUSAND)]
    if not style.could_hold(np.round(small * _THOUSAND)).any():
        return False
    return mark is None or _has_decimal_commas(table)


def _in_unit(values: AnyArray, is_bare: Bools | bool, style: Style) -> tuple[AnyArray, str]:
    """values, is_bare: (rows,). A bare 0.85 among percentages may be 85%, and 450000 among k is 450k.

    It is converted if only that makes it like the training values. Either way, the second result says so.
    """
    if not style.unit_power:
        return values, ""
    is_percentage = style.unit_power < 0
    converted = np.round(values * 100.0, 10) if is_percentage else values / 10**style.unit_power
    if is_percentage:
        in_doubt = is_bare & (values != 0) & (np.abs(values) <= 1)
        converts = in_doubt & replace(style, whole=False).could_hold(converted)
        converts &= ~style.could_hold(values, factor=1)
    else:
        in_doubt = converts = is_bare & ~style.could_hold(values) & (values > style.high)
    if not in_doubt.any():
        return values, ""
    read, first = np.where(converts, converted, values), int(in_doubt.argmax())
    unit = style.unit.upper() if style.unit == "m" else style.unit
    return read, f"{values[first]:.10g} has no {unit}, and was read as {read[first]:.10g}{unit}"
