"""Choose what separates the cells, from a file's first lines."""

from collections import Counter
from collections.abc import Sequence

from knncli.core.options.reading import ReadOptions
from knncli.read.cell_kinds import is_typed
from knncli.read.expected import Expected
from knncli.read.records import SPACES, WHOLE_LINE, WIDE_SPACES, Record, split_records
from knncli.read.texts import name_key

DELIMITERS = ("\t", ";", ",", "|", "::", SPACES, WIDE_SPACES)  # the earlier wins a tie
HEADER_LINES = 60  # where a header with known names may stand
NAME_SHARE = 0.7  # of a line's words must be known names, or it is a title that mentions some
SAMPLE_ROWS, SAMPLE_CELLS = 12, 40
TITLE_LINES = 20  # where a line of words may be the header

# A delimiter's score starts as the share of lines that have the usual number of cells. These adjust it.
IMPOSSIBLE = -1.0
SINGLE_COLUMN = 0.45  # what any delimiter must beat
LEAST_SHARE = 0.5  # a real separator beats a single column even in a broken file, whose line is then named
SPACES_IN_NUMBERS, SPACES_IN_TEXT = 0.3, 0.45  # taken off, since spaces turn up in any text
TYPED_CELLS = 0.5  # times the share of cells that read as numbers or dates
EXPECTED_WIDTH = 0.6  # queries with as many cells as the training table calls for
LONE_TEXT = 1.5  # times that, for one column of text, which may hold any separator
LOOKS_HEADED = 0.1  # for a line of words, and again if the first line has the usual width
WRONG_CUTS = 0.5  # taken off for each sign of them


def choose_delimiter(
    lines: Sequence[str], given: str | None, options: ReadOptions, expected: Expected | None
) -> tuple[str, Record | None]:
    """The delimiter, and the header if the training table's names give it away."""
    known = _by_known_names(lines, given, expected) if expected and options.header is not False else None
    if known:
        return known
    if given and (expected is None or any(given in line for line in lines)):
        return given, None
    return max((*DELIMITERS, WHOLE_LINE), key=lambda delimiter: _score(lines, delimiter, expected)), None


def _by_known_names(lines: Sequence[str], given: str | None, expected: Expected) -> tuple[str, Record] | None:
    """The delimiter and the record that spell most of the training table's headers."""
    best, most = None, 0
    for delimiter in dict.fromkeys([WHOLE_LINE, *filter(None, [given]), *DELIMITERS]):
        for record in split_records(lines[:HEADER_LINES], delimiter):
            keys = {name_key(cell) for cell in record.cells} - {""}
            known = [key for key in keys & expected.names if record.index == 0 or not is_typed(key)]
            if len(known) <= most:
                continue
            is_title = delimiter == SPACES and len(known) < NAME_SHARE * len(keys)
            values = [
                cell for cell in record.filled if name_key(cell) not in expected.names and is_typed(cell)
            ]
            if not is_title and 2 * len(set(values)) <= len(known):
                best, most = (delimiter, record), len(known)
    return best


def _score(lines: Sequence[str], delimiter: str, expected: Expected | None) -> float:
    """High for a delimiter that gives rows of one width, and cells that read as numbers or dates."""
    is_single, is_spaces = delimiter == WHOLE_LINE, delimiter in (SPACES, WIDE_SPACES)
    if not is_single and not any(delimiter in line for line in lines):
        return IMPOSSIBLE
    records = list(split_records(lines, delimiter))
    widths = Counter(len(record.cells) for record in records[len(records) // 3 :])  # below any titles
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    if not records or (width < 2) != is_single:
        return IMPOSSIBLE
    cells = [cell for record in records[-SAMPLE_ROWS:] for cell in record.filled[:SAMPLE_CELLS]]
    typed_share = sum(map(is_typed, cells)) / max(len(cells), 1)
    for_width = EXPECTED_WIDTH if expected is not None and width in expected.widths else 0
    if is_single:
        return SINGLE_COLUMN + for_width * (LONE_TEXT if typed_share < 0.5 else 1)

    score = widths[width] / widths.total()
    if is_spaces:
        are_single_values = width <= 3 and all(
            _is_one_value(lines[row.index], expected) for row in records[-3:]
        )
        is_name_over_text = not typed_share and len(records[0].cells) == 1
        if are_single_values or is_name_over_text:
            return IMPOSSIBLE
        score -= SPACES_IN_NUMBERS if typed_share else SPACES_IN_TEXT
    else:
        score = max(score, LEAST_SHARE)
    usual = [record for record in records if len(record.cells) == width]
    top_lines = (record.cells[:SAMPLE_CELLS] for record in usual[:TITLE_LINES])
    has_line_of_words = any(not any(map(is_typed, line)) for line in top_lines)
    score += TYPED_CELLS * typed_share + LOOKS_HEADED * (has_line_of_words + (usual[0] is records[0]))
    return score + for_width - WRONG_CUTS * _signs_of_wrong_cuts(usual, delimiter)


def _signs_of_wrong_cuts(records: list[Record], delimiter: str) -> float:
    """Halves of quoted cells, broken quotes, or a likelier separator left in every row alike."""
    sample = [records[0], *records[-SAMPLE_ROWS:]]
    halves = (sum(cell.count('"') % 2 for cell in record.cells[:SAMPLE_CELLS]) for record in sample)
    signs = sum(count > 1 for count in halves) / len(sample) + any(record.fault for record in sample) / 2
    likelier = "\t;" if delimiter in (",", SPACES, WIDE_SPACES) else ""
    counts = ({"".join(record.cells).count(mark) for record in sample} for mark in likelier)
    return signs + any(len(found) == 1 and found != {0} for found in counts)


def _is_one_value(line: str, expected: Expected | None) -> bool:
    """142 min, or 1 200. A training table has two columns at least, so there the first is two cells."""
    return expected is not None and 1 in expected.widths and is_typed(line)


def starts_with_rows(lines: Sequence[str], options: ReadOptions, expected: Expected) -> bool:
    """Whether queries open with their header or a row, before the lines that --skip-rows would skip end."""
    skipped = lines[: options.skip_rows]
    if _by_known_names(skipped, options.delimiter, expected):
        return True
    firsts = (next(split_records(skipped[:1], delimiter), None) for delimiter in DELIMITERS)
    return any(
        first and len(first.cells) in expected.widths and any(map(is_typed, first.cells)) for first in firsts
    )
