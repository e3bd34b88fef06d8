"""Which files of a project are searched, and the one way to read them."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from satchel.base import gitignore
from satchel.base.errors import SatchelError
from satchel.text import syntax
from satchel.text.clip import encodable
from satchel.text.encoding import encoding_of

_WIDE_BOMS = (b"\xff\xfe", b"\xfe\xff")
LARGEST_FILE = 1_000_000
MOST_FILES = 100_000
_MINIFIED_SIZE = 5000  # characters in all
_MINIFIED_LINE = 300  # and in the mean line
_NEVER = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__"})


def walk(root: Path) -> dict[str, os.stat_result]:
    """The source files that are not ignored, by their paths in the project. Links are skipped."""
    found: dict[str, os.stat_result] = {}
    pending = [("", gitignore.repository_rules(root))]
    while pending:
        folder, rules = pending.pop()
        entries = dict(_entries(f"{root}/{folder}"))
        if folder and "pyvenv.cfg" in entries:
            continue
        if ".gitignore" in entries:
            rules = gitignore.with_rules(rules, root, folder)
        for name, entry in entries.items():
            path = folder + name
            try:
                if entry.is_dir(follow_symlinks=False):
                    if name not in _NEVER and not gitignore.ignores(rules, f"{path}/"):
                        pending.append((f"{path}/", rules))
                elif _is_source(entry) and not gitignore.ignores(rules, path):
                    found[path] = entry.stat(follow_symlinks=False)
            except OSError:
                continue  # deleted since it was listed
        if len(found) > MOST_FILES:
            raise SatchelError(
                f"{root} has over {MOST_FILES:,} source files; name some in .gitignore"
            )
    return found


def locate(root: Path, file: str | Path) -> str:
    """The path in the project of a file that the user named, relative to the root or absolute."""
    try:
        real = Path(os.path.realpath(root / file))
        if not real.is_relative_to(root):
            raise SatchelError(f"{file} is outside the project, {root}")
        if not real.is_file():
            raise SatchelError(f"there is no file {file}")
    except (OSError, ValueError):
        raise SatchelError(f"{str(file)[:200]!r} is not a usable path") from None
    path = real.relative_to(root).as_posix()
    if gitignore.is_ignored(root, path):
        raise SatchelError(f"{file} is ignored by git")
    return path


def read(root: Path, path: str) -> str:
    """The text, with line feeds alone and no BOM."""
    try:
        if not Path(os.path.realpath(root / path)).is_relative_to(root):
            raise SatchelError(f"{path} is outside the project")
        status = (root / path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise SatchelError(f"{path} is not a file")
        if status.st_size > LARGEST_FILE:
            raise SatchelError(f"{path} is larger than {LARGEST_FILE:,} bytes")
        raw = (root / path).read_bytes()
    except OSError as error:
        raise SatchelError(f"{path}: {error.strerror}") from None
    # Without a BOM, zero bytes mean a binary file and not UTF-16.
    encoding = encoding_of(raw) if raw.startswith(_WIDE_BOMS) else "utf-8-sig"
    text = raw.decode(encoding, errors="replace")
    if "\0" in text:
        raise SatchelError(f"{path} is not UTF-8 text")
    return text.replace("\r\n", "\n")


def read_source(root: Path, path: str) -> str:
    text = read(root, path)
    if len(text) > max(_MINIFIED_SIZE, _MINIFIED_LINE * text.count("\n")):
        raise SatchelError(f"{path} is minified")
    return text


def _entries(folder: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    try:
        with os.scandir(folder) as entries:
            yield from ((e.name, e) for e in entries if encodable(e.name) == e.name)
    except OSError:
        return


def _is_source(entry: os.DirEntry[str]) -> bool:
    return bool(syntax.language(entry.name)) and entry.is_file(follow_symlinks=False)
