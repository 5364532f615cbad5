"""From the first lines of a file, work out its separator, its header and where its rows start."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from knncli.core.errors import DataError
from knncli.core.options import Options
from knncli.read.header import find_header, is_typed
from knncli.read.number_forms import form_of, proven_mark
from knncli.read.records import SPACES, WHOLE_LINE, WIDE_SPACES, Record, split_records
from knncli.read.texts import NUMBER_GAP_MARKERS, name_key

MOST_COLUMNS = 50_000
DELIMITERS = ("\t", ";", ",", "|", "::", SPACES, WIDE_SPACES)  # the earlier wins a tie


@dataclass(frozen=True)
class Expected:
    """What the training table says about a file of queries."""

    names: frozenset[str]  # the keys of its headers
    widths: frozenset[int]  # the numbers of columns that queries without a header may have
    headed: bool


@dataclass(frozen=True)
class Layout:
    delimiter: str
    width: int
    header: list[str] | None
    first_line: int  # the index of the line where rows start
    decimal: str | None
    text_columns: dict[int, bool]  # those that pandas should leave as text, and whether values repeat
    notes: list[str]


def sniff(name: str, lines: Sequence[str], options: Options, expected: Expected | None) -> Layout | None:
    """None if the lines hold nothing."""
    declared = re.fullmatch(r'"?sep=(.)"?[,;\t]*\s*', lines[0], re.IGNORECASE) if lines else None
    if declared:
        lines = ["\n", *lines[1:]]
    given = declared[1] if declared else options.delimiter
    named = _by_known_names(lines, given, expected) if expected and options.header is not False else None
    if named is None:
        lines = ["\n"] * min(options.skip_rows, len(lines)) + list(lines[options.skip_rows :])
    if named and len(named[1].cells) == 1:
        delimiter = named[0]
    else:
        delimiter = named[0] if named else given or _likeliest_delimiter(lines, expected)
    records = [record for record in split_records(lines, delimiter) if not record.blank]
    if not records:
        return None
    if max(len(record.cells) for record in records) > MOST_COLUMNS:
        raise DataError(f"{name} has more than {MOST_COLUMNS:,} columns, which is the limit")
    forced = options.header if expected is None or options.header is False or not expected.headed else None
    if expected and not expected.headed and options.header is None:
        forced = None if any(map(is_typed, records[-1].cells)) else False
    header, rows, notes = find_header(records, forced, named[1] if named else None, expected is not None)
    if header is not None and header.fault:
        raise DataError(f"{name}, line {header.index + 1}: a quote opens here and is not closed")
    cells, width = _header_and_width(header, rows)
    forms = [[form_of(row.cells[at]) for row in rows if at < len(row.cells)] for at in range(width)]
    decimal = options.decimal or proven_mark(form for column in forms for form in column)
    text_columns = {}
    for at, column in enumerate(forms):
        values = [row.cells[at] for row in rows if at < len(row.cells)]
        words = sum(
            not form and v.strip().casefold() not in NUMBER_GAP_MARKERS
            for form, v in zip(column, values, strict=True)
        )
        doubtful = decimal is None and delimiter == ";" and any(form and form.doubtful for form in column)
        if doubtful or 2 * words > len(values):
            text_columns[at] = 2 * len(set(values)) <= len(values)
    first_line = rows[0].index if rows else records[-1].index + records[-1].lines
    return Layout(delimiter, width, cells, first_line, decimal, text_columns, notes)


def _by_known_names(lines: Sequence[str], given: str | None, expected: Expected) -> tuple[str, Record] | None:
    """The delimiter and the record that spell most of the training table's headers."""
    best: tuple[float, str, Record] | None = None
    for delimiter in dict.fromkeys([*filter(None, [given]), WHOLE_LINE, *DELIMITERS]):
        for record in split_records(lines[:60], delimiter):
            keys = {name_key(cell) for cell in record.cells[:MOST_COLUMNS]} - {""}
            known = [key for key in keys & expected.names if record.index == 0 or not is_typed(key)]
            prose = delimiter == SPACES and len(known) < 0.7 * len(keys)
            mostly_numbers = 2 * sum(map(is_typed, keys - expected.names)) > len(known) if known else True
            if not prose and not mostly_numbers and len(known) > (best[0] if best else 0):
                best = len(known), delimiter, record
    return best[1:] if best else None


def _likeliest_delimiter(lines: Sequence[str], expected: Expected | None) -> str:
    """The one that gives rows of one width, and cells that read as numbers or dates."""

    def merit(delimiter: str) -> float:
        if delimiter != WHOLE_LINE and not any(delimiter in line for line in lines):
            return -1
        records = [record for record in split_records(lines, delimiter) if not record.blank]
        widths = Counter(len(record.cells) for record in records[len(records) // 3 :])
        width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
        if not records or (width < 2) != (delimiter == WHOLE_LINE):
            return -1
        cells = [cell for record in records[-12:] for cell in record.cells[:40]]
        typed = sum(map(is_typed, cells)) / len(cells)
        steady = count / widths.total()
        if (
            width <= 3
            and delimiter in (SPACES, WIDE_SPACES)
            and all(is_typed(lines[r.index]) for r in records[-3:])
        ):
            return -1  # 142 min, or 1 200
        fitting = 0.6 * (expected is not None and width in expected.widths)
        if delimiter == WHOLE_LINE:
            return 0.45 + fitting * (1.5 if typed < 0.5 else 1)
        headed = 0.1 * any(
            len(r.cells) == width and not any(map(is_typed, r.cells[:40])) for r in records[:20]
        )
        doubt = (0.3 if typed else 0.45) * (delimiter in (SPACES, WIDE_SPACES))
        return max(steady, 0.5 if not doubt else 0) + 0.5 * typed + headed + fitting - doubt

    return max((*DELIMITERS, WHOLE_LINE), key=merit)


def _header_and_width(header: Record | None, rows: list[Record]) -> tuple[list[str] | None, int]:
    """Trailing separators add no column."""

    def filled(record: Record) -> int:
        return max((at + 1 for at, cell in enumerate(record.cells) if cell.strip()), default=0)

    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0] if rows else 0
    used = max((filled(row) for row in rows if len(row.cells) == usual), default=0)
    if header is None:
        return None, used if len(rows) > 3 else usual
    cells = header.cells
    if (
        len(rows) > 2
        and used == len(cells) + 1
        and all(filled(row) == used or len(row.cells) == used for row in rows)
    ):
        # R writes row names with no header above them. The sign is that every value sits one column late.
        names = [row.cells[0] for row in rows]
        counts_up = all(name.strip() == str(at + 1) for at, name in enumerate(names))
        if counts_up or (len(set(names)) == len(names) and not any(map(is_typed, names))):
            cells = ["", *cells]
            return cells, len(cells)
    width = max(filled(header), min(used, len(cells)))
    return cells[:width], width
