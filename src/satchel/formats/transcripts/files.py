"""Open a file and hand it to the reader that its content calls for."""

import json
import lzma
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import zstandard

from satchel.formats.known_clients import any_client, known_clients
from satchel.formats.transcripts import opencode, opencode_db
from satchel.formats.transcripts.records import Record, ShapeError, get, parse, records
from satchel.formats.transcripts.runs import Run, TranscriptError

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
# Each has `recognises(record)` and `read(path, records, problems)`.
_LOG_READERS = [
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
            encoding = json.detect_encoding(file.read(4))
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

    problems: list[str] = []
    source: Iterator[Record] = records(chain(opening, text), problems)
    for _, record in records(opening, []):
        for reader in _LOG_READERS:
            if reader.recognises(record):
                run: Run = reader.read(path, source, problems)
                return run
    raise TranscriptError(_FOREIGN)


def _export(path: str, text: str) -> Run:
    """The one JSON document that `opencode export` prints."""
    try:
        document = next(parse(text))
        if not opencode.recognises(document):
            raise TranscriptError(_FOREIGN)
        run = opencode.read(path, get(document["info"], "id", str), document["messages"], [])
        return replace(run, parent=get(document["info"], "parentID", str))
    except ShapeError as error:
        raise TranscriptError(str(error)) from None
