"""The originals: plain files under `archive/PROJECT`, or with no disk, the same in memory."""

import mmap
import os
import re
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from satchel.base.paths import make_private, replace_file
from satchel.store.interface import Archive, Changes, StoreError
from satchel.store.sql_store import Store
from satchel.text.secrets import KeyPrint, Secrets, keys_for, spellings

FOLDER_NAME = "archive"
FILE_NAMES = r"[0-9a-f]{16}\.\w+|run-\w{8}\.txt"  # a hash of the content, or a command's output
_POINTER = re.compile(rf"{FOLDER_NAME}[/\\]+([\w-]+)[/\\]+({FILE_NAMES}) \(\d+ lines, ")


def keep_originals(
    store: Store, archive: Archive, files: Mapping[str, bytes], *, conversation: str, project: str
) -> None:
    """Archives files by name. Their owner is noted first, so that erasing can find every one."""
    store.commit(Changes(conversation, project, files=files, copied_to=archive.host))
    archive.keep(files)


def pointed_to(texts: Iterable[str]) -> set[tuple[str, str]]:
    """The project and name of each file that a marker in these texts points to.

    The MCP gateway and `satchel distill` archive output without knowing whose it is.
    """
    return {pointer for text in texts for pointer in _POINTER.findall(text)}


def mask_file(path: Path, secrets: Secrets) -> None:
    """Overwrites each secret with as many stars, which needs no room on the disk."""
    with suppress(OSError, ValueError):  # it has gone, or is empty
        if path.is_symlink():
            return
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as content:
            has_prints = any(isinstance(secret, KeyPrint) for secret in secrets)
            text = str(content, errors="replace") if has_prints else ""
            for secret in map(str.encode, spellings(keys_for(text, secrets))):
                end = 0
                while (at := content.find(secret, end)) >= 0:
                    end = at + len(secret)
                    content[at:end] = b"*" * len(secret)


class FileArchive(Archive):
    def __init__(self, home: Path, project: str) -> None:
        self.path = home / FOLDER_NAME / project
        self.folder = str(self.path)

    def keep(self, files: Mapping[str, bytes]) -> None:
        try:
            make_private(self.path)
            # Most are there already, and `pathlib` would take longer than to see that.
            folder = self.folder + os.sep
            for name, content in files.items():
                self._keep(folder + name, content)
        except OSError as error:
            raise StoreError(
                f"the archive {self.path} cannot be written: {error.strerror}"
            ) from error

    def lacking(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not (self.path / name).exists()]

    def mask(self, file: str, secrets: Secrets) -> None:
        mask_file(self.path.parent / file, secrets)

    def read(self, name: str) -> bytes | None:
        """None unless the name is that of a plain file in this very folder."""
        path = self.path / name
        try:
            inside = path.name == name and not path.is_symlink() and path.is_file()
            return path.read_bytes() if inside else None
        except OSError:
            return None

    def newest_first(self, names: Collection[str]) -> list[str]:
        return sorted(names, key=lambda name: last_used(self.path / name), reverse=True)

    def new_file(self) -> IO[bytes]:
        """For a command's output. A sandbox may forbid the archive; then the file is temporary."""
        try:
            make_private(self.path)
            return tempfile.NamedTemporaryFile(
                dir=self.path, prefix="run-", suffix=".txt", delete=False
            )
        except OSError:
            return tempfile.NamedTemporaryFile(prefix="satchel-", suffix=".txt", delete=False)

    def _keep(self, path: str, content: bytes) -> None:
        try:
            if os.stat(path).st_size == len(content):  # noqa: PTH116
                os.utime(path)
                return
        except FileNotFoundError:
            pass
        replace_file(Path(path), content, concurrent=True)


def last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0


class MemoryArchive(Archive):
    """Only `trim` drops a file, so that no request loses what it has just pointed to."""

    folder = "satchel://archive"

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self.size = 0
        self._files: OrderedDict[str, bytes] = OrderedDict()  # the longest unused first
        self._lock = threading.Lock()

    def keep(self, files: Mapping[str, bytes]) -> None:
        with self._lock:
            for name, content in files.items():
                self.size += len(content) - len(self._files.pop(name, b""))
                self._files[name] = content

    def read(self, name: str) -> bytes | None:
        with self._lock:
            return self._files.get(name)

    def newest_first(self, names: Collection[str]) -> list[str]:
        with self._lock:
            return [name for name in reversed(self._files) if name in names]

    def trim(self) -> list[str]:
        """Once over the bound, drops the longest unused down to 3/4 of it, and names them."""
        dropped = []
        with self._lock:
            if self.size > self.max_bytes:
                while self.size > 0.75 * self.max_bytes:
                    name, content = self._files.popitem(last=False)
                    self.size -= len(content)
                    dropped.append(name)
        return dropped


@dataclass
class NoArchive(Archive):
    """For a replay, where no model will follow a pointer."""

    folder: str
