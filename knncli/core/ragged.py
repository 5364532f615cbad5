"""Lists of unequal length, held flat: each entry carries the number of the list that owns it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def starts_of(lengths: Array) -> Array:
    """Where each list starts, with the total as a last element."""
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(starts: Array, lengths: Array) -> Array:
    """`range(start, start + length)` for each pair, joined."""
    offsets = starts_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def places(owner: Array, owners: int) -> Array:
    """Each entry's position in its own list, for entries sorted by owner."""
    return np.arange(len(owner)) - np.searchsorted(owner, np.arange(owners))[owner]


def group_order(owner: Array, owners: int) -> Array:
    """The stable order that brings each owner's entries together."""
    # NumPy radix-sorts 16-bit keys, several times faster than wider ones.
    return np.argsort(owner.astype(np.uint16) if owners <= 1 << 16 else owner, kind="stable")


def order_within(owner: Array, owners: int, values: Array) -> Array:
    """The order by owner, then by rising value."""
    by_value = np.argsort(values)
    return by_value[group_order(owner[by_value], owners)]


def spread_sample(length: int, size: int) -> Array:
    """Up to `size` distinct positions in rising order, the same on every run."""
    if length <= size:
        return np.arange(length)
    # One position per stretch, jittered by the golden ratio so that periodic files do not alias.
    edges = np.arange(size + 1) * length // size
    return edges[:-1] + (np.arange(size) * 0.6180339887498949 % 1 * np.diff(edges)).astype(np.intp)
