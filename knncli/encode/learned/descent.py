"""Learn the axes of the space by Adam steps on the soft leave-one-out loss."""

from dataclasses import dataclass

import numpy as np

from knncli.core.ragged import Array
from knncli.encode.learned.additive import FOLDS, Additive, standardised
from knncli.encode.learned.design import LINE, RAMP, Design
from knncli.encode.learned.inputs import NumberInputs
from knncli.encode.learned.loss import SoftVote

STEPS = 100
QUERIES, POOL = 192, 1536
RATE = 0.12
RANK = 8
MAP_RATE = 0.3
OWN_START, SCORE_START, MAP_START = 3.0, 2.0, 0.5
GATE_PRIOR, SHAPE_PRIOR, MAP_PRIOR, SLOPE_PRIOR, SPARSITY = 0.5, 2.0, 3.0, 30.0, 0.5
RAMP_SCALE = 0.5


@dataclass(frozen=True)
class Axes:
    """Weights on the design's inputs."""

    gates: Array  # by feature: how much it counts by itself
    own: Array  # by input: its part in the feature's own axis
    shared: Array  # by input and axis
    trend: Array | None


class _Model:
    """Points are [an axis per number or level, sketches, the low-rank map, the additive scores]."""

    def __init__(self, design: Design, additive: Additive, random: np.random.Generator) -> None:
        self.design, self.additive, self.owners = design, additive, design.owners
        features, width, roles = len(design.inputs), len(design.roles), design.roles
        numeric = np.array([isinstance(part, NumberInputs) for part in design.inputs.values()])
        sketched = np.array([at in design.sketches for at in design.inputs])
        self.placed = np.flatnonzero(~sketched[self.owners])
        self.axis = np.cumsum(roles[self.placed] != RAMP) - 1
        self.axes = int(self.axis.max(initial=-1)) + 1
        sketches = list(design.sketches.values())
        self.sketches = np.hstack([np.empty((len(design.matrix), 0)), *sketches]).astype(np.float32)
        self.sketch_owners = np.repeat(
            np.flatnonzero(sketched), [sketch.shape[1] for sketch in sketches]
        ).astype(int)
        ramps = np.maximum(np.bincount(self.owners, roles == RAMP), 1)[self.owners]
        self.base = np.where(roles == RAMP, 2.2 / ramps, np.where((roles == LINE) & (ramps > 1), 0.35, 1.0))
        self.shaped = numeric[self.owners]
        self.reach = np.where(roles == RAMP, RAMP_SCALE / np.sqrt(ramps), 1.0)[:, None] / np.sqrt(features)
        self.gate_start = np.log(OWN_START / np.sqrt(features))
        rank = min(RANK, width)
        self.values = {
            "gates": np.zeros(features),
            "shapes": np.zeros(width),
            "size": np.zeros(1),
            "map": random.normal(0, MAP_START / np.sqrt(rank), (width, rank)),
            "scores": np.zeros(additive.weights.shape[1]),
            "share": np.full(1, 0.7),
            "slopes": np.zeros(width),
        }
        if design.classes:
            self.answers = design.answers.astype(np.int8)
        else:
            answers, spread = standardised(design.answers)
            self.answers = (design.answers / spread if additive.proportional else answers).astype(np.float32)
            self.noise = 0.0

    def weights(self) -> tuple[Array, Array, Array, Array]:
        values = self.values
        gates = np.exp(self.gate_start + values["size"] + values["gates"])
        own = gates[self.owners] * self.base * np.exp(values["shapes"])
        return gates, own, values["map"] * self.reach, SCORE_START * np.exp(values["scores"])

    def gradients(self, rows: Array, queries: int, fold: int) -> dict[str, Array]:
        values, total = self.values, len(self.answers)
        gates, own, mapping, stretch = self.weights()
        inputs, scores = self.design.matrix.take(rows, axis=0), self.additive.scores[fold].take(rows, axis=0)
        weights = np.zeros((len(own), self.axes + mapping.shape[1]), np.float32)
        weights[self.placed, self.axis], weights[:, self.axes :] = own[self.placed], mapping
        factors = np.concatenate([gates[self.sketch_owners], stretch]).astype(np.float32)
        scaled = np.hstack([self.sketches.take(rows, axis=0), scores]) * factors
        vote = SoftVote(np.hstack([inputs @ weights, scaled]), queries)
        found = {}
        if self.design.classes:
            by_point = vote.for_classes(self.answers[rows])
        else:
            slopes = (values["slopes"] * self.reach[:, 0]).astype(np.float32)
            trend = float(values["share"][0]) * scores[:, 0] + inputs @ slopes
            by_point, by_trend = self._number_gradients(vote, self.answers[rows], trend, queries)
            found["share"] = np.array([by_trend @ scores[:, 0]])
            found["slopes"] = (by_trend @ inputs) * self.reach[:, 0] + SLOPE_PRIOR / total * values["slopes"]
        by_weight = inputs.T @ by_point[:, : weights.shape[1]]
        by_factor = np.einsum("ij,ij->j", by_point[:, weights.shape[1] :], scaled)
        by_own = np.zeros(len(own))
        by_own[self.placed] = by_weight[self.placed, self.axis] * own[self.placed]
        sketch_columns = len(self.sketch_owners)
        by_gate = np.bincount(self.owners, by_own) + np.bincount(
            self.sketch_owners, by_factor[:sketch_columns], len(gates)
        )
        return found | {
            "size": by_gate.sum(keepdims=True),
            "gates": by_gate + (GATE_PRIOR * values["gates"] + SPARSITY * gates) / total,
            "shapes": by_own * self.shaped + SHAPE_PRIOR / total * values["shapes"],
            "map": by_weight[:, self.axes :] * self.reach + MAP_PRIOR / total * values["map"],
            "scores": by_factor[sketch_columns:] + GATE_PRIOR / total * values["scores"],
        }

    def _number_gradients(
        self, vote: SoftVote, answers: Array, trend: Array, queries: int
    ) -> tuple[Array, Array]:
        """Of half the log of the squared error, so that the priors weigh alike whatever the noise."""
        proportional, unit = self.additive.proportional, self.additive.unit
        growth = np.exp(np.clip(trend * unit, -20, 20)) if proportional else np.ones_like(trend)
        levels = answers / growth if proportional else answers - trend
        means = vote.mean(levels)
        guesses = means * growth[:queries] if proportional else means + trend[:queries]
        misses = guesses - answers[:queries]
        square = float(np.mean(misses**2)) + 1e-6
        self.noise = 0.8 * self.noise + 0.2 * square if self.noise else square
        slopes = np.clip(misses / self.noise**0.5, -4, 4) / self.noise**0.5
        by_point, by_level = vote.for_numbers(levels, means, slopes * growth[:queries])
        by_trend = -by_level * (levels * unit if proportional else 1)
        by_trend[:queries] += slopes * (guesses * unit if proportional else 1) / queries
        return by_point, by_trend

    def axes_found(self) -> Axes:
        gates, own, mapping, stretch = self.weights()
        trend = self.values["share"] * self.additive.weights[:, 0] + self.values["slopes"] * self.reach[:, 0]
        shared = np.hstack([mapping, self.additive.weights * stretch])
        return Axes(gates, own, shared, None if self.design.classes else trend * self.additive.unit)


