"""Why a float32 matrix product gives a proven lower bound on squared distance.

With a and b the centred coordinates of a query and a row, the product of [-2a, 1, (1-e)|a|² - c]
and [b, (1-e)|b|², 1] is |a-b|² - e(|a|²+|b|²) - c. Rounding the inputs and summing w+2 products in
any order errs by less than (w+8)u(2|a|²+2|b|²+c), where u = 2⁻²⁴ (Higham's bound for dot products).
With e = 4(w+8)u and c raised by the factor 1+e, a positive result proves that |a-b|² exceeds c.
"""

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.frozen import frozen
from knncli.core.ragged import spread_sample

LARGEST = 2.0**40  # clipping never lengthens a distance, and keeps float32 from overflowing
HIGHEST_THRESHOLD = 1e31  # above the squared distance between any two clipped rows
UNDERFLOW = 2.0**-100
PRECISION_ROWS = 255  # from which the origin and the scale are taken


@frozen
class Precision:
    origin: Floats  # (width,)
    scale: float  # a power of two that brings typical coordinates near 1
    error: float  # e, above

    @staticmethod
    def fit(coordinates: Floats, other_size: float = 0.0, other_terms: int = 0) -> "Precision":
        """coordinates: (rows, width). A kernel may add up to `other_terms` more, of about `other_size`.

        Medians keep outliers from costing the other rows their digits.
        """
        sample = coordinates[spread_sample(len(coordinates), PRECISION_ROWS)]
        origin = np.sort(sample, axis=0)[len(sample) // 2]
        sizes = np.sort(np.abs(sample - origin).max(axis=1, initial=0))
        typical = max(sizes[len(sizes) // 2] or sizes[-1], other_size)
        scale = 2.0 ** -min(max(int(np.frexp(typical)[1]), -400), 400)
        return Precision(origin, scale, 4 * (len(origin) + other_terms + 8) * 2.0**-24)

    def operand(
        self, coordinates: Floats, centres: Floats | None = None, other_squares: Floats | float = 0.0
    ) -> Floats:
        """[b, (1-e)|b|², 1] for each row: float32 (rows, width + 2).

        centres: (rows, width), in place of the origin. other_squares: (rows,), the rest of |b|², unscaled.
        """
        centred = coordinates - (self.origin if centres is None else centres)
        with np.errstate(over="ignore"):
            centred *= self.scale
        norms = np.einsum("ij,ij->i", centred, centred)
        if not norms.max(initial=0) < LARGEST**2:
            np.clip(centred, -LARGEST, LARGEST, out=centred)
            norms = np.einsum("ij,ij->i", centred, centred)
        norms += other_squares * self.scale**2
        operand = np.empty((len(centred), centred.shape[1] + 2), np.float32)
        operand[:, :-2], operand[:, -2], operand[:, -1] = centred, norms * (1 - self.error), 1
        return operand

    def query_operand(
        self, coordinates: Floats, centres: Floats | None = None, other_squares: Floats | float = 0.0
    ) -> Floats:
        """[-2a, 1, (1-e)|a|²] for each query, from the same arguments."""
        rows = self.operand(coordinates, centres, other_squares)
        operand = rows * np.float32(-2)
        operand[:, -2], operand[:, -1] = 1, rows[:, -2]
        return operand

    def thresholds(self, radii: Floats) -> Floats:
        """(1+e)c for each radius, scaled: what to subtract from the last column of a query's operand."""
        scaled = np.minimum(radii, np.sqrt(HIGHEST_THRESHOLD) / self.scale) * self.scale
        return scaled**2 * (1 + self.error) + UNDERFLOW
