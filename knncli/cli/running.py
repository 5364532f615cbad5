"""What every command does around its own work: report, and write the result."""

import io
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import IO, TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from knncli.cli.console import ConsoleReporter, is_terminal
from knncli.cli.destination import check_still_read, format_of, refuse_to_replace, write_all
from knncli.core.errors import UsageError
from knncli.core.files import opened
from knncli.core.frozen import frozen
from knncli.core.options.running import RunOptions
from knncli.core.threads import limited_to
from knncli.render.literal import harmless

if TYPE_CHECKING:
    from knncli.render.grid import View
    from knncli.render.result_table import ResultTable

ROWS_ON_A_SCREEN, ROWS_IN_A_TABLE = 20, 1000


@frozen
class Run:
    keywords: dict[str, Any]  # the options that were given, as the Python function takes them
    reporter: ConsoleReporter
    format: str
    stream: IO[bytes]
    most_rows: int

    @property
    def nests(self) -> bool:
        return self.format in ("json", "jsonl")

    def write(self, results: Iterable["ResultTable"]) -> None:
        """As data. Each command draws its own tables, through `show`."""
        from knncli.render.delimited import delimited
        from knncli.render.records import json_array, json_lines

        if self.nests:
            self.write_text((json_array if self.format == "json" else json_lines)(results))
        else:
            self.write_text(delimited(results, "\t" if self.format == "tsv" else ","))

    def show(self, draw: Callable[["View"], Iterable[Any]]) -> None:
        """Print what `draw` makes for a screen of this size. None stands for work that shows nothing."""
        from rich.console import Console

        from knncli.render.grid import View

        terminal = is_terminal(self.stream)
        width, lines = shutil.get_terminal_size() if terminal else (80, 0)
        height = lines if lines and self.most_rows == ROWS_ON_A_SCREEN else None
        console = Console(
            file=io.StringIO(),
            width=width,
            force_terminal=terminal,
            markup=False,
            emoji=False,
            highlight=False,
        )
        for drawing in draw(View(width, self.most_rows, height)):
            if drawing is None:
                check_still_read(self.stream)
                continue
            with console.capture() as captured:
                console.print(drawing, crop=False)
            self._send(re.sub(" +\n", "\n", captured.get()))  # a wrapped line ends in a space
            self.reporter.hold_back()  # so that no note splits the table

    def write_text(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self._send(harmless(piece) if is_terminal(self.stream) else piece)

    def _send(self, text: str) -> None:
        if is_terminal(self.stream):
            with self.reporter.cleared():
                self._flush(text)
        else:
            self._flush(text)

    def _flush(self, text: str) -> None:
        write_all(self.stream, text.encode(errors="replace"))


@contextmanager
def running(given: dict[str, Any], inputs: list[str | None]) -> Iterator[Run]:
    """`given` holds a command's options by name; `inputs` are the files that -o must not replace."""
    path, chosen, quiet, verbose = (given.pop(name) for name in ("output", "format", "quiet", "verbose"))
    source_of = click.get_current_context().get_parameter_source
    keywords = {name: value for name, value in given.items() if source_of(name) != ParameterSource.DEFAULT}
    options = RunOptions.of(keywords)
    if inputs.count("-") > 1:
        raise UsageError("only one input can be standard input")
    refuse_to_replace(path, inputs, click.get_current_context().params.get("plot"))
    by_extension = format_of(path or "")
    with (
        opened(path) as stream,
        closing(ConsoleReporter(quiet, verbose)) as reporter,
        limited_to(options.jobs),
    ):
        form = chosen or ("table" if is_terminal(stream) else by_extension)
        yield Run(keywords, reporter, form, stream, ROWS_IN_A_TABLE if chosen else ROWS_ON_A_SCREEN)
    if options.strict and reporter.warnings:
        raise click.exceptions.Exit(1)
