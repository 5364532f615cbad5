"""The sample that is learned from: a matrix of inputs of bounded size, and its answers."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from knncli.core.ragged import Array, starts_of
from knncli.encode.dataset import Dataset
from knncli.encode.features import take
from knncli.encode.learned.inputs import Inputs, NumberInputs, TermInputs

MOST_ROWS = 30_000
MOST_CELLS = 5_000_000
MOST_FEATURES = 400
MOST_CLASSES = 100
RAMP_BUDGET, MOST_RAMPS = 300, 24
TERM_BUDGET = 400
MOST_EXACT_LEVELS, SKETCH_WIDTH = 48, 24
LINE, RAMP, TERM = range(3)  # the roles of inputs; a gap indicator counts as a term


@dataclass(frozen=True)
class Design:
    inputs: dict[int, Inputs]  # by the feature's place in the dataset, in content order
    matrix: Array  # centred
    starts: Array  # of each feature's columns in the matrix
    roles: Array
    sketches: dict[int, Array]  # for features with too many terms to compare them all; keyed like `inputs`
    answers: Array  # numbers, or classes counted from 0
    classes: int

    @property
    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.inputs)), np.diff(self.starts))


def design_of(data: Dataset, random: np.random.Generator) -> Design | None:
    """None where there is nothing to learn: the answers, or all the features, never vary."""
    rows = _sample(data)
    answers, classes = data.answers[rows], 0
    if answers.min() == answers.max():
        return None
    if data.class_count:
        labels, answers = np.unique(answers, return_inverse=True)
        classes = len(labels)
    places = [at for at in data.column_order or range(len(data.features)) if data.weights[at] > 0]
    if len(places) > MOST_FEATURES:
        places = _most_telling(data, places, rows[:2000], answers[:2000])
    inputs = _fit_inputs(data, places, rows)
    if not inputs:
        return None
    starts = starts_of(np.array([part.width for part in inputs.values()]))
    matrix, roles = np.empty((len(rows), starts[-1]), np.float32), np.full(starts[-1], TERM)
    sketches = {}
    for (at, part), start in zip(inputs.items(), starts, strict=False):
        values = take(data.values[at], rows)
        matrix[:, start : start + part.width] = part.matrix(cast(Array, values))
        if isinstance(part, NumberInputs):
            roles[start : start + 1 + part.ramps] = [LINE] + [RAMP] * part.ramps
        elif part.width > MOST_EXACT_LEVELS or part.width < len(np.unique(part.vectors(values).columns)):
            sketches[at] = part.sketch(values, SKETCH_WIDTH, random)
    matrix -= matrix.mean(axis=0, dtype=float).astype(np.float32)
    return Design(inputs, matrix, starts, roles, sketches, answers, classes)


def _sample(data: Dataset) -> Array:
    rows = data.rows
    if data.class_count > MOST_CLASSES:
        # A row teaches nothing unless others of its class are there too, so take whole classes.
        labels = data.answers[rows]
        present, first = np.unique(labels, return_index=True)
        rows = rows[np.isin(labels, present[np.argsort(first)[:MOST_CLASSES]])]
    expected_width = min(10 * len(data.features), 700)
    return rows[: min(MOST_ROWS, MOST_CELLS // expected_width)]


def _fit_inputs(data: Dataset, places: list[int], rows: Array) -> dict[int, Inputs]:
    numbers = sum(data.features[at].is_numeric for at in places)
    ramps = int(max(1, min(MOST_RAMPS, RAMP_BUDGET / max(numbers, 1), 0.4 * len(rows) ** 0.5)))
    terms = max(2, TERM_BUDGET // max(len(places) - numbers, 1), 30 * (len(places) - numbers <= 64))
    inputs: dict[int, Inputs | None] = {}
    for at in places:
        feature, values = data.features[at], take(data.values[at], rows)
        if feature.is_numeric:
            inputs[at] = NumberInputs.fit(cast(Array, values), ramps)
        else:
            inputs[at] = TermInputs.fit(feature, values, terms)
    return {at: part for at, part in inputs.items() if part is not None}


def _most_telling(data: Dataset, places: list[int], rows: Array, answers: Array) -> list[int]:
    """The features whose mean differs most between classes, or between bands of the answer."""
    bands = answers if data.class_count else np.searchsorted(np.quantile(answers, [0.25, 0.5, 0.75]), answers)
    member = (bands == np.unique(bands)[:, None]).astype(float)
    member /= np.sqrt(member.sum(axis=1, keepdims=True))

    def explained(at: int) -> float:
        feature, values = data.features[at], take(data.values[at], rows)
        part = (
            NumberInputs.fit(cast(Array, values), 1)
            if feature.is_numeric
            else TermInputs.fit(feature, values, 8)
        )
        if part is None:
            return 0
        matrix = part.matrix(cast(Array, values))
        matrix = matrix - matrix.mean(axis=0)
        return float(np.sum((member @ matrix) ** 2) / (np.sum(matrix**2) + 1e-9))

    best = np.argsort([-explained(at) for at in places], kind="stable")[:MOST_FEATURES]
    return [places[at] for at in np.sort(best)]
