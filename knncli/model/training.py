"""The training rows with the options to fit them by: all that fitting needs, on any of their columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.base import Names
from knncli.core.options.predicting import FitOptions
from knncli.core.wording import listed, quoted
from knncli.encode.dataset import Dataset
from knncli.encode.kinds import IDENTIFIER
from knncli.encode.presence import is_present
from knncli.encode.schema import Schema
from knncli.metrics.metric import definition
from knncli.read.table import Table


def id_position(schema: Schema) -> int | None:
    """The first column that names the rows."""
    return min((position for position, kind in schema.left_out.items() if kind == IDENTIFIER), default=None)


@frozen
class TrainingSet:
    table: Table  # the cells as typed, for showing neighbours
    kept: Sequence[int]  # the positions of the columns that `table` can show
    data: Dataset
    times: Floats | None  # (table rows,), from --time-column
    options: FitOptions
    typed_classes: Sequence[object] | None = None  # each class as the number or truth value that a frame held
    summary: Sequence[str] = ()  # notes on the compared columns

    @property
    def is_self_tuned(self) -> bool:
        return self.options.k is None and not self.options.agghoo

    def find_kept(self, names: Names) -> list[int]:
        """The positions of the columns that --keep names."""
        positions = self.table.find_all(names, "--keep")
        if dropped := [at for at in positions if at not in self.kept]:
            name = quoted(self.table.names[dropped[0]])
            raise UsageError(f"--keep: the model was saved without {name}. Fit it again with --keep {name}")
        return positions

    def has_values(self) -> Bools:
        """Whether each row of the table has anything to be compared on: (table rows,)."""
        present = [is_present(*pair) for pair in zip(self.data.features, self.data.values, strict=True)]
        needs_all = definition(self.options.metric).is_geographic  # a place needs both its coordinates
        return np.all(present, axis=0) if needs_all else np.any(present, axis=0)

    def narrowed(self, places: Sequence[int]) -> "TrainingSet":
        """Only those features, and only the rows that have one of them."""
        data = self.data.with_features(places)
        present = replace(self, data=data).has_values()
        rows = data.rows[present[data.rows]]
        names = listed(feature.name for feature in data.features)
        if not len(rows):
            raise DataError(
                f"no row of {self.table.name} has both a {data.target.name} and a value in {names}"
            )
        options = replace(self.options, k=self.options.k and min(self.options.k, len(rows)))
        summary = f"comparing only what -q names: {names}"
        if len(rows) < len(data.rows):
            summary += f", in the {len(rows):,} rows that have any"
        return replace(self, data=data.with_rows(rows), options=options, summary=[summary])
