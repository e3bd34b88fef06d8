"""Reads the files that a user or a model names, or says in one line why not."""

import json
import os
from pathlib import Path
from typing import Any

from satchel.base.errors import SatchelError
from satchel.text.encoding import decode

_LARGEST_TEXT = 1_000_000
_WIDE_BOMS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")


def inside(folder: Path, path: Path) -> Path | None:
    """Where the path leads, links followed, unless that is outside the folder."""
    try:
        real = Path(os.path.realpath(path))
    except ValueError:
        return None
    return real if real.is_relative_to(folder) else None


def read_text(folder: Path, file: str, owner: str, errors: str = "strict") -> str:
    """The text of a file in the folder of a skill or a project, with no CRLF and no BOM."""
    path = inside(folder, folder / file)
    if path is None:
        raise SatchelError(f"{file} is outside the {owner}")
    if not os.path.isfile(path):  # noqa: PTH113 - never raises
        raise SatchelError(f"{file} is not a file of the {owner}")
    raw = _read(path, file, _LARGEST_TEXT)
    try:
        # Without a BOM, zero bytes mean a binary file and not UTF-16.
        text = (
            decode(raw, errors) if raw.startswith(_WIDE_BOMS) else raw.decode("utf-8-sig", errors)
        )
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise SatchelError(f"{file} is not UTF-8 text")
    return text.replace("\r\n", "\n")


def read_json(path: Path, most_bytes: int | None = None) -> Any:
    try:
        return json.loads(_read(path, str(path), most_bytes))
    except (ValueError, RecursionError) as error:
        raise SatchelError(f"{path} is not valid JSON: {error}") from None


def _read(path: Path, label: str, most_bytes: int | None) -> bytes:
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes and most_bytes + 1)
    except OSError as error:
        raise SatchelError(f"cannot read {label}: {error.strerror}") from None
    if most_bytes and len(raw) > most_bytes:
        raise SatchelError(f"{label} is larger than {most_bytes:,} bytes")
    return raw
