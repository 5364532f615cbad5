"""A table's column names, and how an option finds columns among them."""

import re
from collections import defaultdict
from dataclasses import KW_ONLY
from functools import cached_property

from knncli.core.errors import UsageError, nearest_names
from knncli.core.frozen import frozen
from knncli.core.options.base import Names
from knncli.core.wording import listed, quoted
from knncli.read.texts import name_key

MOST_COMMAS_IN_A_NAME = 7
_LONGEST_POSITION = 8  # digits


@frozen
class Header:
    """A table without its rows."""

    name: str  # of the file, for messages
    names: list[str]
    _: KW_ONLY
    has_header: bool = True  # if not, the names are made up
    delimiter: str = ","
    decimal: str | None = None  # the mark, where the file or --decimal shows it

    def position(self, wanted: str) -> int | None:
        """A header as typed, or across case, spaces and underscores; or else a position from 1."""
        alike = self.positions_by_key.get(name_key(wanted), [])
        if alike:
            same = [at for at in alike if self.names[at] == wanted]
            same_but_case = [at for at in alike if self.names[at].casefold() == wanted.casefold()]
            return (same or same_but_case or alike)[0]
        digits = wanted.strip()
        is_position = digits.isdecimal() and len(digits) <= _LONGEST_POSITION
        return int(digits) - 1 if is_position and 1 <= int(digits) <= len(self.names) else None

    @cached_property
    def positions_by_key(self) -> dict[str, list[int]]:
        positions = defaultdict(list)
        for position, name in enumerate(self.names):
            positions[name_key(name)].append(position)
        return dict(positions)

    def find(self, wanted: str, option: str) -> int:
        if (position := self.position(str(wanted))) is not None:
            return position
        if not self.has_header:
            hint = f"It has no header, so name a position from 1 to {len(self.names)}, or pass --header"
        elif close := nearest_names(str(wanted), self.names):
            hint = f"Did you mean {' or '.join(map(quoted, close))}?"
        else:
            hint = f"Its columns are {listed(self.names, 12)}"
        raise UsageError(f"{option}: {self.name} has no column {quoted(str(wanted))}. {hint}")

    def find_all(self, wanted: Names, option: str) -> list[int]:
        """Names, positions, ranges (2-385, e0:e383) and patterns (e*), between commas. A header wins."""
        positions = []
        for joined in map(str, [wanted] if isinstance(wanted, str) else wanted):
            pieces = joined.split(",")
            while pieces:
                # A header may hold commas, so the longest run of pieces that is one comes first.
                lengths = range(min(len(pieces), MOST_COMMAS_IN_A_NAME + 1), 1, -1)
                taken = next((n for n in lengths if self.position(",".join(pieces[:n])) is not None), 1)
                if name := ",".join(pieces[:taken]).strip():
                    positions += self._expanded(name, option)
                del pieces[:taken]
        return list(dict.fromkeys(positions))

    def _expanded(self, wanted: str, option: str) -> list[int]:
        if (position := self.position(wanted)) is not None:
            return [position]
        return self._range(wanted, option) or self._matching(wanted) or [self.find(wanted, option)]

    def _range(self, wanted: str, option: str) -> list[int]:
        """Both ends are included. Around a dash they are positions, even where headers are numbers."""
        if numbered := re.fullmatch(r"(\d{1,8})\s*-\s*(\d{1,8})", wanted):
            first, last = sorted(map(int, numbered.groups()))
            if first < 1 or last > len(self.names):
                raise UsageError(f"{option} {wanted}: {self.name} has columns 1 to {len(self.names)}")
            return list(range(first - 1, last))
        for colon in re.finditer(":", wanted):
            start, stop = self.position(wanted[: colon.start()]), self.position(wanted[colon.end() :])
            if start is not None and stop is not None:
                return list(range(min(start, stop), max(start, stop) + 1))
        return []

    def _matching(self, pattern: str) -> list[int]:
        """As in a shell, * is any text and ? any character. Brackets are plain text: weight [kg]."""
        from fnmatch import fnmatchcase

        pattern = pattern.casefold().replace("[", "[[]")
        return [at for at, name in enumerate(self.names) if fnmatchcase(name.casefold(), pattern)]
