"""Short text as UTF-8 in slots of one size, a multiple of 8 bytes. That spares a Python string per cell."""

from functools import cached_property

import numpy as np
import pandas as pd

from knncli.core.ragged import Array, spread_sample
from knncli.read.texts import Texts, is_marker, may_be_marked

_SAMPLE = 2000


class SlotTexts(Texts):
    """Mostly distinct values. Identifiers and timestamps never need levels, so those are made on demand."""

    slots: Array

    def __init__(self, slots: Array) -> None:
        object.__setattr__(self, "slots", slots)

    @cached_property
    def _factorized(self) -> Texts:
        return factorized(self.slots)

    @property
    def codes(self) -> Array:
        return self._factorized.codes

    @property
    def levels(self) -> Array:
        return self._factorized.levels

    def __len__(self) -> int:
        return len(self.slots)

    def cells_at(self, rows: Array) -> Array:
        return _decoded(self.slots[rows])

    def examples(self, count: int) -> Array:
        return self.cells_at(spread_sample(len(self), count))

    def markers_in(self, markers: frozenset[str]) -> set[str]:
        text = bytes_of(self.slots)
        last = text[np.arange(len(self)), np.strings.str_len(self.slots) - 1]
        candidates = factorized(self.slots[may_be_marked(text[:, 0], last, markers)]).levels
        return {cell.strip().casefold() for cell in candidates if is_marker(cell, markers)}


def texts_in(slots: Array) -> Texts | None:
    """None if a cell fills its slot, and so may have been cut."""
    slots = np.ascontiguousarray(slots)
    if bytes_of(slots)[:, -1].any():
        return None
    sample = slots[spread_sample(len(slots), _SAMPLE)]
    return SlotTexts(slots) if len(pd.unique(_hashes(sample))) > 0.95 * len(sample) else factorized(slots)


def joined_texts(parts: list[Texts]) -> Texts:
    slots = [part.slots for part in parts if isinstance(part, SlotTexts)]
    return SlotTexts(np.concatenate(slots)) if len(slots) == len(parts) else Texts.joined(parts)


def bytes_of(slots: Array) -> Array:
    return slots.view(np.uint8).reshape(len(slots), slots.itemsize)


def factorized(slots: Array) -> Texts:
    codes, distinct = pd.factorize(_hashes(slots))
    example = np.empty(len(distinct), np.intp)
    example[codes] = np.arange(len(slots))
    words = _words(slots)
    if len(distinct) < len(slots) and not np.array_equal(words[example].take(codes, axis=0), words):
        return Texts.of(_decoded(slots))  # two values hash alike
    return Texts(codes.astype(np.int32), _decoded(slots[example]))


def _words(slots: Array) -> Array:
    return slots.view("<u8").reshape(len(slots), slots.itemsize // 8)


def _hashes(slots: Array) -> Array:
    hashes, *rest = _words(slots).T
    for word in rest:
        hashes = (hashes ^ (hashes >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + word
    return hashes


def _decoded(slots: Array) -> Array:
    cells = b"\0".join(slots.tolist()).decode().split("\0") if len(slots) else []
    return np.array(cells, object)
