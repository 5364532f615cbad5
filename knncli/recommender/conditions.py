"""--where: plain comparisons of a column with a value. Nothing is evaluated as code."""

import operator
import re
from collections.abc import Iterable, Sequence

import numpy as np

from knncli.core.arrays import Bools, Floats
from knncli.core.errors import UsageError
from knncli.core.wording import quoted
from knncli.encode import kinds
from knncli.encode.features import Column, read_feature, read_query
from knncli.encode.terms import JSON_LIST, Splitter, bare_tag, folded
from knncli.read.missing import label_markers
from knncli.read.numbers import may_be_numbers, read_numbers
from knncli.read.table import Table, typed_table
from knncli.read.texts import Texts, match_key
from knncli.recommender.catalogue import years_of
from knncli.recommender.quantities import Quantities, has_several_units

_CONDITION = re.compile(
    r"(.+?)(<=|>=|==|!=|!~|[<>=~]| not contains | contains )(.*)", re.IGNORECASE | re.DOTALL
)
_SYNONYMS = {"==": "=", "contains": "~", "not contains": "!~"}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


def rows_where(table: Table, conditions: Sequence[str]) -> Bools:
    """(rows,): whether each meets all the conditions."""
    allowed = np.ones(len(table), bool)
    for condition in conditions:
        name, sign, value = _parse(condition)
        meets = _meets(table, table.find(name, "--where"), sign.lstrip("!"), value)
        allowed &= ~meets if sign.startswith("!") else meets
    return allowed


def _parse(condition: str) -> tuple[str, str, str]:
    """The column's name, the sign and the value."""
    found = _CONDITION.fullmatch(condition)
    if found is None or found[3].startswith(("<", ">", "=")):
        raise UsageError(
            f"--where {quoted(condition)} is not a column, one of = != < <= > >= ~ !~, and a value. "
            "Quote it for the shell, as in --where 'year>=2000'"
        )
    name, sign, value = (part.strip() for part in found.groups())
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    return name, _SYNONYMS.get(sign.lower(), sign), value


def _meets(table: Table, position: int, sign: str, value: str) -> Bools:
    """(rows,). `sign` is a comparison or ~, without any negation."""
    if sign != "~" and value and (numbers := _as_numbers(table, position, value)) is not None:
        return _COMPARISONS[sign](*numbers)
    if sign not in ("=", "~"):
        raise UsageError(
            f"--where: {sign} compares numbers or dates, but {quoted(table.names[position])} and "
            f"{quoted(value)} are not both. For text, use = or ~ (contains). Give one condition per --where"
        )
    texts, wanted = table.text(position), _key(value)

    def fitting(cells: Iterable[str]) -> Bools:
        return np.array([wanted in key if sign == "~" else wanted == key for key in map(_key, cells)], bool)

    separator = kinds.tag_separator(texts.levels) or "|"
    cell, tags = Splitter(separator).pieces(texts.levels)
    if separator == JSON_LIST:  # only the names count, not the keys and brackets around them
        fits = (np.bincount(cell, minlength=len(texts.levels)) == 0) & (not wanted)
    else:
        fits = fitting(texts.levels)
    if wanted:  # in a tag list, genres=Comedy asks for the tag
        fits[cell[fitting(map(bare_tag, tags.levels))[tags.codes]]] = True
    return fits[texts.codes]


def _key(text: str) -> str:
    return folded(match_key(text))


def _as_numbers(table: Table, position: int, value: str) -> tuple[Floats, float] | None:
    """The column, (rows,), and the value, if both are numbers, dates or amounts of one unit."""
    is_text = table.column(position).texts is not None
    if is_text and has_several_units(table.text(position), label_markers(table)):
        cells, limit = Quantities.of(table.text(position)), Quantities.of(Texts.of([value]))
        if not limit.units[0]:
            example = cells.units[cells.units != ""][0]
            raise UsageError(
                f"--where: {quoted(table.names[position])} needs a unit, as in '{value} {example}'"
            )
        return np.where(cells.units == limit.units[0], cells.amounts, np.nan), limit.amounts[0]
    typed = typed_table(["value"], [[value]], "--where", table.options)
    column = read_feature(table, position, None, wanted=True, grams=False)
    if isinstance(column, Column) and column.feature.is_numeric:
        if column.feature.kind == kinds.DATE and re.fullmatch(r"\d{4}", value):
            return years_of(column.values), float(value)
        numbers, (number,) = column.values, read_query(column.feature, typed, 0).values
    elif column == kinds.CONSTANT and may_be_numbers(table, position):
        numbers, (number,) = read_numbers(table, position).values, read_numbers(typed, 0).values
    else:
        return None
    return None if np.isnan(number) else (numbers, number)
