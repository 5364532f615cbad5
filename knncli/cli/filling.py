"""Write a filled table, for impute and for predict --fill: in its file's own form wherever that can be."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from knncli.cli.destination import format_of, same_file, write_all
from knncli.cli.running import Run
from knncli.core.errors import UsageError
from knncli.core.frozen import frozen

if TYPE_CHECKING:
    from knncli.read.table import Table
    from knncli.render.filled import FilledCells


@frozen
class Filling:
    path: str  # of the table
    output: str | None
    keeps_form: bool  # whether the options leave the output's columns and format to the file
    in_place: bool

    @staticmethod
    def of(path: str, given: dict[str, Any], may_keep_form: bool) -> "Filling":
        """`given` holds the command's options. `may_keep_form` is false if they add or drop columns."""
        output = given["output"]
        in_place = may_keep_form and same_file(output, path)
        keeps_form = may_keep_form and (in_place or not given["format"])
        if in_place and given["format"] not in (None, format_of(output)):
            raise UsageError(f"filling {path} in place would change its format. Name another file with -o")
        return Filling(path, output, keeps_form, in_place)

    @property
    def protected(self) -> list[str | None]:
        """The inputs that -o must not replace."""
        return [] if self.in_place else [self.path]

    def origin(self, run: Run) -> Any:
        """What to read the table from."""
        from knncli.model.saved.container import is_model_file
        from knncli.read.original import Original

        is_held = self.keeps_form and run.format in ("csv", "tsv") and not is_model_file(self.path)
        return Original.of(self.path) if is_held else self.path

    def wrote_back(self, run: Run, origin: Any, table: "Table", fills: Sequence["FilledCells"]) -> bool:
        """Write the file with just those cells changed. False if the caller must write a new table."""
        from knncli.read.original import Original
        from knncli.render.filled import rewritten

        # The name of the output can ask for tabs, or for none.
        is_named = (self.output or "").lower().endswith((".csv", ".tsv", ".tab"))
        converts = is_named and not self.in_place and (run.format == "tsv") != (table.delimiter == "\t")
        data = rewritten(origin, table, fills) if isinstance(origin, Original) and not converts else None
        if self.in_place and not (data is not None and origin.is_plain_file):
            raise UsageError(
                f"filling {self.path} in place would change its format. Name another file with -o"
            )
        if data is not None:
            write_all(run.stream, data)
        return data is not None
