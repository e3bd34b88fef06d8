"""Open a file and hand it to the reader that its content calls for."""

import lzma
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import zstandard

from satchel.formats.known_clients import any_client, known_clients
from satchel.formats.transcripts import opencode, opencode_db
from satchel.formats.transcripts.records import ShapeError, get, parse, records
from satchel.formats.transcripts.runs import Run, TranscriptError
from satchel.text.encoding import encoding_of

MAX_BYTES = 2**30
"""The largest transcript that is read, unpacked. A long session takes some tens of megabytes."""

# By the bytes that a packed file starts with. Codex packs its own rollouts with zstd.
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": zstandard.open,
}
_DOCUMENT = re.compile(r'\s*\{\s*"(info|messages)"\s*:')
_OPENING_LINES = 1000
_FOREIGN = f"not a transcript of {any_client('title')}"
# Each has `recognises(record)`, and a `Reader(path)` that has `run`, `take(record)` and `finish()`.
_LOG_FORMATS = [
    import_module(f".{client.name.replace('-', '_')}", __package__)
    for client in known_clients()
    if client.logs
]


def read(path: Path, session: str = "") -> Iterator[Run]:
    """The runs in a transcript, plain, xz or zstd, or in OpenCode's database, or its one `session`.

    A broken line is skipped and named in the run's `problems`. A file that cannot be read at all
    raises `TranscriptError`, once iteration starts.
    """
    with _opened(path) as text:
        yield from [_run(str(path), text)] if text else opencode_db.read(path, MAX_BYTES, session)


def sessions_in(path: Path) -> list[tuple[str, str, str]]:
    """As `opencode_db.sessions_in`. A file of one session gives only its first folder."""
    with _opened(path) as text:
        if not text:
            return opencode_db.sessions_in(path)
        opening = (record for _, record in records(islice(text, _OPENING_LINES), []))
        holders = (each.get("payload", each) for each in opening)
        folders = (each.get("cwd") for each in holders if isinstance(each, dict))
        return [("", next((folder for folder in folders if isinstance(folder, str)), ""), "")]


@contextmanager
def _opened(path: Path) -> Iterator[TextIO | None]:
    """The file's text, unpacked. None for a database."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise TranscriptError("not a regular file")
        with path.open("rb") as file:
            magic = file.read(len(opencode_db.MAGIC))
        if magic == opencode_db.MAGIC:
            yield None
            return
        unpack = next((how for start, how in _UNPACKERS.items() if magic.startswith(start)), None)
        if (_unpacked_size(path, unpack) if unpack else path.stat().st_size) > MAX_BYTES:
            raise TranscriptError(f"larger than the limit of {MAX_BYTES:,} bytes")
        with (unpack or open)(path, "rb") as file:
            encoding = encoding_of(file.read(4))
        with (unpack or open)(path, "rt", encoding=encoding, errors="replace") as text:
            yield text
    except OSError as error:
        raise TranscriptError(f"cannot read the file: {error.strerror or error}") from None
    except (EOFError, lzma.LZMAError, zstandard.ZstdError):
        raise TranscriptError("the compressed data is truncated or damaged") from None


def _unpacked_size(path: Path, unpack: Callable[..., Any]) -> int:
    """Measured without keeping any of it, and no further than the limit."""
    with unpack(path, "rb") as file:
        return int(file.seek(MAX_BYTES + 1))


def _run(path: str, text: TextIO) -> Run:
    opening = list(islice(text, _OPENING_LINES))
    head = "".join(opening)
    if not head.strip():
        raise TranscriptError("the file is empty")
    if _DOCUMENT.match(head):
        return _export(path, head + text.read())

    for _, record in records(opening, []):
        for log_format in _LOG_FORMATS:
            if log_format.recognises(record):
                return _read_log(log_format.Reader(path), chain(opening, text))
    raise TranscriptError(_FOREIGN)


def _read_log(reader: Any, lines: Iterator[str]) -> Run:
    run: Run = reader.run
    for number, record in records(lines, run.problems):
        try:
            reader.take(record)
        except ShapeError as error:
            run.problems.append(f"line {number}: {error}")
    reader.finish()
    return run


def _export(path: str, text: str) -> Run:
    """The one JSON document that `opencode export` prints."""
    try:
        document = next(parse(text))
        if not opencode.recognises(document):
            raise TranscriptError(_FOREIGN)
        info = document["info"]
        session = get(info, "id", str)
        return opencode.read(path, session, get(info, "parentID", str), document["messages"])
    except ShapeError as error:
        raise TranscriptError(str(error)) from None
