"""The fitted model: all that was learned from a table, and all that a query needs."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from knncli.core.arrays import Targets
from knncli.core.frozen import frozen
from knncli.encode.encoder import Encoder
from knncli.encode.schema import Schema
from knncli.encode.target import Target
from knncli.model.diagnostics import Diagnostics, LazyDiagnostics
from knncli.model.predictor import Predictor
from knncli.model.training import TrainingSet
from knncli.neighbours.index import Index
from knncli.tuning.holdout import Holdout
from knncli.tuning.leaks import leak_warnings
from knncli.tuning.validation import Choice
from knncli.vote.settings import Setting

if TYPE_CHECKING:
    from knncli.model.agghoo import AgghooEnsemble


@frozen
class FittedModel:
    training: TrainingSet
    predictor: "Predictor | AgghooEnsemble"
    diagnostics: Diagnostics | LazyDiagnostics
    notes: Sequence[str] = ()  # on what was found among the rows
    warnings: Sequence[str] = ()

    @property
    def schema(self) -> Schema:
        return self.training.data.schema

    @property
    def target(self) -> Target:
        return self.training.data.target

    @property
    def setting(self) -> Setting:
        return self.predictor.setting

    @property
    def members(self) -> Sequence[Predictor]:
        return [self.predictor] if isinstance(self.predictor, Predictor) else self.predictor.members

    @property
    def encoder(self) -> Encoder:
        return self.members[0].reference.encoder

    @property
    def index(self) -> Index:
        return self.members[0].reference.index

    @property
    def y(self) -> Targets:
        """The targets of the indexed rows."""
        return self.members[0].reference.y

    @property
    def is_self_tuned(self) -> bool:
        return self.training.is_self_tuned


def fit_model(training: TrainingSet) -> FittedModel:
    data, options = training.data, training.options
    # Textbook kNN lets every row vote, copies and all.
    merges_copies = training.is_self_tuned or options.scale == "learned"
    holdout = Holdout(data, options.seed, merges_copies, training.times)
    predictor: Predictor | AgghooEnsemble
    notes = []
    if options.agghoo:
        from knncli.model import agghoo

        predictor = agghoo.AgghooEnsemble.fit(data, options)
        diagnostics = LazyDiagnostics(Choice.fixed(holdout, predictor.setting, options))
    elif options.k is not None:
        choice = Choice.fixed(holdout, Setting.textbook(options.k, options), options)
        diagnostics = LazyDiagnostics(choice)
        predictor = Predictor(choice.validator.reference, choice.setting)
    else:
        from knncli.tuning.selftune import self_tune

        tuned = self_tune(holdout, options)
        diagnostics = LazyDiagnostics(tuned.best, tuned.nested, is_self_tuned=True)
        predictor = Predictor(tuned.best.validator.reference, tuned.best.setting, diagnostics.calibration)
        notes = holdout.findings()
    return FittedModel(training, predictor, diagnostics, notes, leak_warnings(data))
