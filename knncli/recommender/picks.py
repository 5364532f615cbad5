"""What every way of recommending returns."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.read.texts import Texts


class Pick(NamedTuple):
    row: int  # in the catalogue
    value: float  # a distance, or a score from a log
    why: str


@frozen
class Lists:
    """Lists of picks, held flat. All but `lengths` are (entries,)."""

    lengths: Ints  # (lists,)
    rows: Ints
    values: Floats
    reasons: Texts

    @staticmethod
    def of(lists: Sequence[Sequence[Pick]]) -> "Lists":
        picks = [pick for entry in lists for pick in entry]
        return Lists(
            np.array(list(map(len, lists)), np.intp),
            np.array([pick.row for pick in picks], np.intp),
            np.array([pick.value for pick in picks], float),
            Texts.of([pick.why for pick in picks]),
        )

    def picks(self) -> list[list[Pick]]:
        picks = list(map(Pick, self.rows.tolist(), self.values.tolist(), self.reasons.cells().tolist()))
        stops = np.cumsum(self.lengths).tolist()
        return [
            picks[stop - length : stop] for stop, length in zip(stops, self.lengths.tolist(), strict=True)
        ]
