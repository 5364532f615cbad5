"""Number the distinct values of an array, as `pandas.factorize` does, without the wait for pandas to load."""

from collections import defaultdict
from itertools import count

import numpy as np

from knncli.core.arrays import AnyArray, Ints

FEW_VALUES = 100  # up to here a dict is quicker than NumPy's calls


def factorize(values: AnyArray) -> tuple[Ints, AnyArray]:
    """Each value's code, int32 (values,), and the distinct values in order of first appearance.

    Floats are told apart by their bits, so that NaN is a value like any other.
    """
    if values.dtype.kind == "f":
        codes, distinct = factorize(values.view(f"i{values.itemsize}"))
        return codes, distinct.view(values.dtype)
    if values.dtype == object or len(values) <= FEW_VALUES:
        return _by_dict(values)
    low = values.min()
    if int(values.max()) - int(low) < len(values):
        groups = values.astype(np.intp) - low.astype(np.intp)
    else:
        groups = np.unique(values, return_inverse=True)[1]
    first_rows = np.full(groups.max() + 1, len(values))
    np.minimum.at(first_rows, groups, np.arange(len(values)))
    used_rows = np.sort(first_rows[first_rows < len(values)])
    code_of_group = np.empty(len(first_rows), np.int32)
    code_of_group[groups[used_rows]] = np.arange(len(used_rows))
    return code_of_group.take(groups), values[used_rows]


def _by_dict(values: AnyArray) -> tuple[Ints, AnyArray]:
    code_of: defaultdict[object, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_of.__getitem__, values.tolist()), np.int32, len(values))
    return codes, np.fromiter(code_of, values.dtype, len(code_of))


def distinct_count(values: AnyArray) -> int:
    """values: numbers, (values,)."""
    ordered = np.sort(values)
    return len(ordered) - int(np.count_nonzero(ordered[1:] == ordered[:-1]))
