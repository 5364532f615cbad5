"""The forward pass of a learned embedding: a row's coordinates, and the trend that adjusts its vote.

    values ─ InputLayer ─┬─ linear ─────────────────────────────► feature axes
                         │     └──────────┐
                         └─ layers (MLPs) ┴─► scores ─ score_axes ► score axes
                                                └───── link ──────► trend

Model files hold these fields, so they describe a computation and know nothing of how it was learned.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.core.threads import for_slices
from knncli.encode.dense import Dense
from knncli.encode.features import Values
from knncli.encode.inputs import InputLayer

# What the scores stand for: a number, its logarithm, the logits of classes, or nothing that gives a trend.
IDENTITY, LOG, SOFTMAX, NO_TREND = "identity", "log", "softmax", "none"
BLOCK_ROWS = 256  # so that a block's activations stay in the cache
LARGEST_LOG = 30.0  # of a proportional trend, which keeps its exponential finite
PROBABILITY_FLOOR = 1e-3  # bounds the weight of a row whose class the network thinks impossible


def softmax(scores: Floats) -> Floats:
    """scores: (..., classes). Keeps the shape and dtype."""
    # The floor avoids denormal numbers, which are slow.
    powers = np.exp(np.maximum(scores - scores.max(axis=-1, keepdims=True), -LARGEST_LOG))
    return powers / powers.sum(axis=-1, keepdims=True)


def class_trend(scores: Floats) -> Floats:
    """Log probabilities of the logits `scores`, (..., classes), less half the log of their Gini impurity.

    Any term that all classes share leaves the vote unbiased. This one makes a two-class trend half the
    log odds, which gives neighbours more even weights than the log probability does.
    """
    chances = softmax(scores) + PROBABILITY_FLOOR
    chances /= chances.sum(axis=-1, keepdims=True)
    return np.log(chances) - np.log(1 - np.square(chances).sum(axis=-1, keepdims=True)) / 2


@frozen
class Embedding:
    inputs: InputLayer
    linear: Dense  # from the inputs to the feature axes, then to the scores
    layers: tuple[Dense, ...]  # an ensemble, with ReLU between layers; its mean output adds to the scores
    score_axes: Dense
    extrapolation: Dense  # from the overshoot to the feature axes, then to a number's trend
    axis_features: Ints  # (feature axes,): the place in the schema of the one feature that moves each
    link: str
    trend_scale: float

    @property
    def width(self) -> int:
        return len(self.axis_features) + self.score_axes.weights.shape[1]

    @property
    def proportional(self) -> bool:
        """Whether the trend is that of the target's logarithm."""
        return self.link == LOG

    def transform(self, values: Sequence[Values], rows: Ints | None = None) -> tuple[Floats, Floats | None]:
        """The coordinates, (rows, width), and the trend: (rows,) for a number, else (rows, classes)."""
        count = values[0].shape[0] if rows is None else len(rows)
        coordinates = np.empty((count, self.width))
        trend = np.empty((count, len(self.score_axes.weights)) if self.link == SOFTMAX else count)

        def fill(block: slice) -> None:
            inputs, overshoot = self.inputs.transform(values, block if rows is None else rows[block])
            coordinates[block], trend[block] = self._forward(inputs, overshoot)

        if count > BLOCK_ROWS:
            for_slices(fill, count, BLOCK_ROWS)
        elif count:
            fill(slice(count))
        return coordinates, None if self.link == NO_TREND else trend

    def _forward(self, inputs: Floats, overshoot: Floats) -> tuple[Floats, Floats]:
        """The coordinates and trend, from what `InputLayer.transform` returns."""
        feature_axes = len(self.axis_features)
        linear = self.linear.apply(inputs)
        axes = linear[:, :feature_axes]
        scores = self._scores(linear, self._activations(inputs))
        trend = self.trend_scale * (class_trend(scores) if self.link == SOFTMAX else scores[:, 0])
        if overshoot.any():
            beyond = self.extrapolation.apply(overshoot)
            axes += beyond[:, :feature_axes]
            if self.link in (IDENTITY, LOG):
                trend += beyond[:, feature_axes]
        if self.proportional:
            trend = trend.clip(-LARGEST_LOG, LARGEST_LOG)
        return np.concatenate([axes, self.score_axes.apply(scores)], axis=1), trend

    def _activations(self, inputs: Floats) -> list[Floats]:
        """Each layer's outputs before ReLU, (members, rows, outputs), for inputs (rows, inputs)."""
        outputs = [self.layers[0].apply(inputs)]
        for layer in self.layers[1:]:
            outputs.append(layer.apply(np.maximum(outputs[-1], 0)))
        return outputs

    def _scores(self, linear: Floats, activations: Sequence[Floats]) -> Floats:
        """(rows, scores). The members are added one by one, since NumPy's order depends on the shape."""
        members = activations[-1]
        return linear[:, len(self.axis_features) :] + sum(members) / len(members)

    def contributions(self, left: Sequence[Values], right: Sequence[Values], squares: Floats) -> Floats:
        """What each feature adds to the squared distance between pairs of rows: (pairs, features).

        squares: (pairs, width), the squared differences of their coordinates. Those of the score axes
        are shared among the features that move the two rows apart along them.
        """
        feature_axes = len(self.axis_features)
        parts, attributions = np.zeros((2, len(squares), len(left)))
        np.add.at(parts.T, self.axis_features, squares[:, :feature_axes].T)

        def attribute(block: slice) -> None:
            by_input = self._attributions(*(self.inputs.transform(side, block)[0] for side in (left, right)))
            np.add.at(attributions[block].T, self.inputs.features, by_input.T)

        for_slices(attribute, len(squares), BLOCK_ROWS)
        np.maximum(attributions, 0, out=attributions)
        totals = attributions.sum(axis=1, keepdims=True)
        shares = attributions / np.where(totals > 0, totals, 1)
        return parts + shares * squares[:, feature_axes:].sum(axis=1, keepdims=True)

    def _attributions(self, left: Floats, right: Floats) -> Floats:
        """Each input's part in the squared distance along the score axes, by DeepLIFT's rescale rule.

        left, right and the result: (pairs, inputs).
        """
        first, second = self._activations(left), self._activations(right)
        difference = self._scores(self.linear.apply(left), first)
        difference -= self._scores(self.linear.apply(right), second)
        by_score = difference @ self.score_axes.weights @ self.score_axes.weights.T
        slopes = by_score @ self.layers[-1].weights.mT
        for layer, one, other in reversed(list(zip(self.layers[:-1], first, second, strict=False))):
            rise = np.maximum(one, 0) - np.maximum(other, 0)
            secants = np.divide(rise, one - other, out=np.zeros_like(rise), where=one != other)
            slopes = (slopes * secants) @ layer.weights.mT
        direct = by_score @ self.linear.weights[:, len(self.axis_features) :].T
        return (slopes.mean(axis=0) + direct) * (left - right)
