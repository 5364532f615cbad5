"""Strings as two plain arrays, and a column of them that is decoded only where it is read."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from knncli.core.arrays import Ints, Strings
from knncli.core.frozen import frozen
from knncli.core.ragged import starts_of
from knncli.read.texts import Texts

_ERRORS = "surrogatepass"  # a DataFrame's strings may hold anything


@frozen
class PackedStrings:
    utf8: Ints  # (bytes,) uint8
    starts: Ints  # (strings + 1,)

    @staticmethod
    def of(strings: Sequence[str] | Strings) -> "PackedStrings":
        whole = "".join(strings)
        sized = strings if whole.isascii() else [text.encode(errors=_ERRORS) for text in strings]
        starts = starts_of(np.fromiter(map(len, sized), np.intp, len(strings)))
        return PackedStrings(np.frombuffer(whole.encode(errors=_ERRORS), np.uint8), narrowest(starts))

    def take(self, places: Ints) -> Strings:
        places = places.astype(np.intp)
        spans = zip(self.starts[places].tolist(), self.starts[places + 1].tolist(), strict=True)
        data = self.utf8.data
        return np.array([str(data[start:stop], "utf-8", _ERRORS) for start, stop in spans], object)

    def unpacked(self) -> Strings:
        return self.take(np.arange(len(self.starts) - 1))


def narrowest(values: Ints) -> Ints:
    """In the smallest type that holds them. None is negative."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))))


class StoredTexts(Texts):
    """Listing a few neighbours must not decode every string of a large table."""

    _codes: Ints
    _levels: PackedStrings

    def __init__(self, codes: Ints, levels: PackedStrings) -> None:
        vars(self).update(_codes=codes, _levels=levels)

    def __len__(self) -> int:
        return len(self._codes)

    def cells_at(self, rows: Ints) -> Strings:
        return self._levels.take(self._codes[rows])

    @cached_property
    def codes(self) -> Ints:
        return self._codes.astype(np.int32)

    @cached_property
    def levels(self) -> Strings:
        return self._levels.unpacked()
