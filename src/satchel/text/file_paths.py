"""Paths as they stand in a log, which may come from any system. Nothing here opens a file."""

import re
from posixpath import join, normpath

_DRIVE = re.compile(r"[A-Za-z]:/")
_TEMPORARY = re.compile(r"(?:/private)?/(?:tmp|var/folders)/|.*/AppData/Local/Temp/")


def is_temporary(path: str) -> bool:
    return bool(_TEMPORARY.match(path))


def is_absolute(path: str) -> bool:
    return path.startswith("/") or bool(_DRIVE.match(path))


def joined(folder: str, path: str) -> str:
    """The path as seen from the folder, which may be empty, with forward slashes."""
    folder = folder.replace("\\", "/")
    path = path.replace("\\", "/")
    return normpath(path if is_absolute(path) or path.startswith("~") else join(folder, path))


def file_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]
