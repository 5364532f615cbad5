"""What there is to say about predictions besides the predictions: doubts, ties and the score."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints, Targets
from knncli.core.options.predicting import PredictOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed
from knncli.encode.dataset import Dataset
from knncli.model.answering import are_zero_vectors
from knncli.model.predictions import Predictions
from knncli.render.predictions import Batch

if TYPE_CHECKING:
    from knncli.api.query_scores import QueryScores

NAMED = 5  # queries in one note
ORDINARY_SHARE = 0.05  # among many queries a few are always far or tied; more than this casts doubt


@dataclass
class Mentions:
    """A count of queries, and the first few by number."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def add(self, numbers: Ints, more: Ints | None = None) -> None:
        """numbers: (queries,). `more` is a count to show beside each."""
        self.count += len(numbers)
        for at, number in enumerate(numbers[: NAMED - len(self.first)]):
            self.first.append(f"{number}" + ("" if more is None else f" ({more[at]:,} more)"))

    def __str__(self) -> str:
        return f"{'query' if self.count == 1 else 'queries'} {listed(self.first, NAMED, self.count)}"


def _are_far(batch: Batch, nearest: Floats) -> Bools:
    """nearest: (answered,). A forecast lies past the training rows by design, as far as was validated."""
    model = batch.model
    far = nearest > model.diagnostics.far
    if far.any() and model.is_self_tuned and (forward := model.diagnostics.forward) is not None:
        times = batch.queries.values[forward.feature][batch.rows][batch.answered]
        far &= ~((times > forward.last) & (nearest <= forward.far))
    return far


class Remarks:
    def __init__(
        self, data: Dataset, options: PredictOptions, reporter: Reporter, *, mentions_ties: bool
    ) -> None:
        self._data, self._options, self._reporter = data, options, reporter
        self._mentions_ties = mentions_ties and options.lists_neighbours
        self._empty = Mentions()  # with nothing to compare
        self._far = Mentions()
        self._zero = Mentions()  # zero vectors, under cosine
        self._tied = Mentions()  # whose vote was tied
        self._unlisted = Mentions()  # with rows that tie with the last neighbour listed
        self._answered, self._label = 0, ""
        self._scores: QueryScores | None = None

    def observe(self, batch: Batch) -> None:
        asked, answers, name = batch.queries, batch.answers, self._options.prediction_column
        self._label = self._label or asked.label
        if batch.offset + batch.rows.start == 0 and not self._options.fill and name in batch.echoed_names:
            self._reporter.note(f"the queries have a column '{name}'; beside it, the new one is '{name}.2'")
        if not self._options.fill and len(batch.answered) < len(batch):
            self._empty.add(np.delete(batch.numbers, batch.answered))
        if answers is None:
            return
        self._answered += len(batch.answered)
        self._observe_doubts(batch, answers)
        if asked.truth is not None and self._reporter.listening:
            self._score(answers, asked.truth[batch.rows][batch.answered])

    def _observe_doubts(self, batch: Batch, answers: Predictions) -> None:
        numbers, encoder = batch.numbers[batch.answered], batch.model.encoder
        if answers.nearest.any():
            self._far.add(numbers[_are_far(batch, answers.nearest)])
        if answers.tied is not None:
            self._tied.add(numbers[answers.tied])
        if answers.more_tied is not None and self._mentions_ties:
            self._unlisted.add(numbers[answers.more_tied > 0], answers.more_tied[answers.more_tied > 0])
        if encoder.metric.definition.is_angular and (at_one := np.isclose(answers.nearest, 1)).any():
            rows = batch.answered[at_one] + batch.rows.start
            self._zero.add(numbers[at_one][are_zero_vectors(encoder, batch.queries.values, rows)])

    def _score(self, answers: Predictions, truth: Targets) -> None:
        if self._scores is None:
            from knncli.api import query_scores

            self._scores = query_scores.QueryScores(self._data)
        self._scores.add(answers, truth)

    def report(self) -> None:
        reporter = self._reporter
        if self._options.fill:
            reporter.note(f"filled {counted(self._answered, 'cell')}")
        if self._empty.count:
            reporter.note(f"no prediction for {self._empty}: no usable value to compare")
        if self._zero.count:
            reporter.warn(
                f"{self._zero}: a zero vector has no direction, so under cosine every row is as near"
            )
        for mentions, doubt in (
            (self._far, "much farther from the training rows than they are from each other"),
            (self._tied, "the vote was tied, and went to the nearer class"),
        ):
            if mentions.count:
                say = reporter.warn if mentions.count > ORDINARY_SHARE * self._answered else reporter.note
                say(f"{mentions}: {doubt}")
        if self._unlisted.count:
            reporter.note(
                f"more rows tie with the last neighbour listed, and share its vote: {self._unlisted}"
            )
        if self._scores is not None:
            self._scores.report(self._label, reporter)
