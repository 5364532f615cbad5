"""Where a table keeps its cells as typed: in blocks of consecutive rows."""

from collections.abc import Sequence
from typing import Any, Protocol

from knncli.core.arrays import Ints
from knncli.core.frozen import frozen
from knncli.read.spelling import spelled_column
from knncli.read.texts import Texts


class Block(Protocol):
    """`rows` are always distinct positions in the block, in rising order."""

    def __len__(self) -> int: ...

    def cells(self, rows: Ints) -> list[list[str]]: ...

    def text(self, position: int) -> Texts: ...

    def take(self, rows: Ints) -> "Block": ...

    def line(self, row: int) -> str:
        """Where the row is, for a message."""


@frozen
class ColumnsBlock:
    """Columns of text, as a saved model and -q have them."""

    columns: Sequence[Texts]
    taken_from: Ints | None = None  # each row's first position, once some are left out

    def __len__(self) -> int:
        return len(self.columns[0])

    def cells(self, rows: Ints) -> list[list[str]]:
        return list(map(list, zip(*(texts.cells_at(rows) for texts in self.columns), strict=True)))

    def text(self, position: int) -> Texts:
        return self.columns[position]

    def take(self, rows: Ints) -> "ColumnsBlock":
        return ColumnsBlock([texts.take(rows) for texts in self.columns], _origins(self.taken_from, rows))

    def line(self, row: int) -> str:
        return f"row {_origins(self.taken_from, row) + 1}"


@frozen
class FrameBlock:
    """A DataFrame, whose values are spelled as a CSV export would hold them."""

    frame: Any
    taken_from: Ints | None = None  # each row's first position, once some are left out

    def __len__(self) -> int:
        return len(self.frame)

    def cells(self, rows: Ints) -> list[list[str]]:
        columns = (spelled_column(series).cells() for _, series in self.frame.iloc[rows].items())
        return list(map(list, zip(*columns, strict=True)))

    def text(self, position: int) -> Texts:
        return spelled_column(self.frame.iloc[:, position])

    def take(self, rows: Ints) -> "FrameBlock":
        return FrameBlock(self.frame.iloc[rows], _origins(self.taken_from, rows))

    def line(self, row: int) -> str:
        return f"row {_origins(self.taken_from, row) + 1}"


def _origins(taken_from: Ints | None, rows: Any) -> Any:
    return rows if taken_from is None else taken_from[rows]


@frozen
class WidenedBlock:
    """A block with one more column, at `position`, which is the last."""

    block: Block
    position: int
    extra: Texts

    def __len__(self) -> int:
        return len(self.block)

    def cells(self, rows: Ints) -> list[list[str]]:
        pairs = zip(self.block.cells(rows), self.extra.cells_at(rows), strict=True)
        return [[*cells, extra] for cells, extra in pairs]

    def text(self, position: int) -> Texts:
        return self.extra if position == self.position else self.block.text(position)

    def take(self, rows: Ints) -> "WidenedBlock":
        return WidenedBlock(self.block.take(rows), self.position, self.extra.take(rows))

    def line(self, row: int) -> str:
        return self.block.line(row)
