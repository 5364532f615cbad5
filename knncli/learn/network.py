"""An ensemble of small MLPs that predicts the target, held side by side in stacked arrays."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.embedding import IDENTITY, LOG, softmax
from knncli.learn.design import Design
from knncli.learn.sample import Sample
from knncli.learn.screening import first_gates

# All float32, with the members on the first axis. The weights are (members, inputs, outputs), the biases
# (members, 1, outputs), and "gates" (members, blocks, 1) multiplies the first and skip weights of each block.
Parameters = dict[str, Floats]

LARGEST_SCORE = 20.0  # under the log link
LOSS_FLOOR = 1e-3  # added to a probability, so that one hopeless row does not decide when to stop


@frozen
class Objective:
    """Squared error, Poisson deviance or cross-entropy: the gradient of each is prediction less target."""

    link: str
    targets: Floats  # float32 (rows, scores): z-scores, multiples of the mean, or class indicators

    @staticmethod
    def of(sample: Sample, link: str) -> "Objective":
        if sample.class_count:
            return Objective(link, np.eye(sample.class_count, dtype=np.float32)[sample.y])
        if link == LOG:
            return Objective(link, (sample.y / sample.y.mean())[:, None].astype(np.float32))
        return Objective(link, sample.centred_targets())

    def predict(self, scores: Floats) -> Floats:
        """scores and the result: (..., scores)."""
        if self.link == IDENTITY:
            return scores
        return np.exp(scores.clip(-LARGEST_SCORE, LARGEST_SCORE)) if self.link == LOG else softmax(scores)

    def total_loss(self, scores: Floats, rows: Ints) -> float:
        """scores: (rows, scores). Up to a term that does not depend on them."""
        predicted, targets = self.predict(scores), self.targets[rows]
        if self.link == IDENTITY:
            return float(np.square(predicted - targets).sum(dtype=float))
        if self.link == LOG:
            return float((predicted - targets * scores).sum(dtype=float))
        return -float(np.log((predicted * targets).sum(axis=1) + LOSS_FLOOR).sum(dtype=float))

    def base_scores(self) -> Floats:
        """Those of knowing nothing about a row: (scores,)."""
        means = self.targets.mean(axis=0)
        return means if self.link == IDENTITY else np.log(means + 1e-6)


@frozen
class Ensemble:
    parameters: Parameters
    blocks: Ints  # (columns,), as in the design
    held_out: Sequence[Ints]  # each member's rows of the design
    ungated: Floats | None = None  # (members, columns, scores), added to the skip weights after training

    @property
    def first_weights(self) -> Floats:
        """With the gates applied: (members, columns, width)."""
        return self.parameters["first"] * self.parameters["gates"][:, self.blocks]

    @property
    def skip_weights(self) -> Floats:
        """With the gates applied: (members, columns, scores)."""
        gated = self.parameters["skip"] * self.parameters["gates"][:, self.blocks]
        return gated if self.ungated is None else gated + self.ungated

    def copy(self) -> "Ensemble":
        return replace(self, parameters={name: value.copy() for name, value in self.parameters.items()})

    def mixed_with(self, weights: Floats, biases: Floats, share: float) -> "Ensemble":
        """Takes `share` of its scores from linear models, shaped like "skip" and "output_bias"."""
        own = self.parameters
        mixed = {
            "output": (1 - share) * own["output"],
            "output_bias": (1 - share) * own["output_bias"] + share * biases,
            "skip": (1 - share) * own["skip"],
        }
        return replace(self, parameters=own | mixed, ungated=share * weights)

    def members(self, part: slice) -> "Ensemble":
        own = {name: value[part] for name, value in self.parameters.items()}
        ungated = None if self.ungated is None else self.ungated[part]
        return Ensemble(own, self.blocks, self.held_out[part], ungated)

    def member_scores(self, number: int, x: Floats) -> Floats:
        """x: (rows, columns), to (rows, scores)."""
        return self.members(slice(number, number + 1)).forward(x)[0][0]

    def forward(self, x: Floats, dropout: Sequence[Floats] = ()) -> tuple[Floats, Floats, Floats]:
        """The scores and both hidden layers, each (members, rows, ·), for x ([members,] rows, columns).

        `dropout`, if given, is a mask for each hidden layer.
        """

        def hidden(inputs: Floats, weights: Floats, bias: Floats, layer: int) -> Floats:
            outputs = inputs @ weights
            outputs += bias
            np.maximum(outputs, 0, out=outputs)
            if dropout:
                outputs *= dropout[layer]
            return outputs

        parameters = self.parameters
        first = hidden(x, self.first_weights, parameters["first_bias"], layer=0)
        second = hidden(first, parameters["second"], parameters["second_bias"], layer=1)
        scores = second @ parameters["output"] + parameters["output_bias"] + x @ self.skip_weights
        return scores, first, second

    def backward(self, x: Floats, first: Floats, second: Floats, grad_scores: Floats) -> Parameters:
        """The gradient of every parameter, given what `forward` saw and returned, and that of the scores."""
        parameters, ones = self.parameters, np.ones((1, x.shape[1]), np.float32)
        output = parameters["output"].mT
        # With one score the product is an outer one, which broadcasting does more quickly.
        grad_second = grad_scores * output if output.shape[1] == 1 else grad_scores @ output
        grad_second *= second > 0
        grad_first = grad_second @ parameters["second"].mT
        grad_first *= first > 0
        grad_gated, grad_skip = x.mT @ grad_first, x.mT @ grad_scores
        gates = parameters["gates"][:, self.blocks]
        grad_columns = np.einsum("mcw,mcw->mc", grad_gated, parameters["first"])
        grad_columns += np.einsum("mcs,mcs->mc", grad_skip, parameters["skip"])
        grad_gates = np.array([np.bincount(self.blocks, own) for own in grad_columns], np.float32)
        grad_gated *= gates
        return {
            "gates": grad_gates[:, :, None],
            "first": grad_gated,
            "first_bias": ones @ grad_first,
            "second": first.mT @ grad_second,
            "second_bias": ones @ grad_second,
            "output": second.mT @ grad_scores,
            "output_bias": ones @ grad_scores,
            "skip": grad_skip * gates,
        }


def initial_parameters(
    design: Design, objective: Objective, held_out: Sequence[Ints], width: int, random: np.random.Generator
) -> Parameters:
    members, scores = len(held_out), objective.targets.shape[1]
    columns, sources = len(design.sources), design.source_count

    def normal(spread: float, *shape: int) -> Floats:
        return random.standard_normal((members, *shape), np.float32) * spread

    return {
        "gates": first_gates(design, held_out),
        "first": normal((2 * sources) ** -0.5, columns, width),
        "first_bias": normal(0.2, 1, width),
        "second": normal(width**-0.5, width, width),
        "second_bias": normal(0.2, 1, width),
        "output": normal(0.1 * width**-0.5, width, scores),
        "output_bias": np.tile(objective.base_scores(), (members, 1, 1)),
        "skip": np.zeros((members, columns, scores), np.float32),
    }
