"""Reads and writes Markdown files in the project, and never one outside it."""

import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

from satchel.base import gitignore
from satchel.base.errors import SatchelError
from satchel.base.paths import written
from satchel.memory.document import Document
from satchel.text.encoding import decode, encoding_of

FILE_NAME = ".agent-memory.md"
PROJECT_LINES = 200
MODULE_LINES = 100
MOST_LINES = 500
_MOST_BYTES = 1_000_000
_MOST_LINES_READ = 25_000  # parsing takes its time by the line, however short that is
_ATTEMPTS = 50
_VENDORED = re.compile(
    r"node_modules|bower_components|(site|dist)-packages|__pycache__|\.git|pods"
    r"|_?vendor(ed|s)?|(third|3rd)[-_]?party",
    re.IGNORECASE,
)
_MARKS_OF_ANOTHER_PROJECT = (".git", "pyvenv.cfg")


def limit_of(name: str) -> int:
    return PROJECT_LINES if name == FILE_NAME else MODULE_LINES


def name_of(root: Path, module: str) -> str:
    """The memory file of a folder, which is given from the root or in full."""
    folder = Path(os.path.realpath(root / module))
    if not folder.is_relative_to(root):
        raise SatchelError(f"{module} is outside the project, {root}")
    if not folder.is_dir():
        raise SatchelError(f"there is no folder {module}")
    return (folder / FILE_NAME).relative_to(root).as_posix()


def file_names(root: Path, pattern: str = FILE_NAME) -> Iterator[str]:
    """The project's files of such a name, the root's first."""
    for folder, folders, found in os.walk(root):
        folders[:] = sorted(f for f in folders if f[0] != "." and not _VENDORED.fullmatch(f))
        for file in sorted(found):
            if file[0] == "." and Path(file).match(pattern):
                name = Path(folder, file).relative_to(root).as_posix()
                if not _is_foreign(root, name):
                    yield name


def _is_foreign(root: Path, name: str) -> bool:
    """Whether the file lies among other people's code: vendored, cloned, or ignored by git."""
    folders = PurePosixPath(name).parents[:-1]
    for folder in folders:
        marks = (root / folder / mark for mark in _MARKS_OF_ANOTHER_PROJECT)
        if _VENDORED.fullmatch(folder.name) or any(map(os.path.lexists, marks)):
            return True
    # A user may keep memory files out of git by name, so a neighbour must be ignored too.
    return bool(folders) and all(
        gitignore.is_ignored(root, path) for path in (name, f"{folders[0]}/neighbour")
    )


def located(root: Path, name: str) -> Path:
    """Where the name leads. A link arrives with a clone, so it may only reach other Markdown."""
    if len(name.splitlines()) > 1:
        raise SatchelError(f"{name!r} has a line break in its path, so it is not used")
    if _is_foreign(root, name):
        raise SatchelError(f"{name} is in a vendored or git-ignored folder, so it is not used")
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root):
        raise SatchelError(f"{name} is a link out of the project, so it is not used")
    if path.suffix.lower() != ".md":
        raise SatchelError(f"{name} is a link to something other than Markdown, so it is not used")
    if os.path.lexists(path) and not path.is_file():
        raise SatchelError(f"{name} is not a regular file")
    return path


def read_bytes(root: Path, name: str) -> bytes:
    """The file's content; empty when there is no file."""
    path = located(root, name)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise SatchelError(f"{name} is over {_MOST_BYTES:,} bytes, so it is not used")
        content = path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise SatchelError(f"cannot read {name}: {error.strerror}") from None
    if len(content.splitlines()) > _MOST_LINES_READ:
        raise SatchelError(f"{name} is over {_MOST_LINES_READ:,} lines, so it is not used")
    return content


def _decoded(name: str, content: bytes) -> str:
    try:
        return decode(content)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise SatchelError(f"{name}:{line} is not UTF-8; save the file as UTF-8") from None


def read_text(root: Path, name: str) -> str:
    return _decoded(name, read_bytes(root, name))


def on_text(name: str, content: bytes, change: Callable[[Document], str]) -> bytes:
    """The content after a change to its text, in the encoding that it had."""
    text = _decoded(name, content)
    changed = change(Document(text))
    return content if changed == text else changed.encode(encoding_of(content))


def edit(root: Path, name: str, change: Callable[[Document], str]) -> bytes:
    """As `rewrite`, for a change to the file's text."""
    return rewrite(root, name, lambda content: on_text(name, content, change))


def rewrite(root: Path, name: str, change: Callable[[bytes], bytes]) -> bytes:
    """Applies the change, and returns the new content. The caller holds the project's lock.

    Editors take no lock. When one writes meanwhile, the change is made again on what it wrote.
    """
    path = located(root, name)
    on_disk = base = read_bytes(root, name)
    try:
        for _ in range(_ATTEMPTS):
            content = change(base)
            if content == on_disk:
                return content
            replaced = _swap(path, on_disk, content)
            if replaced is None:
                on_disk = base = read_bytes(root, name)
            elif replaced != on_disk:
                on_disk = content
                base = replaced
            else:
                return content
    except OSError as error:
        raise SatchelError(f"cannot write {name}: {error.strerror}") from None
    raise SatchelError(f"another program keeps writing {name}; try again")


def _swap(path: Path, expected: bytes, content: bytes) -> bytes | None:
    """Replaces the file if it is as expected, and returns what the old file held in the end."""
    # The name is fixed, so that what a killed writer left is cleared by the next.
    partial = path.with_name(f"{path.name}.partial")
    with written(partial, content, 0o666), ExitStack() as stack:
        with partial.open("ab") as new:
            os.fsync(new.fileno())
        if not path.exists():
            if expected:
                return None
            partial.replace(path)
            return expected
        old = stack.enter_context(path.open("r+b", buffering=0))  # Fails on a read-only file.
        status = os.fstat(old.fileno())
        partial.chmod(stat.S_IMODE(status.st_mode))
        if old.read() != expected or not os.path.samestat(status, path.stat()):
            return None
        if os.name == "nt":  # Windows cannot replace a file that is open.
            old.close()
        partial.replace(path)
        if old.closed:
            return expected
        old.seek(0)
        return old.read()
