"""Tell a header from the titles above it, and from the units and the rows below it."""

import re

from knncli.core.frozen import frozen
from knncli.core.wording import counted
from knncli.read.body import Body
from knncli.read.cell_kinds import is_typed, is_unit, is_word
from knncli.read.number_headers import is_header_of_numbers
from knncli.read.records import Record

MOST_EXTRA_HEADER_ROWS = 3
LONGEST_NAME = 60  # characters, in a table that is all text
WORDS_OF_A_NAME = 4  # a cell with more is a sentence
_QUESTION_OR_JSON = re.compile(r'.[?？]$|^\{"')  # as survey tools put under the header


@frozen
class Heading:
    header: Record | None
    rows: list[Record]
    end: int  # the index of the line after the titles and the header
    notes: list[str]  # on what was passed over


def find_header(
    records: list[Record], headed: bool | None, known: Record | None, first_line: int, *, are_queries: bool
) -> Heading:
    """`headed` is what the user says, and `known` a record that is already known to be the header."""
    body = Body.of(records)
    if known is not None:
        at = next((at for at, record in enumerate(records) if record.index == known.index), None)
    else:
        at = None if headed is False else _header_position(records, body, bool(headed), are_queries)
    if at is None:
        titles = 0
        while titles < len(records) - 1 and body.is_title(records[titles]):
            titles += 1
        notes = _skipped(titles)
        if headed is None and not are_queries:
            notes.append("no header found, so columns go by position (--header if there is one)")
        return Heading(None, records[titles:], records[titles - 1].end if titles else 0, notes)
    header, rows, notes = records[at], records[at + 1 :], _skipped(at)
    header.cells[0] = re.sub(r"^# +(?=\S)", "", header.cells[0])  # NumPy writes its header as a comment
    extra = _extra_header_rows(rows, are_queries)
    if len(extra) == 1:
        notes.append(f"line {first_line + extra[0].index} holds units, labels or a rule, and is left out")
    elif extra:
        lines = f"lines {first_line + extra[0].index} to {first_line + extra[-1].index}"
        notes.append(f"{lines} hold units or labels, and are left out")
    return Heading(header, rows[len(extra) :], [header, *extra][-1].end, notes)


def _skipped(count: int) -> list[str]:
    return [f"skipped {counted(count, 'line')} above the table"] if count else []


def _header_position(records: list[Record], body: Body, forced: bool, are_queries: bool) -> int | None:
    """The last record that could be a header, before the first that is plainly part of the table."""
    found = None
    for at, record in enumerate(records[:-1] or records):
        below = records[at + 1 :]
        if body.is_spanned_by(record) and (forced or _reads_as_header(record, below, body, are_queries)):
            found = at
        header_may_follow = bool(below) and body.is_named_by(below[0])
        if found is not None and not header_may_follow:
            break
        is_above_header = header_may_follow and (
            _stands_apart(record, below, body) or _next_is_better(record, below, body)
        )
        if not (body.is_aside(record) or is_above_header):
            break
    return 0 if found is None and forced else found


def _reads_as_header(record: Record, below: list[Record], body: Body, are_queries: bool) -> bool:
    recurring = body.recurring(record, below)
    if not body.typed:
        # Among text, the only sign is that hardly any of its cells recur. Queries have known names instead.
        are_names = all(len(cell) <= LONGEST_NAME for cell in record.filled)
        return not are_queries and are_names and 4 * recurring < len(record.cells)
    if body.is_named_by(record):
        text_columns = body.filled - len(body.typed)
        return body.words_over_numbers(record) > recurring or 2 * recurring < text_columns
    return not recurring and is_header_of_numbers(record, below, body)


def _stands_apart(record: Record, below: list[Record], body: Body) -> bool:
    """Whether another width sets it off, or a blank line where not every other line is blank."""
    if len(record.cells) != body.width == len(below[0].cells):
        return True
    blank_follows = below[0].index > record.end
    return blank_follows and len(below) > 1 and below[1].index == below[0].index + 1


def _next_is_better(record: Record, below: list[Record], body: Body) -> bool:
    """Whether the next record is the better header, where this has blanks, repeats, values or a sentence."""
    names, next_names = record.filled, below[0].filled
    if any(is_unit(name) or name.startswith('{"') for name in next_names):
        return False
    if body.recurring(below[0], below[1:]):
        return False
    return (
        len(set(names)) < len(set(next_names))
        or body.words_over_numbers(below[0]) > max(body.words_over_numbers(record), 1)
        or _most_words(names) > WORDS_OF_A_NAME > _most_words(next_names)
    )


def _most_words(cells: list[str]) -> int:
    return max((len(cell.split()) for cell in cells), default=0)


def is_rule(record: Record) -> bool:
    """A line of dashes, as database clients draw under the header."""
    return all(re.fullmatch(r"[-=:+]{3,}", cell) for cell in record.filled)


def _extra_header_rows(rows: list[Record], are_queries: bool) -> list[Record]:
    """The rows under the header that hold units, a survey's questions or dashes."""
    most = min(MOST_EXTRA_HEADER_ROWS, len(rows) - 1)
    if most < 1:
        return []
    body = Body.of(rows[most:])
    count = 0
    while count < most and _is_extra_header(rows[count], rows[count + 1 :], body, are_queries):
        count += 1
    return rows[:count]


def _is_extra_header(record: Record, below: list[Record], body: Body, are_queries: bool) -> bool:
    # A dash also stands for "no unit"; but a query with every value missing still gets its line.
    if set(record.filled) <= {"-"}:
        return not are_queries
    if is_rule(record):
        return True
    over_numbers = [cell.strip() for cell in body.over_numbers(record).values()]
    if any(map(is_typed, over_numbers)) or body.recurring(record, below):
        return False
    words = set(filter(is_word, over_numbers))
    new_categories = [record.cells[at] for at in body.categories() if "".join(record.cells[at : at + 1])]
    if not body.typed:
        return len(new_categories) > 1 and any(map(_QUESTION_OR_JSON.search, new_categories))
    # One stray word alone, such as "unknown", is a missing value in a real row.
    is_label = any(is_unit(word) or _QUESTION_OR_JSON.search(word) for word in words)
    is_label |= _most_words(list(words)) >= WORDS_OF_A_NAME
    return is_label or len(words) > 1 or bool(words and new_categories)