def descend(design: Design, additive: Additive, random: np.random.Generator) -> Axes:
    model, total = _Model(design, additive, random), len(design.matrix)
    rates = {"map": MAP_RATE, "share": 0.3, "slopes": 0.1, "size": 0.5}
    means = {name: np.zeros_like(value) for name, value in model.values.items()}
    squares = {name: np.zeros_like(value) for name, value in model.values.items()}
    for step in range(1, STEPS + 1):
        rows, queries = _batch(total, step % FOLDS, random)
        rate = RATE * min(1, 2 * (1 - step / (STEPS + 1))) * np.sqrt(1 - 0.99**step) / (1 - 0.85**step)
        for name, gradient in model.gradients(rows, queries, step % FOLDS).items():
            means[name] += 0.15 * (gradient - means[name])
            squares[name] += 0.01 * (gradient**2 - squares[name])
            model.values[name] -= rate * rates.get(name, 1) * means[name] / (np.sqrt(squares[name]) + 1e-8)
    return model.axes_found()


def _batch(total: int, fold: int, random: np.random.Generator) -> tuple[Array, int]:
    """Rows that start with the queries, all from one fold so that the scores have not seen them."""
    rows = random.choice(total, min(total, POOL), replace=False)
    in_fold = rows % FOLDS == fold
    return np.concatenate([rows[in_fold], rows[~in_fold]]), min(QUERIES, int(in_fold.sum()))
