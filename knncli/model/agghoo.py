"""Aggregated hold-out (Maillard, Arlot and Lerasle): several predictors, each tuned on its own split."""

from collections.abc import Iterator, Sequence

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.errors import DataError
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.core.threads import in_parallel, slices
from knncli.encode.dataset import Dataset
from knncli.encode.features import Values
from knncli.encode.ordering import in_content_order
from knncli.model.predictions import Predictions, Request
from knncli.model.predictor import Predictor
from knncli.tuning.holdout import MOST_CHECKED, Holdout
from knncli.tuning.scores import best_of, score_names
from knncli.tuning.splits import Split, shuffled
from knncli.tuning.trials import Trial, default_ks
from knncli.tuning.validation import Fold, Validator
from knncli.vote.settings import Setting
from knncli.vote.tally import leading

SPLITS, HELD_OUT = 10, 0.2
VOTE_CELLS = 1 << 20  # queries × classes in one block


@frozen
class AgghooEnsemble:
    members: Sequence[Predictor]
    class_sizes: Ints  # (classes,); empty for a number

    @staticmethod
    def fit(data: Dataset, options: FitOptions) -> "AgghooEnsemble":
        if len(data.rows) < 2:
            raise DataError("--agghoo needs at least 2 training rows")
        rows = in_content_order(data, options.seed).rows
        score, fixed = score_names(data.class_count)[0], Setting.textbook(1, options)

        def fit_member(split: Split) -> Predictor:
            train, test = split
            holdout = Holdout(data.with_rows(np.sort(rows[train])), options.seed, merges_copies=False)
            reference = Validator(
                holdout, fixed.scale, fixed.metric, options.balance, options.effort
            ).reference
            ks = np.array(default_ks(len(train), data.class_count))
            outcome = Trial(data, ks, [fixed.weights], score).on([Fold(reference, rows[test[:MOST_CHECKED]])])
            return Predictor(reference, Setting.textbook(int(ks[best_of(outcome.scores[0], score)]), options))

        members = list(in_parallel(fit_member, shuffled(len(rows), SPLITS, HELD_OUT, options.seed)))
        class_sizes = np.empty(0, int)
        if data.class_count:  # the rows in use may lack some of the table's classes
            class_sizes = np.bincount(data.y[data.rows], minlength=data.class_count)
        return AgghooEnsemble(members, class_sizes)

    @property
    def setting(self) -> Setting:
        """That of the member with the median k."""
        return sorted((member.setting for member in self.members), key=lambda one: one.k)[SPLITS // 2]

    def predict(self, values: Sequence[Values], request: Request) -> Iterator[tuple[Ints, Predictions]]:
        """The mean, or the majority. A tie goes to the class whose members were surer."""
        count, classes = values[0].shape[0], len(self.class_sizes)
        given = [Predictions.gathered(member.predict(values, Request()), count) for member in self.members]
        predictions = np.array([one.prediction for one in given])  # (members, queries)
        nearest = np.min([one.nearest for one in given], axis=0)
        if not classes:
            yield np.arange(count), Predictions(np.add.accumulate(predictions)[-1] / len(given), nearest)
            return
        confidences = np.array([one.confidence for one in given])
        for part in slices(count, max(1, VOTE_CELLS // classes)):
            queries = np.arange(part.stop - part.start)
            cells, shape = (queries * classes + predictions[:, part]).ravel(), (len(queries), classes)
            shares = np.bincount(cells, minlength=shape[0] * classes).reshape(shape) / len(given)
            summed = np.bincount(cells, confidences[:, part].ravel(), shares.size).reshape(shape)
            winner = np.where(leading(summed * leading(shares)), self.class_sizes, -1).argmax(axis=1)
            tied, proba = leading(shares).sum(axis=1) > 1, shares if request.proba else None
            yield (
                queries + part.start,
                Predictions(winner, nearest[part], shares[queries, winner], tied, proba),
            )
