"""How the steps tell the user what they inferred, without printing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class Reporter:
    """Keeps the notes. The command line overrides this to show them as they come."""

    listening = True  # False spares the work that serves only a note

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []

    def note(self, text: str) -> None:
        self.notes.append(text)

    def note_each(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.note(text)

    def warn(self, text: str) -> None:
        """Doubt about an answer. Unlike a note it survives --quiet, and --strict makes it a failure."""
        self.warnings.append(text)

    def result(self, lines: list[str]) -> None:
        """Figures that are not data, such as a score."""
        self.notes.append("\n".join(lines))

    def detail(self, text: str) -> None:
        """A line that only --verbose shows."""

    @contextmanager
    def stage(self, label: str, total: float | None = None) -> Iterator[None]:
        """Work that may take long; `advance` counts towards `total`."""
        yield

    def advance(self, amount: float) -> None:
        """Part of the current stage is done."""
