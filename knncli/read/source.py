"""Open a path or standard input, unwrap its compression, and hand over UTF-8 bytes in chunks."""

import codecs
import io
import os
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from knncli.core.errors import DataError
from knncli.core.memory import require_memory
from knncli.core.wording import listed

CHUNK_BYTES = 4 << 20
PATIENCE = 0.1  # seconds that a row from a slow producer may wait for company
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh91AY": "bz2", b"\xfd7zXZ": "lzma"}


@dataclass(frozen=True)
class Source:
    name: str
    stream: Any
    kind: str = "text"  # or "workbook" or "parquet"
    size: int | None = None  # known for a plain file, whose bytes can be read again from `path`
    path: str | None = None
    live: bool = False  # a pipe, which may be slow or endless


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    with ExitStack() as stack:
        if path == "-":
            if sys.stdin is None:
                raise DataError("standard input is closed")
            stream: Any = sys.stdin.buffer
            source = Source(
                "standard input", stream if hasattr(stream, "peek") else io.BufferedReader(stream), live=True
            )
        else:
            try:
                stream = open(path, "rb")  # noqa: SIM115
            except OSError as error:
                raise DataError(f"cannot read {path}: {error.strerror}") from None
            status = os.fstat(stream.fileno())
            if stat.S_ISREG(status.st_mode):
                stack.enter_context(stream)
                source = Source(path, stream, size=status.st_size, path=os.path.realpath(path))
            else:
                source = Source(path, stream, live=True)  # closing would wait for a thread blocked in read
        with unreadable_as_error(source.name):
            source = _unwrapped(source)
        yield source


@contextmanager
def unreadable_as_error(name: str) -> Iterator[None]:
    """Each decompressor and workbook reader has its own exceptions for a damaged file."""
    try:
        yield
    except (DataError, MemoryError):
        raise
    except Exception as error:
        raise DataError(f"cannot read {name}: {error or 'the file is damaged'}") from None


def _unwrapped(source: Source, depth: int = 0) -> Source:
    start = source.stream.peek(8)[:8]
    if depth > 2:
        raise DataError(f"{source.name} has too many layers of compression")
    for magic, module in _COMPRESSORS.items():
        if start.startswith(magic):
            inner = __import__(module).open(source.stream)
            return _unwrapped(Source(source.name, inner, live=source.live), depth + 1)
    if start.startswith(b"PAR1") and not start[4:5].isalnum() and start[4:5] not in b",;\t_":
        return replace(source, stream=_seekable(source), kind="parquet")
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return replace(source, stream=_seekable(source), kind="workbook")
    if not start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return source
    import zipfile

    stream = _seekable(source)
    archive = zipfile.ZipFile(stream)
    files = [file for file in archive.infolist() if not file.is_dir()]
    require_memory(2 * sum(file.file_size for file in files), source.name)
    if any(file.filename.startswith("xl/workbook.") or file.filename == "content.xml" for file in files):
        return replace(source, stream=stream, kind="workbook")
    names = [file.filename for file in files if not os.path.basename(file.filename).startswith(".")]
    tables = [name for name in names if not os.path.basename(name).lower().startswith(("readme", "licen"))]
    if len(tables) != 1:
        raise DataError(
            f"{source.name} must hold one table, but holds {listed(names) or 'nothing'}. Unzip it"
        )
    return _unwrapped(Source(source.name, archive.open(tables[0])), depth + 1)


def _seekable(source: Source) -> Any:
    if source.size is not None:
        return source.stream
    whole = io.BytesIO()
    while chunk := source.stream.read(CHUNK_BYTES):
        require_memory(4 * whole.write(chunk) + 4 * whole.tell(), source.name)
    return whole


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def chunks(source: Source, encoding: str, *, promptly: bool) -> Iterator[bytes]:
    """With `promptly`, a pipe's bytes are handed over as they come, not once a chunk is full."""

    def read() -> bytes:
        with unreadable_as_error(source.name):
            return (
                source.stream.read1(CHUNK_BYTES)
                if promptly and source.live
                else source.stream.read(CHUNK_BYTES)
            )

    raw = iter(read, b"")
    raw = _as_they_come(raw) if promptly and source.live else raw
    return raw if is_utf8(encoding) else _recoded(raw, source.name, encoding)


def _as_they_come(pieces: Iterator[bytes]) -> Iterator[bytes]:
    import queue
    import threading

    arrived: queue.Queue[bytes | Exception] = queue.Queue(64)

    def pump() -> None:
        try:
            for piece in pieces:
                arrived.put(piece)
            arrived.put(b"")
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=pump, daemon=True).start()
    wanted = 1 << 16  # small at first, so that `head` has its lines at once
    while True:
        gathered, piece, deadline = bytearray(), arrived.get(), time.monotonic() + PATIENCE
        while isinstance(piece, bytes) and piece:
            gathered += piece
            if len(gathered) >= wanted:
                wanted = min(4 * wanted, CHUNK_BYTES)
                break
            try:
                piece = arrived.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                break
        if gathered:
            yield bytes(gathered)
        if isinstance(piece, Exception):
            raise piece
        if not piece:
            return


def _recoded(raw: Iterator[bytes], name: str, encoding: str) -> Iterator[bytes]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for chunk in raw:
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text.encode()
        decoder.decode(b"", final=True)
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "ignore").count("\n")
        raise DataError(f"{name}, line {line}: the text is not {encoding}. Check --encoding") from None


def decoded(data: bytes, name: str, first_line: int) -> str:
    try:
        if b"\0" in data:
            raise UnicodeDecodeError("utf-8", data, data.index(b"\0"), len(data), "NUL")
        return data.decode()
    except UnicodeDecodeError as error:
        line = first_line + len((data[: error.start] + b".").splitlines()) - 1
        guess = "utf-16" if b"\0" in data else "cp1252"
        raise DataError(
            f"{name}, line {line}: this is not UTF-8 text. Name its encoding, such as --encoding {guess}"
        ) from None
