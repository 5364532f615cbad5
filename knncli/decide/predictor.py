"""Answer queries with one setting: the vote, and as much of its working as is asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from knncli.core.ragged import Array
from knncli.decide.answers import Answers
from knncli.decide.explaining import contributions
from knncli.decide.intervals import Calibration, interval_reach
from knncli.decide.settings import Setting
from knncli.decide.voters import Poll, Verdicts, Voters
from knncli.decide.weights import reach
from knncli.encode.features import Values, take


@dataclass(frozen=True)
class Predictor:
    voters: Voters
    setting: Setting
    proba: bool = False
    calibration: Calibration | None = None
    explained_by: Sequence[Values] | None = None  # the training values, if columns are to be explained

    def answer(self, values: Sequence[Values], listing: bool) -> Iterator[tuple[Array, Answers]]:
        """Blocks of answers with their positions, in no particular order."""
        k, weighting = self.setting.k, self.setting.weights

        def answer_block(positions: Array, poll: Poll) -> Answers:
            verdicts = poll.verdicts(np.array([k]), weighting)
            answers = Answers(verdicts.prediction[0], poll.neighbours.distance[poll.neighbours.starts[:-1]])
            if verdicts.shares is not None:
                proba = self._by_class(verdicts) if self.proba else None
                answers = replace(answers, confidence=verdicts.share_of(answers.prediction)[0], proba=proba)
            if self.calibration is not None:
                answers = replace(
                    answers, half_width=self.calibration.half_width(poll, k, answers.prediction)
                )
            return self._with_neighbours(answers, poll, values, positions) if listing else answers

        rows = reach(k, weighting) if self.calibration is None else interval_reach(self.setting)
        return self.voters.poll(values, None, rows, answer_block)

    def _by_class(self, verdicts: Verdicts) -> Array:
        assert verdicts.shares is not None and verdicts.classes is not None
        # An unused slot has class -1, which lands in the spare last column.
        proba = np.zeros((len(verdicts.classes), len(self.voters.class_sizes) + 1))
        np.put_along_axis(proba, verdicts.classes, verdicts.shares[0], axis=1)
        return proba[:, :-1]

    def _with_neighbours(
        self, answers: Answers, poll: Poll, values: Sequence[Values], positions: Array
    ) -> Answers:
        voters, neighbours, k = self.voters, poll.neighbours, self.setting.k
        listing = neighbours.listing(k, voters.index.groups)
        weights = poll.row_weights(k, self.setting.weights) * neighbours.share(k)
        totals = np.bincount(neighbours.query, weights * neighbours.count)
        rows = voters.rows[listing.row]
        adjusted = parts = None
        if poll.trend is not None:
            adjusted = poll.adjusted(voters.levels[listing.row], neighbours.query[listing.entry])
            # Where the prediction was held to the range of the training answers, so is the adjustment.
            levels = np.bincount(neighbours.query, weights * neighbours.count * poll.levels) / totals
            adjusted += (answers.prediction - poll.adjusted(levels))[:, None]
        if self.explained_by is not None:
            asked = [take(column, np.repeat(positions, k)) for column in values]
            found = [take(column, rows.ravel()) for column in self.explained_by]
            parts = contributions(voters.space, asked, found).reshape(*rows.shape, -1)
        return replace(
            answers,
            row=rows,
            distance=listing.distance,
            weight=weights[listing.entry] / totals[:, None],
            adjusted=adjusted,
            more_tied=neighbours.ties_beyond(k),
            contributions=parts,
        )
