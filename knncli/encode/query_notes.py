"""Count the missing, unseen and unparsed cells over all the batches of queries, and report them once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from knncli.core.report import Reporter
from knncli.core.wording import listed, quoted
from knncli.encode.features import Column

MOST_EXAMPLES = 100  # kept per column, so that an endless stream needs no more memory
FEWEST_FOR_WARNING = 5  # queries; in fewer, a column may hold nothing of use by chance


class QueryNotes:
    """Everything here is keyed by column name."""

    def __init__(self) -> None:
        self._given_rows = Counter[str]()
        self._missing_rows = Counter[str]()
        self._unseen_rows = Counter[str]()
        self._unparsed_cells: dict[str, set[str]] = defaultdict(set)
        self._unseen_cells: dict[str, set[str]] = defaultdict(set)
        self._doubts: dict[str, str] = {}

    def add(self, columns: Sequence[Column], given: Collection[int]) -> None:
        """One batch. `given` has the training positions of the columns that the queries have."""
        for column in columns:
            name = column.feature.name
            self._missing_rows[name] += column.missing_count
            if column.feature.position in given:
                self._given_rows[name] += column.values.shape[0]
            if column.doubt:
                self._doubts.setdefault(name, column.doubt)
            if not column.oddities:
                continue
            if column.feature.is_numeric:
                examples = self._unparsed_cells[name]
            else:
                examples = self._unseen_cells[name]
                self._unseen_rows[name] += column.oddities.total()
            examples.update(list(column.oddities)[: MOST_EXAMPLES - len(examples)])

    def report(self, reporter: Reporter, *, skips_missing: bool) -> None:
        missing = [f"{name} ({count:,})" for name, count in self._missing_rows.most_common() if count]
        if missing:
            fate = "not compared" if skips_missing else "as in training"
            reporter.detail(f"missing in the queries, {fate}: {listed(missing, 4)}")
        if self._unseen_cells:
            reporter.note(f"categories that training has not seen: {_examples(self._unseen_cells)}")
        if self._unparsed_cells:
            examples = _examples(self._unparsed_cells)
            reporter.warn(f"query cells that are no number or date were read as missing: {examples}")
        for name, doubt in self._doubts.items():
            reporter.warn(f"{name}: {doubt}")
        useless = [
            name
            for name, rows in self._given_rows.items()
            if FEWEST_FOR_WARNING <= rows <= self._missing_rows[name] + self._unseen_rows[name]
        ]
        if useless:
            reporter.warn(f"every query is missing or new to training in {listed(useless, 4)}")


def _examples(cells_by_column: dict[str, set[str]]) -> str:
    phrases = (f"{name} {listed(map(quoted, sorted(cells)), 2)}" for name, cells in cells_by_column.items())
    return listed(phrases, 3)
