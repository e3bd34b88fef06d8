"""A new memory file, and the line that leads a client to it without the proxy."""

from contextlib import suppress
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.memory import files
from satchel.memory.disk import locked, read_state, write_state
from satchel.memory.document import Document
from satchel.text.encoding import decode

TEMPLATE = """\
# Memory

<!-- One list item per entry. Start a line with ">" for what matters most. -->

## Facts and conventions

## Decisions

## Work in progress

## Pitfalls
"""
_STARTED = "started-projects.json"
_WRITE = "To record something for later tasks, run `satchel memory add SECTION TEXT`."
_READ = f"Read {files.FILE_NAME} before you start, and any in the folders that you work in."
# Claude Code loads a file that is named after an @. Codex and OpenCode have to be asked.
_POINTERS = {
    "AGENTS.md": f"{_READ} {_WRITE}",
    "CLAUDE.md": f"Project memory is in @{files.FILE_NAME} and in files of that name in "
    f"subfolders. {_WRITE}",
}


def unpointed(root: Path) -> list[str]:
    """The clients' instruction files that do not mention the memory."""
    found: dict[Path, str] = {}
    for name in _POINTERS:
        with suppress(SatchelError):
            path = files.located(root, name)
            is_memory = path == files.located(root, files.FILE_NAME)
            if files.FILE_NAME not in files.read_text(root, name) and not is_memory:
                found.setdefault(path, name)  # One is often a link to the other.
    return list(found.values())


def point(root: Path, name: str) -> None:
    """Adds the line to one of the files that `unpointed` gives."""

    def append(document: Document) -> str:
        if files.FILE_NAME in document.edited():
            return document.edited()
        return document.extended([*([""] if any(document.lines[-1:]) else []), _POINTERS[name]])

    with locked(root):
        files.edit(root, name, append)


def added_by_init(root: Path) -> list[str]:
    """The files that hold a line of `point`'s, and the memory file if nothing is in it yet."""
    names = []
    for name in (*_POINTERS, files.FILE_NAME):
        with suppress(SatchelError):
            document = Document(files.read_text(root, name))
            if _pointer_lines(document) or document.lines == TEMPLATE.splitlines():
                names.append(name)
    return names


def take_out(root: Path, name: str) -> None:
    """Undoes `init` and `point` in one of those files. One with nothing else in it is deleted."""

    def without(document: Document) -> str:
        drop = _pointer_lines(document)
        drop += [at - 1 for at in drop if at and not document.lines[at - 1]]
        return "" if document.lines == TEMPLATE.splitlines() else document.edited(drop)

    with locked(root):
        if not decode(files.edit(root, name, without)):
            files.located(root, name).unlink(missing_ok=True)


def note_started(root: Path, home: Path) -> None:
    if root not in (known := started_projects(home)):
        write_state(home / _STARTED, {"projects": [*map(str, known), str(root)]})


def started_projects(home: Path) -> list[Path]:
    """The projects in which `init` has run."""
    return [Path(root) for root in read_state(home / _STARTED).get("projects", [])]


def _pointer_lines(document: Document) -> list[int]:
    return [at for at, line in enumerate(document.lines) if line in _POINTERS.values()]
