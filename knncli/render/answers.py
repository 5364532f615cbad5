"""Predicted numbers for the eye: with the digits that mean something, in their column's style."""

import numpy as np

from knncli.core.arrays import Floats
from knncli.core.ragged import spread_sample
from knncli.encode import kinds
from knncli.encode.writing import write_cells
from knncli.model.model import FittedModel
from knncli.read.table import typed_table
from knncli.render.expectations import decimals_for
from knncli.render.grid import readable
from knncli.render.literal import one_line

TEXTBOOK_DIGITS = 7  # enough to check against a worked example
RESOLUTION = 1 / 10  # of the expected error
STYLE_CELLS = 200


def shown_numbers(model: FittedModel, values: Floats) -> list[str]:
    """values: (count,), in the target's units; '' for NaN."""
    evaluation = model.diagnostics.evaluation if model.is_self_tuned else None
    if evaluation is None or not evaluation.scores.get("mae"):
        return readable(values, TEXTBOOK_DIGITS)
    decimals = decimals_for(0, RESOLUTION * evaluation.scores["mae"])
    values, training, target = np.round(values, decimals), model.training, model.target
    if decimals > 0 and not (target.style.unit or target.style.mark == ","):
        # The column's own decimals may be too few: a rating of 5.6 stars is not one of 6.
        return ["" if np.isnan(value) else f"{value:.{min(decimals, TEXTBOOK_DIGITS)}f}" for value in values]
    rows = training.data.rows[spread_sample(len(training.data.rows), STYLE_CELLS)]
    examples = training.table.cells(rows)[:, [target.position]].tolist()
    table = typed_table([target.name], examples, training.table.name, training.table.options)
    return list(map(one_line, write_cells(table, 0, kinds.NUMBER, target.style, values)))
