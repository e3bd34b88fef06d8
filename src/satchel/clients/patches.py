"""The changes in a patch of the `apply_patch` form, which Codex and OpenCode use."""

import re

from satchel.context.items import Change, How, Hunk
from satchel.text.file_paths import joined

BEGINNING = "*** Begin Patch"
_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVE = re.compile(r"\n\*\*\* Move to: (.+)")


def changes_in(patch: str, folder: str) -> list[Change]:
    _, *parts = _FILE.split(patch.replace("\r\n", "\n").rpartition("\n*** End Patch")[0] or patch)
    changes = []
    for verb, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        path = joined(folder, name.strip())
        lines = [line for line in body.strip("\n").split("\n") if not line.startswith("*** ")]
        if verb == "Add":
            changes.append(Change(path, How.WRITE, new="".join(f"{x[1:]}\n" for x in lines)))
        elif verb == "Delete":
            changes.append(Change(path, How.DELETE))
        elif move := _MOVE.match(body):
            target = joined(folder, move[1].strip())
            changes.append(Change(target, How.PATCH, hunks=hunks_in(lines), moved_from=path))
        else:
            changes.append(Change(path, How.PATCH, hunks=hunks_in(lines)))
    return changes


def hunks_in(lines: list[str]) -> tuple[Hunk, ...]:
    groups: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if line.startswith("@@"):
            groups.append((line.removeprefix("@@").strip(), []))
        else:
            groups[-1][1].append(line)
    return tuple(
        Hunk(
            old=tuple(row[1:] for row in rows if not row.startswith("+")),
            new=tuple(row[1:] for row in rows if not row.startswith("-")),
            after=after,
        )
        for after, rows in groups
        if any(rows)
    )
