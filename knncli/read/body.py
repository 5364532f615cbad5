"""What a table's rows look like, to compare the lines above them with."""

from collections import Counter

from knncli.core.frozen import frozen
from knncli.read.cell_kinds import is_marked_as_aside, is_typed, is_word
from knncli.read.number_forms import form_of
from knncli.read.records import Record

SAMPLE_ROWS = 25
MOST_COLUMNS_COMPARED = 200
HEADER_SHARE = 0.6  # of the filled columns have a name, at the least


@frozen
class Body:
    rows: list[Record]
    width: int
    filled: int  # how many columns are not empty
    typed: dict[int, str | None]  # the columns of numbers, each with its cells' unit, and of dates, with None

    @staticmethod
    def of(records: list[Record]) -> "Body":
        """From the later half of a file's first records, which are surely rows."""
        later = records[len(records) // 2 :]
        width = Counter(len(record.cells) for record in reversed(later)).most_common(1)[0][0]
        rows = [record for record in later if len(record.cells) == width][-SAMPLE_ROWS:]
        columns = list(zip(*(row.cells for row in rows), strict=True))
        typed = {}
        for at, cells in enumerate(columns):
            values = list(filter(is_typed, cells))
            if values and (2 * len(values) >= len(cells) or len(values) >= sum(map(is_word, cells))):
                typed[at] = _unit_of(values[-1])
        return Body(rows, width, sum(any(map(str.strip, cells)) for cells in columns), typed)

    def is_aside(self, record: Record) -> bool:
        """A title, a comment or an export detail: much emptier than a row, or marked as one."""
        if record in self.rows[1:] or not (cells := record.filled):
            return False
        is_short = len(cells) <= 2 < self.filled and len(record.cells) != self.width
        return is_short or len(cells) <= self.filled / 2 or is_marked_as_aside(cells[0])

    def is_title(self, record: Record) -> bool:
        """The stricter test for a table with no header, where a row must not pass for an aside."""
        cells = record.filled
        if not cells or is_typed(cells[0]):
            return False
        if len(record.cells) == self.width:
            is_alone_over_numbers = len(cells) == 1 and 0 in self.typed and bool(record.cells[0].strip())
            return is_alone_over_numbers and self.filled > 2 and is_word(cells[0])
        return cells[0].startswith("#") or (len(cells) <= min(self.filled / 2, 2) and is_word(cells[0]))

    def is_spanned_by(self, record: Record) -> bool:
        """Whether it has enough cells to be the header. One column, such as an index, may have no name."""
        count = len(record.filled)
        is_index_and_one_name = self.filled == 2 and count == 1 and not record.cells[0].strip()
        enough = max(self.filled - 1, HEADER_SHARE * self.filled, min(self.filled, 2))
        return is_index_and_one_name or count >= enough

    def over_numbers(self, record: Record) -> dict[int, str]:
        """Its cells in the columns of numbers and dates."""
        return {at: record.cells[at] for at in self.typed if at < len(record.cells)}

    def words_over_numbers(self, record: Record) -> int:
        """100m and 2024-01 count as words over a column of numbers, unless its cells are written so too."""

        def is_unlike(cell: str, unit: str | None) -> bool:
            return is_word(cell) or (unit is not None and is_typed(cell) and _unit_of(cell) not in ("", unit))

        return sum(is_unlike(cell, self.typed[at]) for at, cell in self.over_numbers(record).items())

    def is_named_by(self, record: Record) -> bool:
        """Whether it has words, more than values, over the numbers."""
        values = sum(map(is_typed, self.over_numbers(record).values()))
        return self.words_over_numbers(record) >= max(values, 1)

    def categories(self) -> list[int]:
        """The text columns whose values repeat."""
        columns = zip(*(row.cells for row in self.rows), strict=True)
        return [
            at
            for at, cells in enumerate(columns)
            if at not in self.typed and 2 * len(set(cells)) <= len(cells) and any(map(str.strip, cells))
        ]

    def recurring(self, record: Record, below: list[Record]) -> int:
        """How many of its text cells turn up again in their columns, as values do and headers do not."""
        rows = [row.cells for row in below]
        # Joined files repeat their header, but not at once and not as often as a row can repeat.
        if rows[:1] != [record.cells] and 3 * rows.count(record.cells) <= len(rows):
            rows = [row for row in rows if row != record.cells]
        return sum(
            any(at < len(row) and row[at].strip() == cell for row in rows)
            for at, cell in enumerate(map(str.strip, record.cells[:MOST_COLUMNS_COMPARED]))
            if cell and at not in self.typed
        )


def _unit_of(cell: str) -> str | None:
    """None for what is no number."""
    form = form_of(cell)
    return None if form is None else form.unit
