"""Predict every row's label by cross-validation, and say how strongly its neighbours contradict it.

No label has a part in its own prediction: not as a vote, not in the learned scaling, and not in the choice
of k. The rows are split into folds by their features, each together with its copies and near-copies.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Bools, Floats, Hashes, Ints, Targets
from knncli.core.factorize import factorize
from knncli.core.frozen import frozen
from knncli.core.options.predicting import FitOptions
from knncli.core.points import MISSING
from knncli.encode.dataset import Dataset
from knncli.encode.encoder import Encoder
from knncli.encode.ordering import in_content_order
from knncli.learn.training import learn_encoder
from knncli.metrics.metric import definition
from knncli.model.audit.outliers import Case, cases
from knncli.model.explaining import DistanceBaseline, contributions, largest
from knncli.model.intervals import SPREAD_FLOOR
from knncli.model.predictor import rows_searched, spread_neighbours
from knncli.model.table_inputs import with_stand_ins
from knncli.model.table_order import content_order
from knncli.tuning.copies import BY_CHANCE, chance_of_records
from knncli.tuning.holdout import ABSENT_SHARE, CROSS_FITTED_UP_TO, Holdout
from knncli.tuning.near_copies import connected, find_near_copies
from knncli.tuning.selftune import can_learn, self_tune
from knncli.tuning.trials import validate
from knncli.tuning.validation import REFITTED_UP_TO, Fold
from knncli.vote.neighbourhoods import Neighbourhoods
from knncli.vote.reference import ReferenceSet
from knncli.vote.settings import Setting

# By the most rows: about twice as many fits as a self-tuned prediction makes.
FOLDS = {CROSS_FITTED_UP_TO: 6, REFITTED_UP_TO: 4, math.inf: 2}
# The learner trains its space for a vote like this one. Tuning it would take a second fit in each fold.
# With a smaller k, many labels get no vote at all, and tie.
LEARNED_K, LEARNED_WEIGHTS = 384, "softmax:1"
FEW_MISSING = 20  # cells of a column; from no more, the learner cannot tell what being missing means


@frozen
class Checked:
    """Rows with their held-out predictions. All four arrays: (rows,)."""

    rows: Ints
    prediction: Targets
    error: Floats  # the share of the vote against the label, or how far the number is off. NaN with no label
    spread: Floats  # how far the neighbours' numbers are from the prediction, on average
    cases: Sequence[Case] = ()

    @staticmethod
    def joined(parts: Sequence["Checked"]) -> "Checked":
        names = ("rows", "prediction", "error", "spread")
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        return Checked(**arrays, cases=[case for part in parts for case in part.cases])

    def doubts(self, has_classes: bool) -> Floats:
        """For a number, its error in units of the error that its neighbours would lead one to expect."""
        if has_classes:
            return self.error
        usual = math.fsum(self.spread) / len(self.spread)
        # Where all the neighbours agree, any error at all stands out.
        floor = SPREAD_FLOOR * usual or math.fsum(np.nan_to_num(self.error)) / len(self.error) or 1.0
        return self.error / (self.spread + floor)


@frozen
class LabelChecker:
    data: Dataset  # its `rows` have labels, and its `groups` join each row with its copies
    asked: Ints  # every row that can be compared, with a label or without
    folds: int
    options: FitOptions
    listed: int  # how many of each fold's worst rows come with a case

    @staticmethod
    def of(data: Dataset, comparable: Bools, options: FitOptions, listed: int = 0) -> "LabelChecker":
        """comparable: (table rows,)."""
        places, order, hashes = content_order(data.features, data.values, options.seed)
        data, order = data.with_features(places), order[comparable[order]]
        data = data.with_rows(order[np.isin(order, data.rows)])
        groups = _copy_groups(data, hashes)
        if not definition(options.metric).skips_missing and options.k is None:
            data = replace(data, values=with_stand_ins(data.features, data.values, order, FEW_MISSING))
        unlabelled = order[~np.isin(order, data.rows)]
        groups[unlabelled] = groups[data.rows].max() + 1 + np.arange(len(unlabelled))
        folds = next(count for most, count in FOLDS.items() if len(data.rows) <= most)
        is_fixed = options.k is not None and options.scale != "learned"  # so nothing is learned from labels
        return LabelChecker(replace(data, groups=groups), order, 1 if is_fixed else folds, options, listed)

    @property
    def groups(self) -> Ints:
        assert self.data.groups is not None
        return self.data.groups

    @property
    def group_count(self) -> int:
        """Among the labelled rows. With fewer than two, nothing can be checked."""
        return int(self.groups[self.data.rows].max()) + 1

    def check(self, fold: int) -> Checked | None:
        """The rows of one fold, if it has any."""
        data, is_held_out = self.data, self.groups % self.folds == fold
        if not len(asked := self.asked[is_held_out[self.asked]]):
            return None
        training = data.rows if self.folds == 1 else data.rows[~is_held_out[data.rows]]
        has_copies = self.group_count < len(data.rows)
        groups = self.groups if has_copies else None
        encoder, setting = _fit(replace(data, rows=training, groups=groups), self.options)
        parts = []
        for check in self._checks(asked, encoder):
            voters = len(check.reference.rows) - check.leave_one_out
            parts.append(self._checked(check, replace(setting, k=min(setting.k, voters))))
        return Checked.joined(parts)

    def _checks(self, asked: Ints, encoder: Encoder) -> list[Fold]:
        """Every other labelled row votes on a row, unless that has copies: a few groups of those sit out."""
        data, balance = self.data, self.options.balance
        sizes = np.bincount(self.groups[data.rows], minlength=len(self.groups))[self.groups[asked]]
        everyone = ReferenceSet.fit(data, encoder, balance)
        checks = [Fold(everyone, asked[sizes == 0]), Fold(everyone, asked[sizes == 1], leave_one_out=True)]
        copied = asked[sizes > 1]
        turns = math.ceil(len(copied) / (ABSENT_SHARE * len(data.rows)))
        turn = np.unique(self.groups[copied], return_inverse=True)[1] % max(turns, 1)
        for rows in (copied[turn == number] for number in np.unique(turn)):
            voters = data.with_rows(data.rows[~np.isin(data.rows, rows)])
            checks.append(Fold(ReferenceSet.fit(voters, encoder, balance), rows))
        return [check for check in checks if len(check.rows)]

    def _checked(self, check: Fold, setting: Setting) -> Checked:
        data = self.data

        def vote(rows: Ints, found: Neighbourhoods) -> Checked:
            votes, y = found.vote(np.array([setting.k]), setting.weights), data.y[rows]
            prediction = votes.prediction[0]
            if votes.shares is None:
                spread = found.disagreement(spread_neighbours(setting), prediction)
                return Checked(rows, prediction, np.abs(y - prediction), spread)
            against = np.where(y == MISSING, np.nan, np.maximum(1 - votes.shares.of(y)[0], 0).round(12))
            return Checked(rows, prediction, against, np.zeros(len(rows)))

        k = rows_searched(setting, with_spread=not data.class_count)
        checked = Checked.joined(list(validate(data, [check], k, vote)))
        return replace(checked, cases=self._cases(check, setting, checked)) if self.listed else checked

    def _cases(self, check: Fold, setting: Setting, checked: Checked) -> list[Case]:
        """For the worst rows, the nearest that has the predicted class, and what the two are alike in."""
        data, reference = self.data, check.reference
        worst = np.lexsort((checked.rows, -checked.doubts(data.class_count > 0)))
        is_contradicted = (checked.error > 0) & (checked.prediction != data.y[checked.rows])
        worst = worst[is_contradicted[worst]][: self.listed]
        if not len(worst):
            return []
        rows = checked.rows[worst]
        own = np.searchsorted(reference.rows, rows) if check.leave_one_out else None
        points = reference.encoder.encode(data.values, rows)[0]
        found = reference.rows[reference.index.nearest(points, setting.k, own)[0]]
        rank = (data.y[found] == checked.prediction[worst, None]).argmax(axis=1)  # 0 if none does
        neighbours = found[np.arange(len(rows)), rank]
        parts = contributions(reference.encoder, data.values_of(rows), data.values, neighbours[:, None])[:, 0]
        typical = DistanceBaseline.fit(data, reference.encoder).typical
        return cases(data.schema, rows, neighbours, largest(typical - parts, 0))


def _fit(training: Dataset, options: FitOptions) -> tuple[Encoder, Setting]:
    metric = options.metric or Setting.metric
    wants_learned = options.weights is None and options.scale in (None, "learned")
    if options.k is not None:
        setting = Setting.textbook(options.k, options)
    elif wants_learned and can_learn(training, metric):
        setting = Setting(LEARNED_K, metric, LEARNED_WEIGHTS, "learned")
    else:
        best = self_tune(Holdout(training, options.seed, merges_copies=True), options).best
        return best.validator.encoder, best.setting
    if setting.scale != "learned":
        return Encoder.fit(training.schema, training.values, training.rows, setting.scale, metric), setting
    ordered = in_content_order(training, options.seed)
    return learn_encoder(ordered, metric, options.seed, options.effort), setting


def _copy_groups(data: Dataset, hashes: Hashes) -> Ints:
    """A number for each labelled row, shared with its copies and near-copies: (table rows,).

    Copies are told by their features alone. Rows that may well coincide by chance are no copies: in a
    table of a few categories, they are all the evidence. `data.rows` and the numbers are in content order.
    """
    rows, unlabelled = data.rows, replace(data, y=np.zeros(len(data.y)))
    _, first, record = np.unique(hashes[rows], return_index=True, return_inverse=True)
    groups: Ints = np.arange(len(data.y))
    if len(first) < len(rows):
        repeats = int(np.gcd.reduce(np.bincount(record)))
        is_natural = len(rows) / repeats * chance_of_records(unlabelled, rows[first])[0] >= BY_CHANCE
        groups[rows] = np.where(is_natural[record], rows, rows[first[record]])
    if (near := find_near_copies(data.with_rows(rows[np.sort(first)]))) is not None:
        groups = connected(np.tile(rows, 2), np.concatenate([groups[rows], near[rows]]), len(groups))
    numbers = np.zeros(len(data.y), np.intp)
    numbers[rows] = factorize(groups[rows])[0]
    return numbers
