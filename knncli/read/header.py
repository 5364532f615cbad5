"""Tell a header from the titles above it and the rows below it."""

import re
from collections import Counter
from itertools import pairwise

from knncli.core.wording import counted
from knncli.read.date_forms import looks_like_date
from knncli.read.number_forms import form_of
from knncli.read.records import Record
from knncli.read.texts import NUMBER_GAP_MARKERS

_UNIT = (
    r"(?i)[(\[].*[)\]]|[%‰$€£°].{0,3}|[kmcµn]?[mgslwj][²³23]?|\w{1,4}/\w{1,4}[²³23]?|in|ft|lbs?|oz|mph|kwh|hp|[mkh]?pa"
    r"|ppm|ppb|deg ?[cf]?|usd|eur|gbp|min|sec|h|hours?|days?|y(ea)?rs?|units?|count|inch(es)?|pounds?|[ckv]"
)


def is_typed(cell: str) -> bool:
    """Whether a cell reads as a number or a date."""
    return form_of(cell) is not None or looks_like_date(cell)


def _is_word(cell: str) -> bool:
    """Whether a cell could be a header over numbers. 100m can, unless the numbers below carry units too."""
    return cell.strip().casefold() not in NUMBER_GAP_MARKERS and not is_typed(cell)


def _unit(cell: str) -> str | None:
    form = form_of(cell)
    return None if form is None else form.unit


