"""Sort the lines of a chunk of delimited text into rows, blanks and suspects, in a few array passes."""

import numpy as np
from numpy.typing import NDArray

from knncli.core.arrays import Bools, Ints
from knncli.core.frozen import frozen
from knncli.core.ragged import starts_of

Bytes = NDArray[np.uint8]  # text, (size,)
NEWLINE, RETURN, QUOTE, SPACE, TAB = b'\n\r" \t'
_BOM_START = 0xEF
_OTHER_BLANKS = (0xC285, 0xC2A0, 0xE19A, 0xE280, 0xE281, 0xE380)  # how Unicode's other spaces start in UTF-8
_BYTES_LOOKED_AT = 64  # of a line that may be blank or a header; if it still may, it is a suspect


@frozen
class Survey:
    """A line that is neither blank nor suspect is one row, once its spare separators are gone."""

    starts: Ints  # (lines + 1,), with the size of the text last
    stops: Ints  # (lines,), where each line's end, LF or CRLF, begins
    spare: Ints  # (lines,), the separators too many at the end of each row
    blank: Bools  # (lines,)
    suspect: Bools  # (lines,), those that must be split one by one
    padded: bool  # whether any cell may start with a space


def survey(data: bytes, delimiter: str, width: int, header: list[str] | None, *, keep_empty: bool) -> Survey:
    """`data` ends in LF, and has no CR but before an LF. `keep_empty` makes a row of empty cells a row."""
    text, separator = np.frombuffer(data, np.uint8), ord(delimiter)
    newlines = np.flatnonzero(text == NEWLINE)
    starts = np.append(0, newlines + 1)
    stops = newlines - (text[newlines - 1] == RETURN) if b"\r" in data else newlines
    is_separator = text == separator
    separators = _RankIndex(is_separator)
    before_stop = separators.before(stops)
    spare = np.diff(before_stop, prepend=0) - (width - 1)
    quoted = suspect = np.zeros(len(stops), bool)
    if b'"' in data:
        quoted, suspect, enclosed = _quoting(text, starts, separator, separators)
        spare -= enclosed
    suspect = suspect | (spare < 0)
    long = np.flatnonzero(spare > 0)
    only_trailing = before_stop[long] - separators.before(stops[long] - spare[long]) == spare[long]
    suspect[long[~only_trailing]] = True
    first_bytes = text[starts[:-1]]
    empty, undecided = _empty_lines(text, starts, first_bytes, separator)
    blank = empty & ~quoted
    if keep_empty and width > 1:
        blank &= spare < 0
    suspect |= empty | undecided | _like_header(text, starts, first_bytes, delimiter, header)
    suspect &= ~blank
    spare[suspect | blank] = 0
    padded = b" " in data and bool(
        (first_bytes == SPACE).any() or (is_separator[:-1] & (text[1:] == SPACE)).any()
    )
    return Survey(starts, stops, spare, blank, suspect, padded)


def _byte_set(*members: int) -> Bools:
    """(256,)"""
    table = np.zeros(256, bool)
    table[list(members)] = True
    return table


def _quoting(
    text: Bytes, starts: Ints, separator: int, separators: "_RankIndex"
) -> tuple[Bools, Bools, Ints]:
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


def _empty_lines(text: Bytes, starts: Ints, first_bytes: Bytes, separator: int) -> tuple[Bools, Bools]:
    """For each line: whether it is nothing but separators, blanks and quotes; or else may be."""
    is_filler = _byte_set(separator, SPACE, TAB, RETURN, QUOTE)
    is_control = _byte_set(*b"\v\f\x1c\x1d\x1e\x1f") & ~is_filler
    empty, undecided = np.zeros((2, len(first_bytes)), bool)
    lines = np.flatnonzero((first_bytes <= QUOTE) | (first_bytes == separator) | (first_bytes > 127))
    for offset in range(_BYTES_LOOKED_AT):
        if not len(lines):
            break
        found = text[starts[lines] + offset]
        empty[lines[found == NEWLINE]] = True
        pairs = found.astype(np.uint16) << 8 | text.take(starts[lines] + offset + 1, mode="clip")
        undecided[lines[is_control[found] | np.isin(pairs, _OTHER_BLANKS, kind="sort")]] = True
        lines = lines[is_filler[found]]
    undecided[lines] = True
    return empty, undecided


def _like_header(
    text: Bytes, starts: Ints, first_bytes: Bytes, delimiter: str, header: list[str] | None
) -> Bools:
    """For each line, whether it may be the header again, where two files were joined."""
    alike = first_bytes == _BOM_START
    if not header or len(header) == 1:
        return alike
    # Up to its first name, since what follows may be padded or quoted in another way.
    start = header[: next((at + 1 for at, name in enumerate(header) if name), len(header))]
    for quote in ("", '"'):
        spelled = delimiter.join(quote + name + quote for name in start).encode()
        lines = np.flatnonzero(first_bytes == spelled[0])
        for offset, byte in enumerate(spelled[:_BYTES_LOOKED_AT]):
            if not len(lines):
                break
            lines = lines[text.take(starts[lines] + offset, mode="clip") == byte]
        alike[lines] = True
    return alike


class _RankIndex:
    """How many flags are set before given positions: a bit vector with a running count per 64-bit word."""

    def __init__(self, flags: Bools) -> None:
        packed = np.packbits(flags, bitorder="little")
        self._words = np.append(packed, np.zeros(8 - len(packed) % 8, np.uint8)).view("<u8")
        self._totals = starts_of(np.bitwise_count(self._words))

    def before(self, positions: Ints) -> Ints:
        word = positions >> 6
        lower_bits = (np.uint64(1) << (positions & 63).astype(np.uint64)) - np.uint64(1)
        return self._totals[word] + np.bitwise_count(self._words[word] & lower_bits)
