"""What the training table says about a file of queries."""

from collections.abc import Collection, Sequence

from knncli.core.frozen import frozen
from knncli.read.names import Header
from knncli.read.texts import name_key


@frozen
class Expected:
    names: frozenset[str]  # the `name_key` of each training header
    widths: frozenset[int]
    headed: bool  # whether the training table has a header
    layouts: Sequence[Sequence[int]]  # the training columns that a row without names may hold
    numbers: frozenset[int]  # the training columns of numbers and dates
    headers: Sequence[str]  # as typed

    @staticmethod
    def of(header: Header, layouts: Sequence[Sequence[int]], number_positions: Collection[int]) -> "Expected":
        names = frozenset(map(name_key, header.names) if header.has_header else ())
        widths = frozenset(map(len, layouts))
        return Expected(names, widths, header.has_header, layouts, frozenset(number_positions), header.names)

    @property
    def compared(self) -> list[str]:
        """The headers of the columns that every query needs."""
        return [self.headers[position] for position in min(self.layouts, key=len, default=())]

    def numbers_under(self, header: Sequence[str]) -> list[int]:
        """Where a query file with this header should hold numbers or dates."""
        keys = {name_key(self.headers[position]) for position in self.numbers}
        return [at for at, name in enumerate(header) if name_key(name) in keys]
