"""The record of what was changed in which file. It is written first, so a kill loses nothing.

A settings file may hold a key, so no copy of it is kept: only the characters that were replaced.
"""

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from satchel import paths
from satchel.errors import SatchelError
from satchel.launch.changes.change import Change, Former, made, taken_out
from satchel.launch.changes.files import SettingsFile

Patch = tuple[int, int, str]  # a start, an end, and the text that was there


@dataclass(frozen=True)
class _Record:
    """All the changes to one file."""

    file: Path
    changes: list[tuple[Change, Former]]
    created: list[Path]  # the file and its folders, if they were not there; the deepest first
    before: str  # the hashes of the text
    after: str
    patches: list[Patch]  # in this order, they turn the text after into the text before

    def undone(self, text: str) -> str:
        if _hash(text) == self.before:
            return text
        if _hash(text) == self.after:
            for start, end, old in self.patches:
                text = text[:start] + old + text[end:]
            return text
        try:
            for change, former in reversed(self.changes):
                text = taken_out(change, former, text)
        except (ValueError, RecursionError) as error:
            raise SatchelError(f"{self.file} is left alone: {error}") from None
        return text


_RECORDS = TypeAdapter(dict[str, list[_Record]])


class Journal:
    """An owner is a name for changes that come and go together. Each file has one owner."""

    def __init__(self) -> None:
        self._path = paths.service_folder() / "changes.json"
        try:
            self._records = _RECORDS.validate_json(SettingsFile.read(self._path).text or "{}")
        except ValidationError:
            raise SatchelError(f"{self._path} is damaged; move it away to start afresh") from None

    def owners(self) -> list[str]:
        return list(self._records)

    def files(self, owner: str) -> list[Path]:
        return [record.file for record in self._records.get(owner, [])]

    def changes(self, owner: str) -> list[Change]:
        return [change for record in self._records.get(owner, []) for change, _ in record.changes]

    def missing(self, owner: str) -> list[Change]:
        """The recorded changes that are not in their files."""
        return [change for change in self.changes(owner) if not _is_in_force(change)]

    def holds(self, owner: str, changes: Sequence[Change]) -> bool:
        """Whether exactly these changes are recorded and in force."""
        wanted = [change for group in _by_file(changes).values() for change in group]
        return self.changes(owner) == wanted and not self.missing(owner)

    def check(self, changes: Sequence[Change]) -> None:
        """Raises SatchelError if a change could not be made. Nothing is written."""
        for path, group in _by_file(changes).items():
            SettingsFile.read(path).require_writable()
            _planned(path, self.original_text(path), group)

    def apply(self, owner: str, changes: Sequence[Change]) -> None:
        """Makes these changes in place of the owner's earlier ones."""
        if self.holds(owner, changes):
            return
        self.check(changes)
        self.undo(owner)
        for path, group in _by_file(changes).items():
            file = SettingsFile.read(path)
            text, record = _planned(path, file.text, group)
            self._records.setdefault(owner, []).append(record)
            self._save()
            file.write(text)

    def undo(self, owner: str) -> None:
        for record in reversed(self._records.get(owner, [])):
            file = SettingsFile.read(record.file)
            text = record.undone(file.text) if file.exists else ""
            paths.partial_of(record.file.resolve()).unlink(missing_ok=True)
            if record.file in record.created and text.strip() in ("", "{}"):
                record.file.resolve().unlink(missing_ok=True)
            elif text != file.text:
                file.write(text)
            for folder in record.created:
                with suppress(OSError):  # something else is in it now
                    folder.rmdir()
        if self._records.pop(owner, None):
            self._save()

    def original_text(self, path: Path) -> str:
        text = SettingsFile.read(path).text
        for records in self._records.values():
            for record in records:
                text = record.undone(text) if record.file == path else text
        return text

    def _save(self) -> None:
        if self._records:
            paths.replace_file(self._path, _RECORDS.dump_json(self._records))
        else:
            self._path.unlink(missing_ok=True)


def original_text(path: Path) -> str:
    """A file as it would be without Satchel's changes. One that is not there is empty."""
    return Journal().original_text(path)


def _planned(path: Path, before: str, changes: list[Change]) -> tuple[str, _Record]:
    text, done, patches = before, [], list[Patch]()
    for change in changes:
        try:
            new, former = made(change, text)
        except (ValueError, RecursionError) as error:
            raise SatchelError(f"{path} is left alone: {error}") from None
        done.append((change, former))
        patches, text = _patches(new, text) + patches, new
    created = [place for place in (path, *path.parents) if not place.exists()]
    return text, _Record(path, done, created, _hash(before), _hash(text), patches)


def _patches(new: str, old: str) -> list[Patch]:
    """What turns the new text into the old, the last span first."""
    start = len(os.path.commonprefix([new, old]))  # noqa: RUF071
    tail = len(os.path.commonprefix([new[start:][::-1], old[start:][::-1]]))  # noqa: RUF071
    new, old = new[start : len(new) - tail], old[start : len(old) - tail]
    return [
        (start + first, start + end, old[old_first:old_end])
        for tag, first, end, old_first, old_end in SequenceMatcher(None, new, old).get_opcodes()
        if tag != "equal"
    ][::-1]


def _is_in_force(change: Change) -> bool:
    try:
        text = SettingsFile.read(change.file).text
        if change.action == "append":
            return taken_out(change, Former(len(change.key)), text) != text
        return made(change, text)[0] == text
    except (ValueError, SatchelError):
        return False


def _by_file(changes: Sequence[Change]) -> dict[Path, list[Change]]:
    groups: dict[Path, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.file, []).append(change)
    return groups


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
