"""Hand over a source's text as UTF-8 bytes, a chunk at a time."""

import codecs
import time
from collections.abc import Iterator
from typing import BinaryIO

from knncli.core.errors import DataError
from knncli.read.source import CHUNK_BYTES, Source, unreadable_as_error

PATIENCE = 0.1  # seconds that a row from a slow producer may wait for company
Chunk = tuple[bytes, bool]  # the bytes, and whether they are the last


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def chunks(source: Source, encoding: str, *, promptly: bool) -> Iterator[Chunk]:
    """With `promptly`, bytes are handed over as they come, not once a chunk is full."""
    raw = _as_they_come(source) if promptly else _full_chunks(source)
    return raw if is_utf8(encoding) else _recoded(raw, source.name, encoding)


def _full_chunks(source: Source) -> Iterator[Chunk]:
    last = False
    while not last:
        with unreadable_as_error(source.name):
            size = CHUNK_BYTES if source.size is None else _to_a_line_end(source.stream)
            data = source.stream.read(size)
        last = len(data) < size
        yield data, last


def _to_a_line_end(file: BinaryIO) -> int:
    """The size of a chunk that leaves no part of a line over, and so is never copied."""
    start = file.tell()
    file.seek(start + CHUNK_BYTES)
    rest = file.readline(CHUNK_BYTES // 64)
    file.seek(start)
    return CHUNK_BYTES + len(rest)


def _as_they_come(source: Source) -> Iterator[Chunk]:
    import queue
    import threading

    arrived: queue.Queue[bytes | Exception] = queue.Queue(64)

    def pump() -> None:
        try:
            with unreadable_as_error(source.name):
                while piece := source.stream.read1(1 << 16):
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
        yield bytes(gathered), not piece
        if isinstance(piece, Exception):
            raise piece


def _recoded(raw: Iterator[Chunk], name: str, encoding: str) -> Iterator[Chunk]:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for data, last in raw:
            text = decoder.decode(data, last)
            line += text.count("\n")
            yield text.encode(), last
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(encoding, "ignore").count("\n")
        raise DataError(f"{name}, line {line}: the text is not {encoding}. Check --encoding") from None


def line_count(data: bytes) -> int:
    """How many lines end in it."""
    return data.count(b"\n") + data.count(b"\r") - data.count(b"\r\n")


def decoded(data: bytes, name: str, first_line: int) -> str:
    """The text, or an error that names the line of the first byte that is no text."""

    def place(offset: int) -> str:
        return f"{name}, line {first_line + line_count(data[:offset])}"

    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        example = "utf-16" if b"\0" in data else "cp1252"
        raise DataError(
            f"{place(error.start)}: this is not UTF-8 text. Name its encoding, such as --encoding {example}"
        ) from None
    if (nul := data.find(b"\0")) >= 0:
        raise DataError(f"{place(nul)}: a NUL byte is not text. Remove it, or try --encoding utf-16")
    return text
