"""Short text as UTF-8 in fixed-width byte strings ("slots"), which spares a Python string per cell.

A whole run on 500,000 rows with an id column and a timestamp column takes 1.9 times as long without this.
Arrays of slots have the dtype S8, S16 and so on, and are padded with NUL.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from knncli.core.arrays import Bools, Hashes, Ints, Strings
from knncli.core.factorize import distinct_count, factorize
from knncli.core.ragged import spread_sample
from knncli.read.arrow_csv import Dictionary
from knncli.read.texts import Texts, is_marker, may_be_marked

Slots = NDArray[np.bytes_]
LONGEST_SLOT = 48  # bytes; longer text is quicker as Python strings
SAMPLE_SIZE = 2000
MOSTLY_DISTINCT = 0.95  # of the sample
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio, as in Fibonacci hashing


class SlotTexts(Texts):
    """Mostly distinct values. Identifiers and timestamps never need levels, so those are made on demand."""

    slots: Slots  # (rows,)

    def __init__(self, slots: Slots) -> None:
        object.__setattr__(self, "slots", slots)

    @cached_property
    def _factorized(self) -> Texts:
        return _factorized(self.slots)

    @property
    def codes(self) -> Ints:
        return self._factorized.codes

    @property
    def levels(self) -> Strings:
        return self._factorized.levels

    def __len__(self) -> int:
        return len(self.slots)

    def cells_at(self, rows: Ints) -> Strings:
        return _decoded(self.slots[rows])

    def take(self, rows: Ints | Bools | slice) -> Texts:
        return _factorized(np.ascontiguousarray(self.slots[rows]))

    def examples(self, count: int) -> Strings:
        return self.cells_at(spread_sample(len(self), count))

    def distinct_count(self) -> int:
        return distinct_count(_hashes(self.slots))

    def fixed_width_bytes(self) -> NDArray[np.uint8]:
        """(rows, width)"""
        return _bytes_of(self.slots)

    def markers_in(self, markers: frozenset[str]) -> set[str]:
        text = _bytes_of(self.slots)
        last_bytes = text[np.arange(len(self)), np.strings.str_len(self.slots) - 1]
        candidates = _factorized(self.slots[may_be_marked(text[:, 0], last_bytes, markers)]).levels
        return {cell.strip().casefold() for cell in candidates if is_marker(cell, markers)}


def compact_texts(column: Dictionary) -> Texts:
    """In slots, if the cells are short and mostly distinct."""
    sample, lengths = column.codes[spread_sample(len(column.codes), SAMPLE_SIZE)], np.diff(column.offsets)
    size = int(lengths.max()) // 8 * 8 + 8
    if size > LONGEST_SLOT or distinct_count(sample) <= MOSTLY_DISTINCT * len(sample):
        return Texts(column.codes, column.levels())
    # Each level with whatever follows it in the text, which is then cleared.
    windows = np.ndarray(len(column.text) + 1, f"S{size}", column.text.tobytes() + bytes(size), strides=1)
    slots = windows[column.offsets[:-1]]
    _bytes_of(slots)[:] *= np.tri(size, k=-1, dtype=np.uint8).take(lengths, axis=0)
    return SlotTexts(slots.take(column.codes))


def joined_texts(parts: list[Texts]) -> Texts:
    slots = [part.slots for part in parts if isinstance(part, SlotTexts)]
    return SlotTexts(np.concatenate(slots)) if len(slots) == len(parts) else Texts.joined(parts)


def _bytes_of(slots: Slots) -> NDArray[np.uint8]:
    """(rows, width)"""
    return slots.view(np.uint8).reshape(len(slots), slots.itemsize)


def _factorized(slots: Slots) -> Texts:
    codes, distinct = factorize(_hashes(slots))
    example_rows = np.empty(len(distinct), np.intp)
    example_rows[codes] = np.arange(len(slots))
    words = _words(slots)
    if len(distinct) < len(slots) and not np.array_equal(words[example_rows].take(codes, axis=0), words):
        return Texts.of(_decoded(slots))  # two values hash alike
    return Texts(codes, _decoded(slots[example_rows]))


def _words(slots: Slots) -> NDArray[np.uint64]:
    """(rows, width / 8)"""
    return slots.view("<u8").reshape(len(slots), slots.itemsize // 8)


def _hashes(slots: Slots) -> Hashes:
    hashes, *later_words = _words(slots).T
    for word in later_words:
        hashes = (hashes ^ (hashes >> np.uint64(29))) * _HASH_MULTIPLIER + word
    return hashes


def _decoded(slots: Slots) -> Strings:
    cells = b"\0".join(slots.tolist()).decode().split("\0") if len(slots) else []
    return np.array(cells, object)
