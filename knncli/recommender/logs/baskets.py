"""Logs with a whole basket on each line, turned into a row for each item."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.errors import DataError
from knncli.read.names import Header
from knncli.read.number_forms import form_of
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.recommender.logs.columns import names_a_log

SEPARATORS = "\t;|,"
USUAL_WIDTH_SHARE = 0.8  # of a table's lines have one number of fields, whatever stands above its header
SHARED_WORDS = 0.25  # in a table, fewer than this share of one column's values recur in the next
HEADER_LINES = 20  # a header is looked for among this many
SAMPLE_LINES = 1000  # that the separator is chosen on
_LIST_SYNTAX = re.compile(r"^\s*[\[{(]\s*['\"]?|['\"]?\s*[\]})]\s*$|['\"](?=,)|(?<=,)\s*['\"]")


def _split(lines: Sequence[str], separator: str | None) -> list[list[str]]:
    """At the separator that most lines have. Only numbers are split at spaces."""
    if separator is None:
        sample = lines[:SAMPLE_LINES]
        separator = max(SEPARATORS, key=lambda mark: sum(mark in line for line in sample))
        if not any(separator in line for line in lines) and all(map(_is_digits, sample)):
            separator = " "
    if len(separator) > 1 or not any('"' in line for line in lines):
        return [line.split(separator) for line in lines]
    try:  # a line at a time, so that an open quote cannot swallow the next basket
        return [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in lines]
    except csv.Error as error:
        raise DataError(f"a basket cannot be split into items: {error}") from None


def _is_digits(line: str) -> bool:
    return line.replace(" ", "").isdigit()


def are_baskets(lines: Sequence[str], separator: str | None) -> bool:
    """From a file's first lines: they differ in length, or the same words come first and second."""
    lines = [line.strip(" \r\n") for line in lines if line.strip()]
    rows = _split(lines, separator)
    if not rows or lines[0].startswith(("{", "[")) or any(map(names_a_log, rows[:HEADER_LINES])):
        return False
    if max(Counter(map(len, rows)).values()) < USUAL_WIDTH_SHARE * len(rows):
        return True
    first, second = ({row[at].strip() for row in rows if len(row) > at} - {""} for at in (0, 1))
    shared = [cell for cell in first & second if form_of(cell) is None]
    return len(shared) > SHARED_WORDS * min(len(first), len(second))


def basket_table(lines: Table, separator: str | None, header: bool | None) -> Table:
    """From a table of whole lines. Baskets are numbered from 1."""
    cells = lines.text(0).cells().tolist()
    baskets = _split(cells[1:] if header else cells, separator)
    rows, items = _exploded(baskets)
    numbers = Texts(rows, np.arange(1, len(baskets) + 1).astype(str).astype(object))
    return Table.of_texts(Header(lines.name, ["basket", "item"]), [numbers, items], lines.options)


def with_lists_split(table: Table, position: int) -> Table:
    """A row for each item in a column of lists, such as `tea|milk` or `['tea', 'milk']`."""
    cells = table.text(position).cells().tolist()
    plain = [_LIST_SYNTAX.sub("", cell) if cell.lstrip().startswith(("[", "{")) else cell for cell in cells]
    rows, items = _exploded(_split([" ".join(cell.splitlines()) for cell in plain], None))
    columns = [items if at == position else table.text(at).take(rows) for at in range(len(table.names))]
    return Table.of_texts(table.header, columns, table.options)


def _exploded(baskets: list[list[str]]) -> tuple[Ints, Texts]:
    """Each item's basket, (items,), and the items."""
    baskets = [[item for item in map(str.strip, basket) if item] for basket in baskets]
    rows = np.repeat(np.arange(len(baskets), dtype=np.int32), list(map(len, baskets)))
    return rows, Texts.of(list(chain.from_iterable(baskets)))
