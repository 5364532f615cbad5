"""What a training column shows about its numbers or dates, kept so that each query cell can be read alone."""

import numpy as np

from knncli.core.arrays import Bools, Floats
from knncli.core.frozen import frozen

# Two readings of a doubtful cell are 100 or 1,000 times apart, so this much beyond the range still tells.
PLAUSIBLE_FACTOR = 10


@frozen
class Style:
    na: tuple[str, ...] = ()  # the --na markers of the training file
    unparsed: tuple[str, ...] = ()  # words that training had to leave as missing, such as "unknown"

    # Numbers
    delimiter: str = ","  # of the training file
    mark: str | None = None  # the decimal mark
    grouped: bool = False  # whether the other mark groups thousands
    currency: str = ""
    unit: str = ""  # that (nearly) every cell has: "min", "%", "k". Values are counted in it
    unit_power: int = 0  # the power of ten that the unit stands for: -2 for "%", 3 for "k"
    header_units: tuple[str, ...] = ()  # weight_kg holds kg
    abbreviated: bool = False  # 450k stands beside 1.2M, and both are read in full
    fractions: bool = False  # plain numbers from -1 to 1, among which 5% is 0.05 and true is 1
    whole: bool = False
    low: float = 0.0
    high: float = 0.0

    # Dates
    date_format: str | None = None  # the --date-format of the training file
    day_first: bool | None = None  # None where no cell showed the order
    last_year: int = 2068  # a two-digit year falls in the hundred years that end here
    times_only: bool = False

    def could_hold(self, values: Floats, factor: float = PLAUSIBLE_FACTOR) -> Bools:
        """Whether each value is like the column's: whole if those are, and within `factor` of their sizes."""
        smallest, largest = max(self.low, -self.high, 0), max(self.high, -self.low)
        sizes = np.abs(values)
        alike = (sizes >= smallest / factor) & (sizes <= largest * factor)
        return alike & (sizes == np.floor(sizes)) if self.whole else alike