def find_header(
    records: list[Record], forced: bool | None, named: Record | None, are_queries: bool
) -> tuple[Record | None, list[Record], list[str]]:
    """The header if there is one, the rows, and notes on what was passed over."""
    body = records[len(records) // 2 :]
    width = Counter(len(record.cells) for record in reversed(body)).most_common(1)[0][0]
    body = [record for record in body if len(record.cells) == width][-25:]
    typed = _typed_columns(body, width)
    filled = sum(any(record.cells[at].strip() for record in body) for at in range(width))

    def is_aside(at: int) -> bool:
        """A title, a comment or an export detail: much emptier than a row, or marked as one."""
        record, cells = records[at], [cell.strip() for cell in records[at].cells if cell.strip()]
        if record in body[1:]:
            return False
        marked = re.match(r"#(?!$)|//|[^:]+:(\s|$)", cells[0]) is not None
        return marked or len(cells) <= filled / 2 or (len(cells) <= 2 < filled and len(record.cells) != width)

    def spans_table(record: Record) -> bool:
        return sum(bool(cell.strip()) for cell in record.cells) >= max(
            filled - 1, 0.6 * filled, min(filled, 2)
        )

    at = None
    if named is not None:
        at = next((at for at, record in enumerate(records) if record.index == named.index), None)
    elif forced is not False:
        candidates = []
        for number, record in enumerate(records[:-1] or records):
            index_first = len(record.cells) > 1 and not record.cells[0].strip() and record.cells[1].strip()
            if (spans_table(record) or (index_first and filled == 2)) and (
                forced or _reads_as_header(record, records[number + 1 :], typed, are_queries)
            ):
                candidates.append(number)
            apart = number + 1 < len(records) and records[number + 1].index > record.index + record.lines
            # Export details end at a blank line, unless every other line is blank.
            apart = (
                apart
                and number + 2 < len(records)
                and records[number + 2].index == records[number + 1].index + 1
            )
            header_next = number + 1 < len(records) and typed and _names_numbers(records[number + 1], typed)
            misfit = len(record.cells) != width and header_next and len(records[number + 1].cells) == width
            if not (is_aside(number) or misfit or (apart and header_next)) or (
                candidates and not header_next
            ):
                break
        at = candidates[-1] if candidates else 0 if forced else None
    if at is None:
        start = 0
        while (
            start < len(records) - 1
            and len(records[start].cells) != width
            and _is_title(records[start], filled)
        ):
            start += 1
        return None, records[start:], _skipped(start)
    header, rows, notes = records[at], records[at + 1 :], _skipped(at)
    header.cells[0] = re.sub(r"^# +(?=\S)", "", header.cells[0])  # NumPy writes its header as a comment
    if len(rows) > 1 and _is_under_header(rows[0], typed):
        notes.append(f"line {rows[0].index + 1} holds units or a rule, not values, and is left out")
        rows = rows[1:]
    return header, rows, notes


def _skipped(count: int) -> list[str]:
    return [f"skipped {counted(count, 'line')} above the table"] if count else []


def _is_title(record: Record, filled: int) -> bool:
    cells = [cell for cell in record.cells if cell.strip()]
    return cells[0].startswith("#") or (len(cells) <= filled / 2 and _is_word(cells[0]) and len(cells) <= 2)


def _typed_columns(body: list[Record], width: int) -> dict[int, str | None]:
    """The columns that hold numbers or dates, each with the unit that its cells carry."""
    typed = {}
    for at in range(width):
        values = [record.cells[at] for record in body if is_typed(record.cells[at])]
        if values and len(values) >= sum(_is_word(record.cells[at]) for record in body):
            typed[at] = _unit(values[-1])
    return typed


def _words_over_numbers(record: Record, typed: dict[int, str | None]) -> int:
    cells = record.cells
    return sum(
        _is_word(cells[at]) or (bool(_unit(cells[at])) and _unit(cells[at]) != unit)
        for at, unit in typed.items()
        if at < len(cells)
    )


def _names_numbers(record: Record, typed: dict[int, str | None]) -> bool:
    values = sum(is_typed(record.cells[at]) for at in typed if at < len(record.cells))
    words = _words_over_numbers(record, typed)
    return words > 0 and words >= values


def _reads_as_header(
    record: Record, below: list[Record], typed: dict[int, str | None], are_queries: bool
) -> bool:
    cells = [cell.strip() for cell in record.cells]
    recurring = sum(
        any(
            at < len(row.cells) and row.cells[at].strip() == cell
            for row in below
            if row.cells != record.cells
        )
        for at, cell in enumerate(cells[:200])
        if cell and at not in typed
    )
    if not typed:
        return not recurring and not are_queries and all(len(cell) <= 60 for cell in cells)
    if _names_numbers(record, typed):
        return not recurring or _words_over_numbers(record, typed) > recurring
    # Headers that are numbers count up evenly: years, wavelengths, or the 0, 1, 2 that pandas writes.
    numbers = [int(cell) for cell in cells if cell.isascii() and cell.isdigit() and len(cell) < 10]
    steps = {after - before for before, after in pairwise(numbers)}
    even = (
        len(steps) == 1
        and min(steps) > 0
        and len(numbers) + _words_over_numbers(record, typed) >= len(typed) - 1
    )
    years = bool(numbers) and numbers[0] > 1800 and numbers[-1] < 2200 and not is_typed(cells[0])
    positions = steps == {1} and numbers[0] <= 1 and (len(numbers) > 3 or not all(map(is_typed, cells)))
    return (
        even
        and not recurring
        and len(below) > 2
        and (
            _words_over_numbers(record, typed) > 0
            or years
            or (positions and len(numbers) > 2 - (numbers[0] == 0))
        )
        and not _counts_up_too(below[0])
    )


def _counts_up_too(record: Record) -> bool:
    numbers = [int(cell) for cell in record.cells if cell.isascii() and cell.isdigit() and len(cell) < 10]
    return len(numbers) > 1 and {after - before for before, after in pairwise(numbers)} == {1}


def _is_under_header(record: Record, typed: dict[int, str | None]) -> bool:
    """A row of units, or of dashes."""
    cells = [cell.strip() for cell in record.cells]
    if all(re.fullmatch(r"[-=:+]{3,}|", cell) for cell in cells):
        return True
    over_numbers = [cells[at] for at in typed if at < len(cells)]
    words = [cell for cell in over_numbers if _is_word(cell)]
    if not words or any(map(is_typed, over_numbers)):
        return False
    return any(re.fullmatch(_UNIT, word) for word in words) or len(set(words)) > 1
