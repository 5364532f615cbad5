"""Where output goes. A file is replaced only once its new content is complete."""

import csv
import io
import os
import select
import stat
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from knncli.core.errors import DataError, UsageError

_FORMAT_BY_EXTENSION = {".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "jsonl", ".ndjson": "jsonl"}
_NOT_TEXT = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zip", ".bz2", ".xz")


def format_of(path: str) -> str:
    extension = os.path.splitext(path)[1].lower()
    if extension in _NOT_TEXT:
        raise UsageError(f"-o cannot write {extension} files. Use .csv, .tsv, .json or .jsonl")
    return _FORMAT_BY_EXTENSION.get(extension, "csv")


def same_file(path: str | None, other: str | None) -> bool:
    return bool(
        path and other and os.path.isfile(path) and os.path.isfile(other) and os.path.samefile(path, other)
    )


def refuse_to_replace(path: str | None, inputs: list[str | None]) -> None:
    if any(same_file(path, source) for source in inputs):
        raise UsageError(f"writing {path} would replace the input. Name another file")


def check_still_read(stream: IO[bytes]) -> None:
    """Without a write, a closed pipe goes unnoticed, and an endless input would run on."""
    if hasattr(select, "poll"):
        with suppress(io.UnsupportedOperation):
            poll = select.poll()
            poll.register(stream, 0)
            if any(event & select.POLLERR for _, event in poll.poll(0)):
                raise BrokenPipeError


def holds_only(path: str, rows: int, delimiter: str) -> bool:
    """Whether the file is UTF-8 text of just that many rows, so that writing them back loses nothing."""
    try:
        with open(path, encoding="utf-8", newline="") as file:
            widths = Counter(len(cells) for cells in csv.reader(file, delimiter=delimiter) if cells)
    except (UnicodeDecodeError, csv.Error):
        return False
    return list(widths.values()) == [rows] and min(widths) > 1


@contextmanager
def opened(path: str | None) -> Iterator[IO[bytes]]:
    try:
        if path is None or path == "-":
            if sys.stdout is None:
                raise DataError("standard output is closed")
            yield sys.stdout.buffer
        elif _is_stream(path):
            with open(path, "ab") as stream:
                yield stream
        else:
            with _replacing(os.path.realpath(path)) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"cannot write {path or 'to standard output'}: {error.strerror}") from None


def _is_stream(path: str) -> bool:
    # /dev/stdout may lead to a regular file that the shell has open, which must not be swapped.
    by_descriptor = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return by_descriptor or (os.path.exists(path) and not os.path.isfile(path))


@contextmanager
def _replacing(path: str) -> Iterator[IO[bytes]]:
    draft = os.path.join(os.path.dirname(path), f".knn-{os.urandom(6).hex()}.part")
    mode = None
    if os.path.exists(path):
        open(path, "ab").close()  # a read-only file stays protected
        mode = stat.S_IMODE(os.stat(path).st_mode)
    try:
        with open(draft, "xb") as file:
            if mode is not None:
                os.chmod(draft, mode)
            yield file
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.remove(draft)
