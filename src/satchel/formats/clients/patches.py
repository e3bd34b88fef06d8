"""The changes in a patch of the `apply_patch` form, which Codex and OpenCode use."""

import re

from satchel.context.items import Change
from satchel.text.file_paths import joined

BEGINNING = "*** Begin Patch"
_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVE = re.compile(r"\n\*\*\* Move to: (.+)")
_MARK = re.compile(r"\n\*\*\* .*")


def changes_in(patch: str, folder: str) -> list[Change]:
    _, *parts = _FILE.split(patch.replace("\r\n", "\n").rpartition("\n*** End Patch")[0] or patch)
    changes = []
    for verb, name, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = joined(folder, name.strip())
        body = _MARK.sub("", text).rstrip("\n")
        if verb == "Add":
            changes.append(Change(path, new=(body.replace("\n+", "\n") + "\n")[1:], whole=True))
        elif verb == "Delete":
            changes.append(Change(path, whole=True))
        elif move := _MOVE.match(text):
            changes.append(Change(path, whole=True))
            changes += _hunks(joined(folder, move[1].strip()), body)
        else:
            changes += _hunks(path, body)
    return changes


def _hunks(path: str, body: str) -> list[Change]:
    """A change for each hunk that adds or removes a line; at least one, to name the file."""
    changes = []
    for hunk in re.split(r"\n@@.*", body):
        rows = hunk.split("\n")[1:]
        if any(row.startswith(("+", "-")) for row in rows):
            old = "\n".join(row[1:] for row in rows if not row.startswith("+"))
            new = "\n".join(row[1:] for row in rows if not row.startswith("-"))
            changes.append(Change(path, old, new))
    return changes or [Change(path)]
