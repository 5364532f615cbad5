"""Predict training rows with nothing that was learned from their own targets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.core.threads import in_parallel
from knncli.encode.encoder import Encoder
from knncli.tuning.holdout import HeldOutSplit, Holdout
from knncli.vote.reference import ReferenceSet
from knncli.vote.settings import Setting

REFITTED_UP_TO = 30_000  # rows; a larger table can spare the checked rows for good, and they still vote
THREADS_FROM = 300  # rows; learning from fewer is mostly Python, which threads only slow down


class Fold(NamedTuple):
    """Test rows, and the reference set that votes on them."""

    reference: ReferenceSet
    rows: Ints  # (rows,), of the table
    leave_one_out: bool = False  # the rows are in the reference set, and none votes on itself

    def only(self, rows: Ints) -> "Fold":
        """With just the test rows that are among those."""
        return self._replace(rows=self.rows[np.isin(self.rows, rows)])


class Validator:
    """One scale and metric: the reference set of all the rows, and the folds that check it.

    Each is made on first use. A learned encoder is learned again for each split, without its checked rows.
    """

    def __init__(
        self, holdout: Holdout, scale: str, metric: str, balance: bool, effort: str | None = None
    ) -> None:
        self.holdout = holdout
        self.scale = scale
        self.metric = metric
        self.balance = balance
        self._effort = effort

    def encoder_from(self, rows: Ints) -> Encoder:
        if self.scale == "learned":
            from knncli.learn.training import learn_encoder  # textbook kNN starts sooner without it

            ordered = self.holdout.ordered.with_rows(rows)
            return learn_encoder(ordered, self.metric, self.holdout.seed, self._effort)
        data = self.holdout.data
        return Encoder.fit(data.schema, data.values, rows, self.scale, self.metric)

    @cached_property
    def encoder(self) -> Encoder:
        holdout = self.holdout
        if self.scale != "learned":
            return self.encoder_from(holdout.data.rows)
        if self._spares_checked_rows:
            return self.encoder_from(holdout.splits[0].train)
        return self.encoder_from(holdout.ordered.rows)

    @property
    def _encoder_so_far(self) -> Encoder | None:
        """The final encoder if it has been fitted, without causing that."""
        return vars(self).get("encoder")

    @cached_property
    def reference(self) -> ReferenceSet:
        return ReferenceSet.fit(
            self.holdout.data, self.encoder, self.balance, self.holdout.trusts_exact_matches
        )

    @property
    def _spares_checked_rows(self) -> bool:
        """Whether the one split's encoder is also the final one, which saves learning a second."""
        holdout = self.holdout
        return len(holdout.data.rows) > REFITTED_UP_TO and holdout.times is None and len(holdout.splits) == 1

    @cached_property
    def folds(self) -> list[Fold]:
        splits = self.holdout.splits
        if self.holdout.times is None and (self.scale != "learned" or self._spares_checked_rows):
            return self.final_folds(splits)
        if self.scale != "learned" or self._encoder_so_far is not None:
            return self.folds_of(splits)
        # The final encoder is learned beside the others, so that no core idles.
        training_rows = [self.holdout.ordered.rows, *(split.train for split in splits)]
        self.encoder, *encoders = self._encoders(training_rows)
        return self._folds(splits, encoders)

    def folds_of(self, splits: Sequence[HeldOutSplit]) -> list[Fold]:
        """Each split with an encoder fitted to its own training rows."""
        return self._folds(splits, self._encoders([split.train for split in splits]))

    def final_folds(self, splits: Sequence[HeldOutSplit]) -> list[Fold]:
        """The same rows and voters under the final encoder, which may have seen them: not for scoring."""
        return self._folds(splits, [self.encoder] * len(splits))

    def _encoders(self, training_rows: Sequence[Ints]) -> list[Encoder]:
        mapped = in_parallel if len(self.holdout.data.rows) > THREADS_FROM else map
        return list(mapped(self.encoder_from, training_rows))

    def _folds(self, splits: Sequence[HeldOutSplit], encoders: Sequence[Encoder]) -> list[Fold]:
        data, folds = self.holdout.data, []
        for split, encoder in zip(splits, encoders, strict=True):
            for check in split.checks:
                if check.voters is None and encoder is self._encoder_so_far:
                    reference = self.reference
                else:
                    voters = data if check.voters is None else data.with_rows(check.voters)
                    reference = ReferenceSet.fit(voters, encoder, self.balance)
                folds.append(Fold(reference, check.rows, leave_one_out=check.voters is None))
        return folds


@frozen
class Choice:
    """A setting, with the validator of its scale and metric."""

    validator: Validator
    setting: Setting

    @staticmethod
    def fixed(holdout: Holdout, setting: Setting, options: FitOptions) -> "Choice":
        """A setting that is not tuned. Its k is cut to the rows that vote."""
        validator = Validator(holdout, setting.scale, setting.metric, options.balance, options.effort)
        return Choice(validator, replace(setting, k=min(setting.k, len(holdout.data.rows))))
