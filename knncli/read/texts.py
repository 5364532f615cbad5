"""A column of text, held as its distinct cells, and what makes two spellings the same."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import count

import numpy as np

from knncli.core.arrays import Bools, Ints, Strings
from knncli.core.factorize import factorize
from knncli.core.frozen import frozen
from knncli.core.ragged import group_order, spread_sample

_SPREADSHEET_ERRORS = ["#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
INFINITIES = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞"))
MISSING_MARKERS = frozenset(["", "?", "n/a", "nan", "null", "\\n", "<na>", "nat", *_SPREADSHEET_ERRORS])
# These can also be real text (NA is Namibia), so they are sure to be missing only among numbers.
NUMBER_MISSING_MARKERS = MISSING_MARKERS.union(
    ["na", "n.a.", "none", "missing", "-", "--", "–", "—", ".", ".."], INFINITIES
)

FEW_CELLS = 100  # up to here plain Python is quicker than calls into NumPy
MANY_LEVELS = 1000
_OTHER_WIDTHS = re.compile("[\xa0\u202f\u3000\uff00-\uffef]+")  # with no-break spaces
_WHOLE_WITH_POINT = re.compile(r"-?[0-9]+[.,]0{1,2}")
_OTHER_DIGITS = re.compile(r"(?![0-9])\d")
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_OTHER_MARKS = _FULL_WIDTH | str.maketrans("٫٬٪￥￡", ".,%¥£")
_NAME_BREAKS = re.compile(r"[\s_]+|(?<=[^\W\d])[-.](?=[^\W\d])")


@frozen
class Texts:
    """Row i holds `levels[codes[i]]`, as in an R factor. Levels are the distinct cells, exactly as typed."""

    codes: Ints  # (rows,) int32
    levels: Strings

    @staticmethod
    def of(cells: Sequence[str] | Strings) -> "Texts":
        return Texts(*factorize(np.asarray(cells, object)))

    @staticmethod
    def joined(parts: Sequence["Texts"]) -> "Texts":
        """The parts one after another. A code of -1 stays -1."""
        if len(parts) == 1:
            return parts[0]
        merged, start, codes = Texts.of(np.concatenate([part.levels for part in parts])), 0, []
        for part in parts:
            codes.append(np.append(merged.codes[start : start + len(part.levels)], np.int32(-1))[part.codes])
            start += len(part.levels)
        return Texts(np.concatenate(codes), merged.levels)

    def __len__(self) -> int:
        return len(self.codes)

    def cells(self) -> Strings:
        return self.levels[self.codes]

    def cells_at(self, rows: Ints) -> Strings:
        return self.levels[self.codes[rows]]

    def examples(self, count: int) -> Strings:
        """Some cells from all over the column."""
        return self.levels[spread_sample(len(self.levels), count)]

    def distinct_count(self) -> int:
        return len(self.levels)

    def fixed_width_bytes(self) -> Ints | None:
        """The cells as (rows, width) uint8, if a subclass holds them that way."""
        return None

    def marked(self, markers: Collection[str]) -> Bools:
        """Whether each level is one of the markers. In a long list, most are ruled out by their two ends."""
        if len(self.levels) < MANY_LEVELS:
            return np.array([is_marker(cell, markers) for cell in self.levels], bool)
        found = may_be_marked(*self._ends, markers)
        found[found] = [is_marker(cell, markers) for cell in self.levels[found]]
        return found

    def markers_in(self, markers: frozenset[str]) -> set[str]:
        return {cell.strip().casefold() for cell in self.levels[self.marked(markers)]}

    @cached_property
    def _ends(self) -> tuple[Ints, Ints]:
        """The first and the last byte of each level."""
        text = np.frombuffer("\0".join(["", *self.levels.tolist(), ""]).encode(errors="replace"), np.uint8)
        breaks = np.flatnonzero(text == 0)
        return text[breaks[:-1] + 1], text[breaks[1:] - 1]

    def counts(self) -> Ints:
        """How many rows hold each level."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def take(self, rows: Ints | Bools | slice) -> "Texts":
        """Those rows, with only the levels that they use."""
        codes, used = factorize(self.codes[rows])
        is_text = used >= 0
        renumbered = np.where(is_text, np.cumsum(is_text) - 1, -1).astype(np.int32)
        return Texts(renumbered[codes], self.levels[used[is_text]])


def as_typed(text: str) -> str:
    """The text less its surrounding spaces and Unicode form: composed accents, and characters of one width.

    Full NFKC would go too far, since it makes 10² into 102.
    """
    if not text.isascii():
        text = _OTHER_WIDTHS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
        text = unicodedata.normalize("NFC", text)
    return text.strip()


