"""Tell the notes under a table from its last rows.

A broken row must stay an error and a sparse row must stay a row. So a note has to be unlike the table's first
column, or be set off by a blank line.
"""

from knncli.read.cell_kinds import is_marked_as_aside, is_typed, is_word
from knncli.read.layout import Layout
from knncli.read.number_forms import form_of
from knncli.read.records import Record, record_at

MOST_LINES, MOST_BYTES = 40, 1 << 14
FEWEST_WORDS_OF_PROSE = 3


def footer_size(data: bytes, layout: Layout) -> int:
    """How many of the last bytes are blank lines and notes. `data` is whole lines of UTF-8."""
    lines = data[-MOST_BYTES:].splitlines(keepends=True)
    if len(data) > MOST_BYTES:
        del lines[0]  # it may be cut short
    size = footer = 0  # the bytes looked at, and those of them that are sure to be no rows
    for line in reversed(lines[-MOST_LINES:]):
        if line.count(b'"') % 2:  # part of a cell with line breaks
            break
        record = record_at([line.decode()], 0, layout.delimiter)
        size += len(line)
        if record.blank and not layout.keeps(record):
            if size - len(line) == footer or not layout.double_spaced:
                footer = size
        elif record.blank or not _may_be_note(record, layout):
            break
        elif _is_note(record, layout) or _is_lone_phrase(record, line, layout):
            footer = size
    return footer


def _may_be_note(record: Record, layout: Layout) -> bool:
    """Enough for a line below a blank one, or below another note."""
    is_misfit = not layout.fits(record)
    if layout.width == 1 or (layout.of_queries and not is_misfit):
        return False
    cells = record.filled
    if cells[0] in layout.first_cells:
        return False
    if is_typed(cells[0]) and not is_marked_as_aside(cells[0]):  # the time of export, say
        return is_misfit and len(cells) <= 2 and not any(map(is_typed, layout.first_cells))
    if _is_note(record, layout):
        return True
    is_sparse = len(cells) <= max(layout.width / 2, 2) if is_misfit else 2 * len(cells) < layout.width
    return is_sparse and (is_misfit or not _holds_numbers(record, layout))


def _is_note(record: Record, layout: Layout) -> bool:
    """Enough for a line right under the rows."""
    cells = record.filled
    if not record.cells[0].strip() or not _is_unlike_first_column(cells[0], layout):
        return False
    if not layout.fits(record):
        return is_marked_as_aside(cells[0]) or not _holds_numbers(record, layout)
    if len(cells) == 1:
        return layout.width > 2 or 0 not in layout.text_columns or is_marked_as_aside(cells[0])
    over_numbers = [cell for at, cell in enumerate(record.cells) if at not in layout.text_columns]
    is_prose = is_marked_as_aside(cells[0]) or len(cells[0].split()) >= FEWEST_WORDS_OF_PROSE
    return is_prose and any(map(is_word, over_numbers)) and not _holds_numbers(record, layout)


def _is_lone_phrase(record: Record, line: bytes, layout: Layout) -> bool:
    """A file that is cut off in a row's first cell ends much like this, but has no line end."""
    is_lone = len(record.cells) == 1 and layout.width > 2 and is_word(record.cells[0])
    return is_lone and line.endswith((b"\n", b"\r")) and not layout.of_queries


def _is_unlike_first_column(cell: str, layout: Layout) -> bool:
    column = layout.first_cells
    if is_marked_as_aside(cell):
        return not any(map(is_marked_as_aside, column))
    if column and all(map(is_typed, column)):
        return is_word(cell)
    most_words = max((len(other.split()) for other in column), default=0)
    # Of queries only the first has been seen, which says little about the length of the others.
    return not layout.of_queries and len(cell.split()) > max(2 * most_words, FEWEST_WORDS_OF_PROSE)


def _holds_numbers(record: Record, layout: Layout) -> bool:
    return any(map(form_of, record.cells[: layout.width]))
