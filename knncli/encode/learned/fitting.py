"""Learn a space from a dataset's rows, and from nothing else."""

import numpy as np

from knncli.core.points import Metric
from knncli.core.ragged import Array
from knncli.core.threads import single_blas_thread
from knncli.encode.dataset import Dataset
from knncli.encode.learned.additive import fit_additive
from knncli.encode.learned.descent import Axes, descend
from knncli.encode.learned.design import RAMP, Design, design_of
from knncli.encode.learned.inputs import NumberInputs, TermInputs
from knncli.encode.learned.space import LearnedSpace, Part
from knncli.encode.space import Adjustment, ScaledSpace, Space

FEWEST_ROWS = 8
NEGLIGIBLE = 0.03  # an axis whose spread is this part of the widest one's is not worth searching


def learn_space(data: Dataset, metric: str, seed: int) -> Space:
    """Standard scaling, where the rows can teach nothing."""
    random = np.random.default_rng(seed)
    with single_blas_thread():
        design = design_of(data, random) if len(data.rows) >= FEWEST_ROWS else None
        if design is None:
            return ScaledSpace.fit(data, "standard", metric)
        additive = fit_additive(design)
        axes = descend(design, additive, random)
        return _assembled(design, axes, data.weights, metric, Adjustment(additive.proportional))


def _assembled(
    design: Design, axes: Axes, emphasis: Array, metric: str, adjustment: Adjustment
) -> LearnedSpace:
    """`emphasis` is the user's weight for each feature, which multiplies all that it adds to a distance."""
    sample = design.matrix[:2000]
    least = NEGLIGIBLE * float(np.median(axes.gates))
    shared = _principal(axes.shared, sample, least)
    trend = np.zeros(len(shared)) if axes.trend is None else axes.trend
    parts, gates = [], {}
    coded: dict[int, TermInputs] = {}
    bagged: dict[int, TermInputs] = {}
    for (at, inputs), start, gate in zip(design.inputs.items(), design.starts, axes.gates, strict=False):
        columns, own = slice(start, start + inputs.width), np.empty((inputs.width, 0))
        if isinstance(inputs, NumberInputs):
            axis = np.cumsum(design.roles[columns] != RAMP) - 1
            own = axes.own[columns, None] * (axis[:, None] == np.arange(axis[-1] + 1))
        else:
            (bagged if inputs.level_map is None else coded)[at] = inputs
            gates[at] = gate * emphasis[at]
        weights = np.column_stack([own * emphasis[at], shared[columns] * emphasis[at], trend[columns]])
        parts.append(Part(at, inputs, inputs.table(weights), own.shape[1]))
    code_weights, bag_weights = (np.array([gates[at] for at in kind]) for kind in (coded, bagged))
    limit = None if axes.trend is None else 30.0 if adjustment.proportional else np.inf
    return LearnedSpace(
        Metric(metric, code_weights, bag_weights), adjustment, parts, coded, bagged, shared.shape[1], limit
    )


def _principal(weights: Array, sample: Array, least: float) -> Array:
    """The same distances from fewer axes, without those along which rows spread less than `least`."""
    points = sample @ weights
    variances, turns = np.linalg.eigh(points.T @ points / len(points))
    return weights @ turns[:, variances >= min(least**2, variances[-1])]
