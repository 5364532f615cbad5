"""A model set up for one question: what it adds to each vote, here or on a cluster's workers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from knncli.core import csr
from knncli.core.arrays import Bools, Ints
from knncli.core.errors import UsageError
from knncli.core.frozen import frozen
from knncli.core.options.predicting import PredictOptions
from knncli.core.wording import listed, quoted
from knncli.encode.encoder import Encoder
from knncli.encode.features import Values
from knncli.encode.target import Target
from knncli.model.diagnostics import Forward
from knncli.model.model import FittedModel
from knncli.model.predictions import Predictions, Request
from knncli.model.predictor import Predictor
from knncli.read.texts import Matcher

if TYPE_CHECKING:
    from knncli.model.agghoo import AgghooEnsemble
    from knncli.model.explaining import Explainer
    from knncli.model.intervals import Conformal

PRINTED_DECIMALS = 10  # a probability that is printed as the threshold must reach it


@frozen
class Answerer:
    predictor: Predictor | AgghooEnsemble
    request: Request
    options: PredictOptions
    positive: int | None = None  # the class that --threshold is about
    conformal: Conformal | None = None
    forward: Forward | None = None
    explainer: Explainer | None = None

    @staticmethod
    def of(model: FittedModel, options: PredictOptions, lists_neighbours: bool) -> Answerer:
        data, diagnostics = model.training.data, model.diagnostics
        positive = None if options.positive is None else class_named(options.positive, data.target)
        conformal = forward = explainer = None
        if options.interval and diagnostics.conformal and diagnostics.conformal.supports(options.interval):
            conformal, forward = diagnostics.conformal, diagnostics.forward
        if options.explain:
            from knncli.model import explaining

            explainer = explaining.Explainer(
                data.values, diagnostics.distance_baseline, diagnostics.importance, diagnostics.typical_rows
            )
        # Two classes always get probabilities, since the score on the queries includes ROC AUC.
        proba = options.proba or positive is not None or data.class_count == 2
        request = Request(proba, spread=conformal is not None, neighbours=lists_neighbours)
        return Answerer(model.predictor, request, options, positive, conformal, forward, explainer)

    def answer(self, values: Sequence[Values], advance: Callable[[int], None] | None = None) -> Predictions:
        """`advance` hears of each block of queries that is done."""

        def blocks() -> Iterator[tuple[Ints, Predictions]]:
            for positions, block in self.predictor.predict(values, self.request):
                if advance is not None:
                    advance(len(positions))
                yield positions, block

        answers = Predictions.gathered(blocks(), values[0].shape[0])
        answers = self._with_interval(self._thresholded(answers), values)
        if self.explainer is not None and isinstance(self.predictor, Predictor):
            return self.explainer.explain(self.predictor, values, answers)
        return answers

    def _thresholded(self, answers: Predictions) -> Predictions:
        """The positive class from the threshold up, and below it the likeliest other one."""
        if self.positive is None or self.options.threshold is None or answers.proba is None:
            return answers
        is_positive = np.arange(answers.proba.shape[1]) == self.positive
        runner_up = np.where(is_positive, -1, answers.proba).argmax(axis=1)
        others = np.where(answers.prediction == self.positive, runner_up, answers.prediction)
        reaches = np.round(answers.proba[:, self.positive], PRINTED_DECIMALS) >= self.options.threshold
        prediction = np.where(reaches, self.positive, others)
        confidence = answers.proba[np.arange(len(prediction)), prediction]
        return replace(answers, prediction=prediction, confidence=confidence, tied=None)

    def _with_interval(self, answers: Predictions, values: Sequence[Values]) -> Predictions:
        if self.conformal is None or self.options.interval is None or answers.spread is None:
            return answers
        arguments = self.options.interval, answers.prediction, answers.spread, answers.nearest
        lower, upper = self.conformal.bounds(*arguments)
        if self.forward is not None and self.forward.conformal is not None:
            # The future is no easier than the past, so its interval is never the narrower.
            is_later = values[self.forward.feature] > self.forward.last
            later_lower, later_upper = self.forward.conformal.bounds(*arguments)
            np.minimum(lower, later_lower, out=lower, where=is_later)
            np.maximum(upper, later_upper, out=upper, where=is_later)
        return replace(answers, lower=lower, upper=upper)


def class_named(label: str, target: Target) -> int:
    if target.classes is None:
        raise UsageError(
            f"--positive names a class, and {target.name} is a number. Is --task classify meant?"
        )
    if (found := Matcher(target.classes).find(label)) is None:
        classes = listed(map(quoted, target.classes))
        raise UsageError(f"--positive: {target.name} has no class {quoted(label)}. Its classes are {classes}")
    return found


def are_zero_vectors(encoder: Encoder, values: Sequence[Values], rows: Ints) -> Bools:
    """Which of those rows have no direction for the cosine to go by: (rows,)."""
    points = encoder.encode(values, rows)[0]
    has_terms = sum((csr.row_lengths(terms) for terms in points.tfidf), np.zeros(len(rows), int)) > 0
    return ~(points.numbers.any(axis=1) | (points.codes >= 0).any(axis=1) | has_terms)
