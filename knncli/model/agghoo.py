"""Aggregated hold-out (Maillard, Arlot and Lerasle): several predictors, each tuned on its own split."""

from collections.abc import Iterator, Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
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
from knncli.tuning.validation import Choice, Fold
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
            reference = Choice.fixed(holdout, fixed, options).validator.reference
            ks = np.array(default_ks(len(train), data.class_count))
            fold = Fold(reference, rows[test[:MOST_CHECKED]])
            scores = Trial(data, ks, [fixed.weights], score).run([fold]).scores[0]
            return Predictor(reference, Setting.textbook(int(ks[best_of(scores, score)]), options))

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
        count = values[0].shape[0]

        def ask(member: Predictor) -> Predictions:
            return Predictions.gathered(member.predict(values, Request()), count)

        given = list(in_parallel(ask, self.members))
        predictions = np.array([one.prediction for one in given])  # (members, queries)
        nearest = np.min([one.nearest for one in given], axis=0)
        if not len(self.class_sizes):
            # Summed in order, since NumPy's own order depends on the number of queries.
            yield np.arange(count), Predictions(np.add.accumulate(predictions)[-1] / len(given), nearest)
            return
        confidences = np.array([one.confidence for one in given])
        for part in slices(count, max(1, VOTE_CELLS // len(self.class_sizes))):
            majority = self._majority(predictions[:, part], confidences[:, part], nearest[part], request)
            yield np.arange(part.start, part.stop), majority

    def _majority(self, labels: Ints, confidences: Floats, nearest: Floats, request: Request) -> Predictions:
        """labels, confidences: (members, queries). nearest: (queries,)."""
        (members, count), classes = labels.shape, len(self.class_sizes)
        queries = np.arange(count)
        cells = (queries * classes + labels).ravel()
        shares = np.bincount(cells, minlength=count * classes).reshape(count, classes) / members
        summed = np.bincount(cells, confidences.ravel(), count * classes).reshape(count, classes)
        leaders = leading(shares)
        winner = np.where(leading(summed * leaders), self.class_sizes, -1).argmax(axis=1)
        return Predictions(
            winner,
            nearest,
            confidence=shares[queries, winner],
            tied=leaders.sum(axis=1) > 1,
            proba=shares if request.proba else None,
        )
