"""Which files of a project are searched, and the one way to read them."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from satchel.base import gitignore
from satchel.base.errors import SatchelError
from satchel.catalog.reading import inside, read_text
from satchel.text import syntax
from satchel.text.clip import encodable

MOST_FILES = 100_000
_MINIFIED_SIZE = 5000  # characters in all
_MINIFIED_LINE = 300  # and in the mean line
_NEVER = frozenset({".git", ".hg", ".svn", "node_modules", "__pycache__"})


def walk(root: Path) -> dict[str, os.stat_result]:
    """The source files that are not ignored, by their paths in the project. Links are skipped."""
    found = {}
    pending = [("", gitignore.repository_rules(root))]
    while pending:
        folder, rules = pending.pop()
        _, folders, files = next(os.walk(root / folder), ("", [], []))
        if folder and "pyvenv.cfg" in files:
            continue
        if ".gitignore" in files:
            rules = gitignore.with_rules(rules, root, folder)
        for name in {*folders, *filter(syntax.language, files)} - _NEVER:
            path = folder + name
            with suppress(OSError):  # it was deleted since it was listed
                status = os.lstat(f"{root}/{path}")
                if stat.S_ISDIR(status.st_mode) and not gitignore.ignores(rules, f"{path}/"):
                    pending.append((f"{path}/", rules))
                elif stat.S_ISREG(status.st_mode) and not gitignore.ignores(rules, path):
                    found[path] = status
        if len(found) > MOST_FILES:
            raise SatchelError(f"{root} has over {MOST_FILES:,} source files; ignore some in git")
    return {path: status for path, status in found.items() if encodable(path) == path}


def locate(root: Path, file: str | Path) -> str:
    """The path in the project of a file that the user named, relative to the root or absolute."""
    real = inside(root, root / file)
    if real is None:
        raise SatchelError(f"{file} is outside the project, {root}")
    if not os.path.isfile(real):  # noqa: PTH113 - never raises
        raise SatchelError(f"there is no file {file}")
    path = real.relative_to(root).as_posix()
    if gitignore.is_ignored(root, path):
        raise SatchelError(f"{file} is ignored by git")
    return path


def read(root: Path, path: str) -> str:
    return read_text(root, path, "project", errors="replace")


def read_source(root: Path, path: str) -> str:
    text = read(root, path)
    if len(text) > max(_MINIFIED_SIZE, _MINIFIED_LINE * text.count("\n")):
        raise SatchelError(f"{path} is minified")
    return text
