"""Draw docs/terminal.svg from what knn prints on a terminal. Run it from the project folder, on Unix."""

import io
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

COMMANDS = [
    "knn predict sample_data/trees.csv -t age -q oak,125,21,9 -k 3 --explain --quiet",
    'knn recommend sample_data/films.csv "the post" -k 3 --quiet',
]


def on_terminal(command):
    ours, theirs = pty.openpty()
    environment = {"TERM": "xterm-256color", "COLUMNS": "88", "PYTHONUTF8": "1"}
    subprocess.run(
        [sys.executable, "-m", "knncli", *shlex.split(command)[1:]],
        stdout=theirs,
        env=environment,
        check=True,
    )
    os.close(theirs)
    screen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 1 << 16):
            screen += chunk
    return screen.decode().replace("\r", "").strip("\n")


console = Console(record=True, width=88, file=io.StringIO())
console.print(Text("\n\n").join(Text(f"$ {line}\n") + Text.from_ansi(on_terminal(line)) for line in COMMANDS))
# The stock template fetches a web font.
start, stop = CONSOLE_SVG_FORMAT.index("@font-face"), CONSOLE_SVG_FORMAT.index(".{unique_id}-matrix")
template = CONSOLE_SVG_FORMAT[:start] + CONSOLE_SVG_FORMAT[stop:]
template = template.replace("<svg ", '<svg xml:space="preserve" ', 1)
Path("docs/terminal.svg").write_text(
    console.export_svg(title="", code_format=template, unique_id="knn"), "utf-8"
)
