"""The record of what was changed in which file, which gives an untouched file its bytes back.

It is only a help: Satchel's entries are also known by their look. A settings file may hold a key,
so no copy of it is kept, only the characters that were replaced.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.launch.changes.change import Change, Former
from satchel.launch.changes.files import SettingsFile

Patch = tuple[int, int, str]  # a start, an end, and the text that was there
Cleaner = Callable[[Path, str], str]  # gives a file's text without what looks like Satchel's
_OWN_FOLDER = re.compile(r"/satchel-[^/]*(/[^/]+)?$")  # a plugin's, or one just inside that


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
        for change, former in reversed(self.changes):
            text = change.taken_out(text, former)
        return text


_RECORDS = TypeAdapter(dict[str, list[_Record]])


@dataclass(frozen=True)
class Rewrite:
    """What is to become of one file."""

    owner: str
    file: SettingsFile
    text: str | None  # None if it is to go
    record: _Record

    @property
    def changes(self) -> list[Change]:
        return [change for change, _ in self.record.changes]

    @property
    def alters_file(self) -> bool:
        return self.text != (self.file.text if self.file.exists else None)


class Journal:
    """An owner is a client's name, or the service's. Each file has one owner."""

    def __init__(self) -> None:
        self._path = paths.service_folder() / "changes.json"
        self._records: dict[str, list[_Record]] = {}
        with suppress(ValidationError, FileNotFoundError):  # a damaged journal is a lost one
            self._records = _RECORDS.validate_json(self._path.read_bytes())

    def files(self, owner: str) -> list[Path]:
        return [record.file for record in self._records.get(owner, [])]

    def changes(self, path: Path) -> list[Change]:
        record = self._record(path)
        return [change for change, _ in record.changes] if record else []

    def is_in_force(self, path: Path) -> bool:
        """Whether the file has all the changes that are recorded for it."""
        with suppress(ValueError, SatchelError):
            text = SettingsFile.read(path).text
            return all(change.is_in(text) for change in self.changes(path))
        return False

    def original_text(self, path: Path, clean: Cleaner) -> str:
        """A file as it would be without Satchel. One that is not there is empty."""
        text = SettingsFile.read(path).text
        record = self._record(path)
        with _naming(path):
            return clean(path, record.undone(text) if record else text)

    def plan(
        self, owner: str, files: Sequence[Path], changes: Sequence[Change], clean: Cleaner
    ) -> list[Rewrite]:
        """What leaves these files with these changes of Satchel's, and no others.

        Nothing is written. Raises SatchelError if a file cannot be parsed.
        """
        rewrites = []
        for path in files:
            wanted = [change for change in changes if change.file == path]
            is_done = wanted and wanted == self.changes(path) and self.is_in_force(path)
            if is_done:
                continue
            rewrite = self._rewrite(owner, path, wanted, clean)
            alters_record = wanted or self._record(path)
            if rewrite.alters_file or alters_record:
                rewrites.append(rewrite)
        return rewrites

    def carry_out(self, rewrites: Sequence[Rewrite]) -> None:
        """Makes all of them or none. A record is written before its file, and dropped after it."""
        records = self._records
        written: list[SettingsFile] = []
        try:
            self._note([rewrite for rewrite in rewrites if rewrite.changes])
            for rewrite in rewrites:
                if rewrite.alters_file:
                    rewrite.file.write(rewrite.text)
                    written.append(rewrite.file)
            self._note(rewrites)
        except BaseException:
            for file in written:
                file.write(file.text if file.exists else None)
            self._save(records)
            raise
        finally:
            _tidy([rewrite.record for rewrite in rewrites])

    def _record(self, path: Path) -> _Record | None:
        records = (record for owned in self._records.values() for record in owned)
        return next((record for record in records if record.file == path), None)

    def _rewrite(self, owner: str, path: Path, changes: list[Change], clean: Cleaner) -> Rewrite:
        file = SettingsFile.read(path)
        before = self.original_text(path, clean)
        text = before
        done = []
        patches: list[Patch] = []
        for change in changes:
            with _naming(path):
                new, former = change.made(text)
            done.append((change, former))
            patches = _patches(new, text) + patches
            text = new
        created = [place for place in (path, *path.parents) if not place.exists()]
        is_empty = before.strip() in ("", "{}")
        held_only_ours = is_empty and before != file.text and not path.is_symlink()
        if earlier := self._record(path):
            created += earlier.created
        elif held_only_ours:
            created = [path, *(one for one in path.parents if _OWN_FOLDER.search(str(one)))]
        record = _Record(path, done, created, _hash(before), _hash(text), patches)
        is_to_go = is_empty and not changes and path in created
        return Rewrite(owner, file, None if is_to_go else text, record)

    def _note(self, rewrites: Sequence[Rewrite]) -> None:
        records = dict(self._records)
        for rewrite in rewrites:
            others = [
                one for one in records.get(rewrite.owner, []) if one.file != rewrite.file.path
            ]
            records[rewrite.owner] = [*others, rewrite.record] if rewrite.changes else others
        self._save({owner: owned for owner, owned in records.items() if owned})

    def _save(self, records: dict[str, list[_Record]]) -> None:
        self._records = records
        if records:
            SettingsFile(self._path, "").write(_RECORDS.dump_json(records).decode())
        else:
            self._path.unlink(missing_ok=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, RecursionError) as error:
        raise SatchelError(f"{path} is left alone: {error}") from None


def _tidy(records: Sequence[_Record]) -> None:
    """Deletes what a kill has left, and the folders that were made for files that have gone."""
    for record in records:
        with suppress(OSError):
            paths.partial_of(record.file.resolve()).unlink()
    for folder in sorted({place for one in records for place in one.created}, reverse=True):
        with suppress(OSError):  # something is in it
            folder.rmdir()


def _patches(new: str, old: str) -> list[Patch]:
    """What turns the new text into the old, the last span first."""
    start = len(os.path.commonprefix([new, old]))  # noqa: RUF071
    tail = len(os.path.commonprefix([new[start:][::-1], old[start:][::-1]]))  # noqa: RUF071
    new = new[start : len(new) - tail]
    old = old[start : len(old) - tail]
    return [
        (start + first, start + end, old[old_first:old_end])
        for tag, first, end, old_first, old_end in SequenceMatcher(None, new, old).get_opcodes()
        if tag != "equal"
    ][::-1]


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
