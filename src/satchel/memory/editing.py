"""Makes one change to a memory file: lock, version, archive, write, version."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.memory import archive, files
from satchel.memory.disk import locked
from satchel.memory.document import Document, Entry
from satchel.memory.edits import Edit
from satchel.memory.versions import Origins, Versions
from satchel.text.clip import one_line, printable

Plan = Callable[[Document, Origins], Edit]


@dataclass
class Change:
    file: str
    changed: bool = False
    # The text of each entry that went to the archive, with the reason.
    archived: list[tuple[str, str]] = field(default_factory=list)
    archive: str = ""
    removed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def apply(
    root: Path, versions: Versions, name: str, action: str, plan: Plan, dry_run: bool = False
) -> Change:
    change = Change(name)
    stored: set[tuple[str, str]] = set()

    def attempt(content: bytes) -> bytes:
        text = files.decoded(name, content)
        document = Document(text)
        if document.conflicts:
            line = document.conflicts[0].start + 1
            raise SatchelError(f"{name}:{line} has a merge conflict; resolve it first")
        try:
            origins, versioned = versions.notice(name, content), True
        except SatchelError:
            origins, versioned = {}, False
        edit = plan(document, origins)
        leaving: dict[Entry, str] = dict(edit.archived)
        if not versioned:
            leaving |= dict.fromkeys(edit.removed, "removed")
        change.archived = [(entry.text, reason) for entry, reason in leaving.items()]
        change.removed = [entry.text for entry in edit.removed]
        change.notes = list(edit.notes)
        if dry_run:
            return content
        # The archive is written first, so that a crash in between loses nothing.
        if new := [entry for entry in leaving if (entry.section, entry.text) not in stored]:
            change.archive = archive.store(root, name, new)
            stored.update((entry.section, entry.text) for entry in new)
        change.changed = edit.text != text
        return files.encoded(edit.text, like=content) if change.changed else content

    with locked(root):
        content = files.rewrite(root, name, attempt)
        if change.changed:
            moved = f" ({len(change.archived)} archived)" if change.archived else ""
            try:
                versions.record(name, content, printable(one_line(action, 100)) + moved, own=True)
            except SatchelError as error:
                change.notes.append(f"written, and to be versioned later as a hand edit: {error}")
    return change
