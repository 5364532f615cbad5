"""Lists of unequal length, held flat: each entry carries the number of the list that owns it.

Every array here has one dimension.
"""

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Floats, Ints

GOLDEN_RATIO = 0.6180339887498949  # its multiples, modulo 1, spread more evenly than any other number's


def starts_of(lengths: Ints | Bools) -> Ints:
    """Where each list starts, with the total as a last element."""
    starts = np.zeros(len(lengths) + 1, np.intp)
    np.cumsum(lengths, out=starts[1:])
    return starts


def owned_ranges(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The owner of each entry of `ranges`, and the entry."""
    offsets = starts_of(lengths)
    # `np.repeat` would be slower for short lists, and hold the GIL.
    owner = np.bincount(offsets[1:], minlength=1)[:-1].cumsum()
    return owner, (starts - offsets[:-1]).take(owner) + np.arange(len(owner))


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each pair, joined."""
    offsets = starts_of(lengths)
    return np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def places(owner: Ints, owners: int) -> Ints:
    """Each entry's position in its own list, for entries sorted by owner."""
    return np.arange(len(owner)) - np.searchsorted(owner, np.arange(owners)).take(owner)


def group_order(owner: Ints, owners: int) -> Ints:
    """The stable order that brings each owner's entries together."""
    # NumPy radix-sorts 16-bit keys, several times faster than wider ones.
    return np.argsort(owner.astype(np.uint16) if owners <= 1 << 16 else owner, kind="stable")


def _sorted_keys(owner: Ints, owners: int, values: Floats) -> tuple[Ints, int]:
    """Owner, the leading bits of the value, and position, in one integer: NumPy sorts those with SIMD."""
    position_bits, owner_bits = len(owner).bit_length(), int(owners).bit_length()
    keys = np.maximum(values.view(np.int64), 0)  # the bits of floats that are not negative rise as they do
    keys -= keys.min(initial=np.iinfo(np.int64).max)
    keys >>= max(0, int(keys.max(initial=0)).bit_length() + position_bits + owner_bits - 63)
    keys <<= position_bits
    keys |= owner.astype(np.int64, copy=False) << (63 - owner_bits)
    keys |= np.arange(len(owner))
    keys.sort()
    return keys, position_bits


def rough_order_within(owner: Ints, owners: int, values: Floats) -> Ints:
    """The order by owner, then by the first few digits of rising float64 values. Negatives count as 0."""
    keys, position_bits = _sorted_keys(owner, owners, values)
    return keys & ((1 << position_bits) - 1)


def order_within(owner: Ints, owners: int, values: Floats) -> Ints:
    """The order by owner, then by rising float64 values, none of them negative."""
    keys, position_bits = _sorted_keys(owner, owners, values)
    order, rough = keys & ((1 << position_bits) - 1), keys >> position_bits
    # Values that agree in their leading bits may be out of order, and those runs are sorted again.
    alike = np.flatnonzero(rough[1:] == rough[:-1])
    if len(muddled := alike[values[order[alike]] > values[order[alike + 1]]]):
        runs = rough[muddled][np.diff(rough[muddled], prepend=-1) > 0]
        first = np.searchsorted(rough, runs)
        at = ranges(first, np.searchsorted(rough, runs, side="right") - first)
        order[at] = order[at][np.lexsort((values[order[at]], rough[at]))]
    return order


def sums_by_key(wanted: Ints, keys: Ints, values: AnyArray) -> Floats:
    """For each of the distinct `wanted`, the sum of the values that have it as their key."""
    if not len(wanted):
        return np.empty(0)
    order = np.argsort(wanted)
    found = order.take(wanted[order].searchsorted(keys), mode="clip")
    return np.bincount(found, np.where(wanted[found] == keys, values, 0), len(wanted)).astype(float)


def spread_sample(length: int, size: int) -> Ints:
    """Up to `size` distinct positions in rising order, the same on every run."""
    if length <= size:
        return np.arange(length)
    # One position per stretch, jittered by the golden ratio so that periodic files do not alias.
    edges = np.arange(size + 1) * length // size
    return edges[:-1] + (np.arange(size) * GOLDEN_RATIO % 1 * np.diff(edges)).astype(np.intp)
