"""From the first lines of a file, work out its separator, its header and where its rows start."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise

from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.options.reading import ReadOptions
from knncli.read.cell_kinds import is_typed, is_word
from knncli.read.expected import Expected
from knncli.read.header import MOST_EXTRA_HEADER_ROWS, Heading, find_header, is_rule
from knncli.read.number_forms import form_of, proven_mark
from knncli.read.records import Record, record_at, split_records
from knncli.read.separators import choose_delimiter
from knncli.read.table import are_numbers
from knncli.read.texts import NUMBER_MISSING_MARKERS, is_marker

MOST_COLUMNS = 50_000
ENOUGH_ROWS = MOST_EXTRA_HEADER_ROWS + 1  # to settle the layout of queries, whatever they hold
_PLAIN_NUMBER = re.compile(r"\s*[-+]?\d*(?:[.,]\d*)?(?:[eE][-+]?\d+)?\s*")
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")
_HAS_MARK = re.compile(r"[.,．，]")
_DECLARED_DELIMITER = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)  # as Excel reads it
_OTHER_FORMATS = {
    r'\[?\{\s*"[^"]*"\s*:|[\[{]\s*$': "JSON. Write one object on each line, as jq -c '.[]' or jq -c . does",
    r"<!doctype html|<html": "HTML, not a table. Save it as CSV",
    r"<\?xml": "XML, not a table. Save it as CSV",
}
_CERTAIN_MARKERS = ("", "?", "NaN", "nan")


@frozen
class Layout:
    delimiter: str
    width: int
    header: list[str] | None
    decimal: str | None
    text_columns: frozenset[int]  # the positions of those to leave as text
    number_missing_markers: list[str]  # what may be read as NaN in the others
    first_line: int = 0  # the index of the line where rows start
    of_queries: bool = False
    first_cells: frozenset[str] = frozenset()  # of the first rows, to tell notes from
    double_spaced: bool = False  # whether blank lines between rows are the rule
    notes: Sequence[str] = ()
    float_columns: frozenset[int] = frozenset()  # those that start with fractions. This affects only speed

    @property
    def point_in_doubt(self) -> bool:
        """Between semicolons 1.234 is as likely a thousand, until some number shows the decimal mark."""
        return self.delimiter == ";" and self.decimal is None

    def fits(self, record: Record) -> bool:
        """Whether it has a cell for each column, and beyond them only empty ones."""
        return record.reach <= self.width <= len(record.cells)

    def keeps(self, blank: Record) -> bool:
        """Whether a line of only separators is a row. Among queries it is, so that the output lines up."""
        return self.of_queries and 1 < self.width <= len(blank.cells)


def layout_of_rows(header: list[str], rows: Sequence[Sequence[str]]) -> Layout:
    """For a format that declares its columns. `rows` are its first."""
    text_columns, numeric = _split_columns(rows, len(header))
    return Layout(",", len(header), header, ".", text_columns, _missing_markers(numeric))


def sniff(
    name: str,
    lines: Sequence[str],
    first_line: int,
    options: ReadOptions,
    expected: Expected | None,
    *,
    is_complete: bool,
) -> Layout | None:
    """None if the lines hold nothing, or leave doubt that more lines could settle.

    `first_line` is the number that messages give the first of them.
    """
    lines, given = _checked_lines(name, lines, options.delimiter)
    if not any(line.strip("\r\n\t ,;") for line in lines):
        return None
    if expected is None:
        lines = _without_trailing_prose(lines)
    delimiter, known_header = choose_delimiter(lines, given, options, expected)
    records = list(split_records(lines, delimiter))
    if not records:
        return None
    refuse_too_wide(name, max(len(record.cells) for record in records))
    headed = _headed(records, options, expected)
    heading = find_header(records, headed, known_header, first_line, are_queries=expected is not None)
    if expected and not is_complete and not _is_settled(heading, known_header is not None, expected):
        return None
    if heading.header is not None and heading.header.fault:
        line = first_line + heading.header.index
        raise DataError(f"{name}, line {line}: a quote opens here and is not closed")

    rows, notes = heading.rows, heading.notes
    header, width = _header_and_width(heading.header, rows)
    if heading.header and _start_with_row_names(heading.header, rows, lines, delimiter, expected):
        header, width = ["", *heading.header.cells], len(heading.header.cells) + 1
        notes = [*notes, "the header is one name short, so the first column is read as row names"]
    text_columns, numeric = _split_columns([row.cells for row in rows], width)
    start = heading.end
    if expected is None or (header is None and start):
        start = rows[0].index if rows else start
    elif header is None:
        start = _first_query_line(lines, delimiter, rows[0].index)
    return Layout(
        delimiter,
        width,
        header,
        options.decimal or _decimal_mark(numeric),
        text_columns,
        _missing_markers(numeric),
        start,
        of_queries=expected is not None,
        first_cells=_first_cells(rows, width),
        double_spaced=len(records) > 1 and all(a.end < b.index for a, b in pairwise(records[-4:])),
        notes=notes,
        float_columns=_float_columns(rows, width),
    )


def _checked_lines(
    name: str, lines: Sequence[str], delimiter: str | None
) -> tuple[Sequence[str], str | None]:
    """Refuse what is no table. Gives the lines with any `sep=` line blanked, and the delimiter if known."""
    for pattern, advice in _OTHER_FORMATS.items():
        if lines and re.match(pattern, lines[0], re.IGNORECASE):
            raise DataError(f"{name} looks like {advice}")
    if lines and (declared := _DECLARED_DELIMITER.fullmatch(lines[0])):
        lines, delimiter = ["\n", *lines[1:]], declared[1]
    for line in lines[:3]:  # before trying every delimiter on lines that long
        if '"' not in line:
            refuse_too_wide(name, 1 + max(map(line.count, delimiter or ",;\t")))
    return lines, delimiter


def refuse_too_wide(name: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise DataError(f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit")


def _without_trailing_prose(lines: Sequence[str]) -> Sequence[str]:
    """Under a short table of numbers, notes could outnumber the rows in the choice of a layout."""

    def has_number(line: str) -> bool:
        cells = re.split(r"[,;\t|]", line, maxsplit=40)
        return len(cells) > 1 and any(is_typed(cell.strip('"\r\n')) for cell in cells)

    end = len(lines)
    while end and not has_number(lines[end - 1]) and lines[end - 1].count('"') % 2 == 0:
        end -= 1
    return lines[:end] if sum(map(has_number, lines[max(end - 4, 0) : end])) > 1 else lines


def _headed(records: list[Record], options: ReadOptions, expected: Expected | None) -> bool | None:
    """Whether there is a header, if that is known before looking for one."""
    if expected is None or options.header is False:
        return options.header
    if expected.headed:
        return None  # --header is about the training table; bare query rows are still rows
    return options.header or (None if any(map(is_typed, records[-1].cells)) else False)


def _is_settled(heading: Heading, has_known_header: bool, expected: Expected) -> bool:
    """Whether the last line so far is surely a query, and no title, header or row of units."""
    if not heading.rows or (heading.header and heading.header.fault):
        return False
    row = heading.rows[-1]
    if heading.header and has_known_header:
        cells = [row.cells[at] for at in expected.numbers_under(heading.header.cells) if at < len(row.cells)]
        is_words = any(map(is_word, cells)) and not any(map(is_typed, row.cells))
        return len(heading.rows) >= ENOUGH_ROWS or not (is_words or is_rule(row))
    layouts = [layout for layout in expected.layouts if row.reach <= len(layout) <= len(row.cells)]
    if row.fault == "open" or not layouts:
        return False
    if sum(len(other.cells) == len(row.cells) for other in heading.rows) >= ENOUGH_ROWS:
        return True
    widest = max(layouts, key=len)
    if any(list(layout) != list(widest[: len(layout)]) for layout in layouts if len(layout) < len(widest)):
        return False  # an empty last cell or a trailing separator: that decides which column is which
    cells = [cell for cell, position in zip(row.cells, widest, strict=False) if position in expected.numbers]
    numbers, words = sum(map(is_typed, cells)), sum(map(is_word, cells))
    return numbers > words or (not words and 2 * len(row.filled) > len(widest))


def _first_query_line(lines: Sequence[str], delimiter: str, first_filled: int) -> int:
    """Queries with no header may start with rows of only separators."""
    has_cells = (at for at in range(first_filled) if len(record_at(lines, at, delimiter).cells) > 1)
    return next(has_cells, first_filled)


def _header_and_width(header: Record | None, rows: list[Record]) -> tuple[list[str] | None, int]:
    """Trailing separators add no column."""
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    used = max((row.reach for row in rows if len(row.cells) == usual), default=0)
    if header is None:
        # In a few rows, the last column may be empty by chance.
        return None, max(used if len(rows) >= ENOUGH_ROWS else usual, 1)
    width = max(header.reach, min(used, len(header.cells)), 1)
    return header.cells[:width], width


def _start_with_row_names(
    header: Record, rows: list[Record], lines: Sequence[str], delimiter: str, expected: Expected | None
) -> bool:
    """R writes them with no header above, so that every value sits one column late."""
    width = len(header.cells) + 1
    if not rows or any(len(row.cells) != width for row in rows) or max(row.reach for row in rows) < width:
        return False
    names = [row.cells[0].strip() for row in rows]
    if len(set(names)) < len(names):
        return False
    if all(lines[record.index].startswith('"') for record in [header, *rows]):
        # R quotes row names even if they are numbers. Other quoted text shows nothing in a row or two.
        return len(rows) > 2 or (expected is not None and all(map(is_typed, names)))
    if delimiter == "," or len(rows) < 3:
        return False  # more likely a separator too many
    counts_up = names == [str(number) for number in range(1, len(names) + 1)]
    return delimiter != " " or counts_up or not any(map(is_typed, names)) or all(map(str.isdigit, names))


def _first_cells(rows: Sequence[Record], width: int) -> frozenset[str]:
    """Of the records that are surely rows."""
    full = (row for row in rows if len(row.cells) >= width and len(row.filled) > max(width / 2, 1))
    return frozenset(row.cells[0].strip() for row in full) - {""}


def _split_columns(rows: Sequence[Sequence[str]], width: int) -> tuple[frozenset[int], list[set[str]]]:
    """The columns that are not plain numbers; and the cells of those that are numbers in any form."""
    texts, numeric = [], []
    for at in range(width):
        cells = [row[at] for row in rows if at < len(row)]
        if not all(map(_PLAIN_NUMBER.fullmatch, cells)):
            filled = [cell for cell in cells if not is_marker(cell, NUMBER_MISSING_MARKERS)]
            if 2 * len(list(filter(_PLAIN_NUMBER.fullmatch, filled))) < len(filled):
                texts.append(at)
                if 2 * len(list(filter(form_of, filled))) <= len(filled):
                    continue
        numeric.append(set(cells))
    return frozenset(texts), numeric


def _float_columns(rows: Sequence[Record], width: int) -> frozenset[int]:
    cells = (cell for row in rows[:ENOUGH_ROWS] for cell in enumerate(row.cells[:width]))
    return frozenset(at for at, cell in cells if _FRACTION.fullmatch(cell))


def _decimal_mark(columns: list[set[str]]) -> str | None:
    forms = []
    for cell in filter(_HAS_MARK.search, chain.from_iterable(columns)):
        forms.append(form_of(cell))
        if proven_mark(forms[-1:]) == ".":  # which nothing overrules
            break
    return proven_mark(forms)


def _missing_markers(columns: list[set[str]]) -> list[str]:
    """The markers that turn up among numbers. Any other is found later, by the slower way of text."""
    markers = set(_CERTAIN_MARKERS)
    for cells in columns:
        found = {cell for cell in cells if is_marker(cell, NUMBER_MISSING_MARKERS)}
        if found - markers and are_numbers([cell for cell in cells if cell not in found]):
            markers |= {cell for cell in found if cell == cell.strip()}
    return sorted(markers)
