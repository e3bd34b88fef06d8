"""Distil and memory on their own."""

import os
from pathlib import Path

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.distill import Distilled, distill
from satchel.memory import Memory

Folder = str | os.PathLike[str]


def distill_text(text: str, max_chars: int = 7000) -> Distilled:
    """What matters in a tool's output: verbatim lines, with every gap marked."""
    if not isinstance(text, str):
        raise SatchelError(f"the text must be a string, not {type(text).__name__}")
    if not isinstance(max_chars, int) or max_chars < 0:
        raise SatchelError(f"max_chars must be a whole number from 0 up, not {max_chars!r}")
    return distill(text, max_chars)


def open_memory(project: Folder, home: Folder | None = None) -> Memory:
    """A project's memory files. Their history is kept in `home`, by default the command line's."""
    return Memory(project_of(project), paths.home() if home is None else folder_of(home))


def folder_of(given: Folder) -> Path:
    if not isinstance(given, str | os.PathLike) or not os.fspath(given) or "\0" in str(given):
        raise SatchelError(f"{given!r} is not a folder's path")
    path = Path(given).expanduser().resolve()
    if path.exists() and not path.is_dir():
        raise SatchelError(f"{path} is not a folder")
    return path


def project_of(given: Folder) -> Path:
    path = folder_of(given)
    if not path.exists():
        raise SatchelError(f"the project folder {path} does not exist")
    return path
