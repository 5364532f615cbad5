"""Sort the lines of a chunk of delimited text into rows, blanks and suspects, in a few array passes."""

from dataclasses import dataclass

import numpy as np

from knncli.core.ragged import Array, starts_of

NEWLINE, RETURN, QUOTE, SPACE, TAB = b'\n\r" \t'
_BOM_START = 0xEF
_BYTES_LOOKED_AT = 64  # of a line that may be blank or a header; if it still may, it is a suspect


@dataclass(frozen=True)
class Survey:
    """A line that is neither blank nor suspect is one row, once its spare separators are gone."""

    starts: Array  # with the size of the text as a last element
    stops: Array  # where each line's end, LF or CRLF, begins
    spare: Array  # the separators too many at the end of each row
    blank: Array
    suspect: Array
    padded: bool  # whether any cell may start with a space


def survey(data: bytes, delimiter: str, width: int, header: list[str] | None) -> Survey:
    """`data` ends in LF, and has no CR but before an LF."""
    text, separator = np.frombuffer(data, np.uint8), ord(delimiter)
    ends = np.flatnonzero(text == NEWLINE)
    starts, stops = np.append(0, ends + 1), ends - (text[ends - 1] == RETURN)
    is_separator = text == separator
    separators = _Counter(is_separator)
    before_stop = separators.before(stops)
    spare = np.diff(before_stop, prepend=0) - (width - 1)
    quoted = suspect = np.zeros(len(ends), bool)
    if b'"' in data:
        quoted, suspect, enclosed = _quoting(text, starts, separator, separators)
        spare -= enclosed
    long = np.flatnonzero(spare > 0)
    trailing = before_stop[long] - separators.before(stops[long] - spare[long]) == spare[long]
    suspect = suspect | (spare < 0)
    suspect[long[~trailing]] = True
    hollow, undecided = _hollow(text, starts[:-1], separator)
    blank = hollow & ~quoted
    suspect |= hollow | undecided | _like_header(text, starts[:-1], delimiter, header)
    suspect &= ~blank
    spare[suspect | blank] = 0
    padded = b" " in data and bool((text[starts[:-1]] == SPACE).any() or _space_follows(is_separator, text))
    return Survey(starts, stops, spare, blank, suspect, padded)


def _space_follows(flags: Array, text: Array) -> bool:
    return bool((flags[:-1] & (text[1:] == SPACE)).any())


def _byte_set(*members: int) -> Array:
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


def _quoting(text: Array, starts: Array, separator: int, separators: "_Counter") -> tuple[Array, ...]:
    """For each line: whether it has quotes, whether any is irregular, and the separators inside them."""
    quotes = np.flatnonzero(text == QUOTE)
    counts = np.diff(np.searchsorted(quotes, starts))
    irregular = counts % 2 == 1
    if irregular.any():
        quotes = quotes[~np.repeat(irregular, counts)]
    opening, closing = quotes[::2], quotes[1::2]
    first_pair = starts_of(np.where(irregular, 0, counts // 2))
    # Index -1 is the last LF, which serves as the line end before the first line.
    before, two_before = text[opening - 1], text[opening - 2]
    after_padding = (before == SPACE) & (two_before == separator)
    opens_cell = _byte_set(separator, NEWLINE, QUOTE)[before] | after_padding
    closes_cell = _byte_set(separator, NEWLINE, RETURN, QUOTE)[text[closing + 1]]
    irregular[np.searchsorted(starts, opening[~(opens_cell & closes_cell)], side="right") - 1] = True
    enclosed = starts_of(separators.before(closing) - separators.before(opening))
    return counts > 0, irregular, np.diff(enclosed[first_pair])


def _hollow(text: Array, starts: Array, separator: int) -> tuple[Array, Array]:
    """The lines of nothing but separators, blanks and quotes; and those that open with many."""
    is_filler = _byte_set(separator, SPACE, TAB, RETURN, QUOTE)
    hollow, undecided = np.zeros((2, len(starts)), bool)
    lines, found = np.arange(len(starts)), text[starts]
    for offset in range(1, _BYTES_LOOKED_AT):
        hollow[lines[found == NEWLINE]] = True
        lines = lines[is_filler[found]]
        if not len(lines):
            break
        found = text[starts[lines] + offset]
    undecided[lines] = True
    return hollow, undecided


def _like_header(text: Array, starts: Array, delimiter: str, header: list[str] | None) -> Array:
    """The lines that may be the header again, where two files were joined."""
    opening = text[starts]
    alike = opening == _BOM_START
    for quote in ("", '"') if header and len(header) > 1 else ():
        spelled = delimiter.join(quote + name + quote for name in header or ()).encode()
        lines = np.flatnonzero(opening == spelled[0])
        for offset, byte in enumerate(spelled[:_BYTES_LOOKED_AT]):
            if not len(lines):
                break
            lines = lines[text.take(starts[lines] + offset, mode="clip") == byte]
        alike[lines] = True
    return alike


class _Counter:
    """How many flags are set before given positions, through a count per 64 of them."""

    def __init__(self, flags: Array) -> None:
        packed = np.packbits(flags, bitorder="little")
        self._words = np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")
        self._totals = starts_of(np.bitwise_count(self._words))

    def before(self, positions: Array) -> Array:
        word, below = positions >> 6, (np.uint64(1) << (positions & 63).astype(np.uint64)) - np.uint64(1)
        return self._totals[word] + np.bitwise_count(self._words[word] & below)
