"""A dense layer whose result for a row has the same bits in any batch.

BLAS adds in an order that depends on the shapes, so its rounding does too. Here each row of the inputs
and each column of the weights is first rounded to about 21 bits (block floating point). Every product
and partial sum is then exact in float64, and the order no longer matters.
"""

from functools import cached_property

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen

FLOAT64_BITS = 53


@frozen
class Dense:
    """`inputs @ weights + bias`. With a first axis of members, it is a layer of a whole ensemble."""

    weights: Floats  # (inputs, outputs) or (members, inputs, outputs)
    bias: Floats  # (outputs,) or (members, 1, outputs)

    @cached_property
    def _bits(self) -> int:
        """For each factor, after leaving room for the carries of the sum."""
        return (FLOAT64_BITS - self.weights.shape[-2].bit_length()) // 2

    @cached_property
    def _rounded_weights(self) -> Floats:
        return _rounded(self.weights.astype(float), self._bits, axis=-2)

    def apply(self, inputs: Floats) -> Floats:
        """inputs: (rows, inputs) or (members, rows, inputs). Returns ([members,] rows, outputs)."""
        outputs = _rounded(inputs.astype(float, copy=False), self._bits, axis=-1) @ self._rounded_weights
        outputs += self.bias
        return outputs


def _rounded(values: Floats, bits: int, axis: int) -> Floats:
    """To whole multiples of a power of two that is `bits` bits below the largest size along `axis`."""
    highest = values.max(axis, keepdims=True, initial=0)
    lowest = values.min(axis, keepdims=True, initial=0)
    exponent = np.frexp(np.maximum(highest, -lowest))[1]
    # Adding a number this large pushes the unwanted bits off the end of the mantissa.
    shift = np.ldexp(1.5, exponent + (FLOAT64_BITS - 1 - bits))
    rounded = values + shift
    rounded -= shift
    return rounded