def identity(text: str) -> str:
    """Two cells are the same id if this is equal. Case counts; the .0 that pandas adds to 17850 does not."""
    key = as_typed(text)
    return key.rstrip("0")[:-1] if key[-1:] == "0" and _WHOLE_WITH_POINT.fullmatch(key) else key


class Matcher:
    """Finds a cell among known spellings: as typed, or else the only match in another case."""

    def __init__(self, spellings: Iterable[str], codes: Iterable[int] | None = None) -> None:
        """`codes` has the answer for each spelling, by default its position. The first of equals wins."""
        self._exact: dict[str, int] = {}
        for spelling, code in zip(spellings, count() if codes is None else codes, strict=False):
            self._exact.setdefault(as_typed(spelling), code)

    def find(self, cell: str) -> int | None:
        if (code := self._exact.get(as_typed(cell))) is not None:
            return code
        key = identity(cell)
        candidates = self._in_any_case.get(key.casefold(), [])
        codes = {code for spelling, code in candidates if spelling == key} or {code for _, code in candidates}
        return codes.pop() if len(codes) == 1 else None

    @cached_property
    def _in_any_case(self) -> dict[str, list[tuple[str, int]]]:
        groups = defaultdict(list)
        for spelling, code in self._exact.items():
            key = identity(spelling)
            groups[key.casefold()].append((key, code))
        return groups


def match_key(text: str) -> str:
    """`identity` in any case, for tags and conditions. A single letter keeps its case."""
    key = identity(text)
    return key.casefold() if len(key) > 1 else key


def name_key(name: str) -> str:
    """The same for Order Date, order_date, OrderDate and R's Order.Date."""
    return _NAME_BREAKS.sub("", unicodedata.normalize("NFKC", name).casefold()) or name.strip()


def name_words(name: str) -> list[str]:
    """The words of a header in any style: PassengerId, passenger_id and PASSENGER ID are alike."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+", name)]


def is_marker(cell: str, markers: Collection[str]) -> bool:
    return cell.strip().casefold() in markers


def may_be_marked(first: Ints, last: Ints, markers: Collection[str]) -> Bools:
    """first, last: (cells,) uint8, the bytes at each cell's ends. The cells that `is_marker` needs to see."""
    possible = np.ones((256, 256), bool)
    possible[33:128, 33:128] = False  # blanks and other alphabets always get a closer look
    for marker in filter(str.isascii, filter(None, markers)):
        ends = ([ord(end), ord(end.upper())] for end in (marker[0], marker[-1]))
        possible[np.ix_(*ends)] = True
    return possible[first, last]


def with_ascii_digits(text: str) -> str:
    """Full-width, Arabic and other digits, and the marks that go with them, as their ASCII twins."""
    if text.isascii():
        return text
    return _OTHER_DIGITS.sub(lambda digit: str(int(digit[0])), text.translate(_OTHER_MARKS))


def with_ascii_digits_all(cells: Strings) -> Strings:
    whole = "\0".join(cells.tolist())
    return cells if whole.isascii() else np.array(with_ascii_digits(whole).split("\0"), object)


def by_shape(cells: Strings, *, leading_zeros: bool) -> list[tuple[str, Ints]]:
    """Each shape (a cell with its digits turned into 9s), and the positions of the cells that have it.

    With `leading_zeros` a zero that opens a run of digits stays, since 0,125 cannot be a thousand.
    """
    if len(cells) <= FEW_CELLS:
        digit = "[1-9]|(?<=[0-9])0" if leading_zeros else "[0-8]"
        groups = defaultdict(list)
        for at, cell in enumerate(cells.tolist()):
            groups[re.sub(digit, "9", cell)].append(at)
        return [(shape, np.array(places)) for shape, places in groups.items()]
    text = np.frombuffer("\0".join(cells.tolist()).encode(errors="replace"), np.uint8)
    replaced = text - np.uint8(ord("0")) < 10
    if leading_zeros:
        replaced &= (text != ord("0")) | np.append(False, replaced[:-1])
    shapes = Texts.of(np.where(replaced, np.uint8(ord("9")), text).tobytes().decode().split("\0"))
    order = group_order(shapes.codes, len(shapes.levels))
    return list(zip(shapes.levels, np.split(order, np.cumsum(shapes.counts())[:-1]), strict=True))


def characters(cells: Strings) -> Ints:
    """Cells of one length as code points: (cells, length)."""
    whole = "".join(cells.tolist())
    if whole.isascii():
        return np.frombuffer(whole.encode(), np.uint8).reshape(len(cells), -1)
    return np.frombuffer(whole.encode("utf-32-le", "replace"), "<u4").reshape(len(cells), -1)


def whole_numbers(digits: Ints) -> Ints:
    """digits: (cells, up to 18) code points of ASCII digits. The number that each row spells, as int64."""
    values = (digits[:, 0] & 15).astype(np.int64)
    for place in digits.T[1:]:
        values *= 10
        values += place & 15
    return values
