import numpy as np
import pandas as pd
import pytest

from knncli.core.factorize import distinct_count, factorize

POOLS = {
    "narrow integers": np.arange(-100, 100, dtype=np.int8),
    "wide integers": np.array([-(2**63), 2**63 - 1, 0, 7, -7]),
    "high hashes": np.arange(2**64 - 50, 2**64 - 1, dtype=np.uint64),
    "scattered hashes": np.random.default_rng(0).integers(0, 2**64, 900, np.uint64),
    "floats": np.array([0.1, -2.5, np.inf, np.nan, 1e300]),
    "text": np.array(["", "a", "A", "é", "a "], object),
}


@pytest.mark.parametrize("size", [0, 1, 60, 3000])
@pytest.mark.parametrize("pool", POOLS.values(), ids=POOLS)
def test_codes_and_their_order_are_those_of_pandas(pool, size):
    values = np.random.default_rng(size).choice(pool, size)
    codes, distinct = factorize(values)
    expected_codes, expected = pd.factorize(values, use_na_sentinel=False)
    np.testing.assert_array_equal(codes, expected_codes)
    np.testing.assert_array_equal(distinct, expected)
    assert distinct.dtype == pool.dtype
    if pool.dtype.kind in "iu":
        assert distinct_count(values) == len(expected)
