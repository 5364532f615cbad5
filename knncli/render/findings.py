"""What audit found, as the table with a few columns added."""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints, Targets
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset
from knncli.model.audit.outliers import Case
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.render.result_table import Field, Part, Passthrough, ResultTable


@frozen
class Labels:
    data: Dataset
    prediction: Targets  # (table rows,): NaN or a negative class where there is none
    doubt: Floats  # (table rows,)
    worst: Sequence[Case] = ()

    def prediction_field(self, table: Table, typed: bool = False) -> Field:
        """With `typed`, classes from a DataFrame keep their type."""
        target = self.data.target
        if target.classes is None:
            return Field("prediction", self.prediction, target.digits)
        if not typed or (stored := table.stored(target.position)) is None:
            return Field("prediction", Texts(np.maximum(self.prediction, -1), target.classes))
        example = np.full(len(target.classes) + 1, -1)  # a row of each class, and -1 for none
        example[self.data.y[self.data.rows]] = self.data.rows
        return Field("prediction", stored.take(example[np.maximum(self.prediction, -1)], allow_fill=True))


@frozen
class Findings:
    """The arrays are (table rows,), with NaN or -1 at a row that has nothing to be compared on."""

    table: Table
    kept: Sequence[int]  # the positions of the columns to write
    outlier_score: Floats
    nearest_row: Ints
    nearest_distance: Floats
    labels: Labels | None
    # For a terminal: the worst rows, and the columns that name a row.
    outliers: Sequence[Case] = ()
    duplicates: Sequence[Case] = ()
    shown: Sequence[int] = ()


def result_table(findings: Findings, *, typed: bool = False) -> ResultTable:
    rows = findings.nearest_row
    parts: list[Part] = [
        Passthrough(findings.table, findings.kept),
        Field("outlier_score", findings.outlier_score),
        Field("nearest_row", rows + 1 if rows.min() >= 0 else np.where(rows < 0, np.nan, rows + 1)),
        Field("nearest_distance", findings.nearest_distance),
    ]
    if (labels := findings.labels) is not None:
        parts += [labels.prediction_field(findings.table, typed), Field("label_doubt", labels.doubt)]
    return ResultTable(parts)
