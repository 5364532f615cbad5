"""The fitted model: all that was learned from a table, and all that a query needs."""

from collections.abc import Sequence
from dataclasses import replace

from knncli.core.arrays import Targets
from knncli.core.frozen import frozen
from knncli.encode.encoder import Encoder
from knncli.encode.schema import Schema
from knncli.encode.target import Target
from knncli.model.agghoo import AgghooEnsemble
from knncli.model.diagnostics import Diagnostics, LazyDiagnostics
from knncli.model.predictor import Predictor
from knncli.model.training import TrainingSet
from knncli.neighbours.index import Index
from knncli.tuning.holdout import Holdout
from knncli.tuning.leaks import leak_warnings
from knncli.tuning.selftune import Choice, SelfTuned, self_tune
from knncli.tuning.validation import Validator
from knncli.vote.settings import Setting


@frozen
class FittedModel:
    training: TrainingSet
    predictor: Predictor | AgghooEnsemble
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
        return self.predictor.members if isinstance(self.predictor, AgghooEnsemble) else [self.predictor]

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
        return self.training.options.k is None and not self.training.options.agghoo


def fit_model(training: TrainingSet) -> FittedModel:
    data, options = training.data, training.options
    is_self_tuned = options.k is None and not options.agghoo
    # Textbook kNN lets every row vote, copies and all.
    holdout = Holdout(data, options.seed, is_self_tuned or options.scale == "learned", training.times)
    predictor: Predictor | AgghooEnsemble

    def fixed(setting: Setting) -> SelfTuned:
        setting = replace(setting, k=min(setting.k, len(holdout.data.rows)))
        validator = Validator(holdout, setting.scale, setting.metric, options.balance, options.effort)
        return SelfTuned(Choice(validator, setting))

    if options.agghoo:
        predictor = AgghooEnsemble.fit(data, options)
        diagnostics = LazyDiagnostics(fixed(predictor.setting), is_self_tuned=False)
    else:
        tuned = (
            self_tune(holdout, options) if options.k is None else fixed(Setting.textbook(options.k, options))
        )
        diagnostics = LazyDiagnostics(tuned, is_self_tuned)
        predictor = Predictor(tuned.best.validator.reference, tuned.best.setting, diagnostics.calibration)
    notes = holdout.findings() if is_self_tuned else []
    return FittedModel(training, predictor, diagnostics, notes, leak_warnings(data))
