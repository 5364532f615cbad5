"""What validation says of a model.

Each figure is imported and worked out on first use: a textbook prediction needs only `far`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.frozen import frozen
from knncli.encode.dataset import Dataset
from knncli.tuning.holdout import HeldOutSplit
from knncli.tuning.validation import Choice, Fold
from knncli.vote.settings import Setting

if TYPE_CHECKING:
    from knncli.model.calibration import Calibration
    from knncli.model.evaluation import Evaluation
    from knncli.model.explaining import DistanceBaseline
    from knncli.model.heldout import HeldOut
    from knncli.model.intervals import Conformal

SPACING_SAMPLE = 64  # training rows
FAR_RATIO = 2  # times the largest distance from a sampled training row to its nearest
FEWEST_FORWARD_ROWS = 5


@frozen
class Forward:
    """Validation forward in time, along a compared column of dates or years."""

    feature: int  # its place in the schema
    last: float  # the latest training value
    far: float  # as `Diagnostics.far`, for queries that come after it
    evaluation: Evaluation
    conformal: Conformal | None


@frozen
class Diagnostics:
    """Validation's figures are None where no row could be held out."""

    evaluation: Evaluation | None
    conformal: Conformal | None
    forward: Forward | None
    importance: Floats  # (features,): shares of the permutation importance
    distance_baseline: DistanceBaseline
    typical_rows: Ints  # (features,): a row with a typical value of each
    far: float  # a query that is farther than this from every row is unlike the training rows


class LazyDiagnostics:
    """The fields of `Diagnostics`, each on first use."""

    def __init__(
        self, best: Choice, nested: Sequence[tuple[Ints, Choice]] = (), *, is_self_tuned: bool = False
    ) -> None:
        """`nested` is as in `SelfTuned`."""
        self._best, self._nested, self._is_self_tuned = best, nested, is_self_tuned
        self._validator, self._setting = best.validator, best.setting

    def complete(self) -> Diagnostics:
        return Diagnostics(**{field.name: getattr(self, field.name) for field in fields(Diagnostics)})

    @property
    def _data(self) -> Dataset:
        return self._validator.holdout.ordered

    def _predict(self, folds: Sequence[Fold], setting: Setting) -> HeldOut:
        from knncli.model.heldout import HeldOut

        return HeldOut.of(self._data, folds, setting)

    @cached_property
    def _held_out(self) -> HeldOut | None:
        folds = self._validator.folds
        return self._predict(folds, self._setting) if folds else None

    @cached_property
    def _nested_held_out(self) -> HeldOut | None:
        """Nested cross-validation: each row is predicted with a setting that was chosen without it."""
        held_out = self._held_out
        if held_out is None or all(choice == self._best for _, choice in self._nested):
            return held_out

        parts = []
        for rows, choice in self._nested:
            if choice == self._best:
                parts.append(held_out.take(np.isin(held_out.rows, rows)))
            else:
                folds = [fold.only(rows) for fold in choice.validator.folds]
                parts.append(self._predict([fold for fold in folds if len(fold.rows)], choice.setting))
        return held_out.joined(parts, self._data)

    @cached_property
    def calibration(self) -> Calibration | None:
        if not self._is_self_tuned or self._data.class_count < 2:
            return None
        from knncli.model.calibration import Calibration

        if self._held_out is None or self._nested_held_out is None:
            return Calibration(1.0, 0.0, doubt=2 / (len(self._data.rows) + 2))  # Laplace's rule of succession
        # The chosen setting's own votes are a little optimistic, and the nested ones are not all its own.
        both = self._held_out
        if self._nested_held_out is not both:
            both = both.joined([both, self._nested_held_out], self._data)
        assert both.votes.shares is not None
        truth, rows = self._data.y[both.rows], self._held_out.rows
        units = len(rows if self._data.groups is None else np.unique(self._data.groups[rows]))
        return Calibration.fit(both.votes.shares, truth, self._data.class_count, units)

    @cached_property
    def evaluation(self) -> Evaluation | None:
        from knncli.model.evaluation import Evaluation

        held_out = self._nested_held_out
        return None if held_out is None else Evaluation.of(held_out, self._data, self.calibration)

    @cached_property
    def conformal(self) -> Conformal | None:
        if self._held_out is None:
            return None
        holdout = self._validator.holdout
        return self._conformal(
            self._held_out, self._validator.folds, holdout.splits, holdout.exact_match_share
        )

    def _conformal(
        self,
        held_out: HeldOut,
        folds: Sequence[Fold],
        splits: Sequence[HeldOutSplit],
        exact_share: float = 0.0,
    ) -> Conformal | None:
        from knncli.model.intervals import Conformal

        if self._data.class_count:
            return None
        if any(fold.reference.encoder is not self._validator.encoder for fold in folds):
            # Each encoder has its own unit of distance, and fits its own rows more or less closely.
            final = self._predict(self._validator.final_folds(splits), self._setting)
            held_out = held_out.in_units_of(final, [fold.rows for fold in folds])
        return Conformal.fit(held_out, self._data, exact_share)

    @cached_property
    def forward(self) -> Forward | None:
        from knncli.model.evaluation import Evaluation
        from knncli.tuning.keys import time_feature

        data, holdout = self._data, self._validator.holdout
        if holdout.times is not None or (at := time_feature(data)) is None:
            return None
        splits = holdout.forward(data.values[at])
        if sum(len(check.rows) for split in splits for check in split.checks) < FEWEST_FORWARD_ROWS:
            return None
        folds = self._validator.folds_of(splits)
        held_out = self._predict(folds, self._setting)
        return Forward(
            feature=at,
            last=float(np.nanmax(data.values[at][data.rows])),
            far=FAR_RATIO * float(held_out.nearest.max()),
            evaluation=Evaluation.of(held_out, data, self.calibration),
            conformal=self._conformal(held_out, folds, splits),
        )

    @cached_property
    def importance(self) -> Floats:
        from knncli.model.importance import permutation_importance

        folds = self._validator.folds
        if not folds:
            return np.zeros(len(self._data.features))
        return permutation_importance(self._data, folds, self._setting)

    @cached_property
    def distance_baseline(self) -> DistanceBaseline:
        from knncli.model.explaining import DistanceBaseline

        return DistanceBaseline.fit(self._data, self._validator.encoder)

    @cached_property
    def typical_rows(self) -> Ints:
        from knncli.model.explaining import typical_rows

        return typical_rows(self._data)

    @cached_property
    def far(self) -> float:
        spacing = self._validator.reference.index.spacing(SPACING_SAMPLE)
        if self._is_self_tuned and self._data.groups is not None and self._held_out is not None:
            spacing = np.append(spacing, self._held_out.nearest)  # a new row has no near-copy to be close to
        return FAR_RATIO * float(spacing.max()) if len(spacing) else np.inf
