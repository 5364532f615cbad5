"""A row typed on the command line: `60`, `5.1,3.5,1.4` or `age=33,city=Lyon`."""

import csv
import re
from collections.abc import Collection, Sequence

from knncli.core.errors import UsageError
from knncli.core.wording import counted, listed, quoted
from knncli.read.names import Header


def parse_query(
    text: str, table: Header, layouts: Sequence[Sequence[int]], numeric: Collection[int]
) -> dict[int, str]:
    """Each cell by its column's position in `table`.

    Bare values fill the first of `layouts` that has as many columns; the first is the usual one.
    `numeric` has the positions of the number columns.
    """
    name, equals, _ = text.partition("=")
    lone = len(layouts[0]) == 1
    # A misspelt name should get its error, but a lone text may hold an = of its own, and so may <=5.
    could_be_name = re.fullmatch(r"\s*[^\W\d]\w*\s*" if lone else r"[^,\"]*[^,\"<>]", name)
    if equals and (table.position(name.strip()) is not None or could_be_name):
        return _named(text, table)
    if lone and (layouts[0][0] not in numeric or table.decimal == ","):
        return {layouts[0][0]: text}  # its commas are part of the text, or a decimal mark
    at_commas = _split(text, ",")
    at_others = [_split(text, mark) for mark in dict.fromkeys([table.delimiter[0], ";"]) if mark != ","]
    # A split at another separator comes before one at commas, which may then be decimal marks.
    for cells in sorted([*at_others, at_commas], key=lambda cells: len(cells) == 1):
        for layout in layouts:
            if len(layout) == len(cells) and (len(cells) > 1 or len(at_commas) == 1):
                return dict(zip(layout, cells, strict=True))
    names = [table.names[position] for position in layouts[0]]
    raise UsageError(
        f"-q {quoted(text)} has {counted(len(at_commas), 'value')}, but rows are compared on {len(names)}: "
        f"{listed(names, 12)}. Give each in that order, or name some, as in {quoted(names[0] + '=…')}"
    )


def _split(text: str, delimiter: str) -> list[str]:
    """As a line of CSV, in which a vector such as [0.1, 0.2] needs no quotes."""
    line = " ".join(text.splitlines())
    if '"' not in line:
        line = re.sub(r"(?<![^,; ])(\[[-+\d.,eE ]+\])", r'"\1"', line)
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [""])


def _named(text: str, table: Header) -> dict[int, str]:
    """A comma starts a new value only before `name=`, so values may hold commas."""
    cells: dict[int, str] = {}
    for name, value in re.findall(r'([^=]+)=(\s*"(?:[^"]|"")*"\s*|.*?)(?:,(?=[^,=]+=)|$)', text, re.DOTALL):
        position = table.find(name.strip(), "-q")
        if position in cells:
            raise UsageError(f"-q names {quoted(table.names[position])} twice")
        value = value.strip()
        is_quoted = len(value) > 1 and value[0] == value[-1] == '"'
        cells[position] = value[1:-1].replace('""', '"') if is_quoted else value
    return cells
