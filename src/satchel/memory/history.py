"""`log`, `diff` and `revert`, over the versions."""

import difflib
from contextlib import suppress
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.memory import files
from satchel.memory.disk import locked
from satchel.memory.versions import FIRST_SEEN, Version, Versions
from satchel.text.encoding import decode


def log(root: Path, versions: Versions) -> list[Version]:
    """Newest first, with the hand edits that nothing had noticed yet."""
    names = dict.fromkeys([*files.names(root), *(version.file for version in versions.all())])
    with locked(root):
        for name in names:
            with suppress(SatchelError):
                versions.notice(name, files.read_bytes(root, name))
    return versions.all()


def diff(root: Path, versions: Versions, first: int | None, second: int | None) -> str:
    known = log(root, versions)
    version = _find(known, first)
    old, new = version.number - 1, version.number
    if second is not None:
        if _find(known, second).file != version.file:
            raise SatchelError(f"versions {first} and {second} are of different files")
        old, new = new, second
    before, after = (
        decode(versions.content(version.file, number), "replace").splitlines()
        for number in (old, new)
    )
    was, now = (f"{version.file} at version {number}" for number in (old, new))
    lines = difflib.unified_diff(before, after, was, now, lineterm="")
    return "".join(f"{line}\n" for line in lines)


def revert(root: Path, versions: Versions, number: int | None) -> str:
    version = _find(log(root, versions), number)
    if number is None and version.action == FIRST_SEEN:
        raise SatchelError(f"{version.file} has no earlier version")
    restored = versions.content(version.file, version.number - (number is None))

    def restore(content: bytes) -> bytes:
        versions.notice(version.file, content)
        return restored

    with locked(root):
        files.rewrite(root, version.file, restore)
        action = f"undo {version.number}" if number is None else f"revert to {number}"
        versions.record(version.file, restored, action, own=False)
    return version.file


def _find(known: list[Version], number: int | None) -> Version:
    found = next((version for version in known if number in (None, version.number)), None)
    if found is None:
        raise SatchelError(
            f"there is no version {number}; see `satchel memory log`"
            if known
            else "this project's memory has no versions yet"
        )
    return found
