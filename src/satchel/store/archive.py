"""The originals, as plain files under `archive/PROJECT`."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from satchel.paths import make_private
from satchel.store.interface import StoreError

FOLDER_NAME = "archive"


class FileArchive:
    def __init__(self, home: Path, project: str) -> None:
        self.path = home / FOLDER_NAME / project

    @property
    def folder(self) -> str:
        return str(self.path)

    def keep(self, files: Mapping[str, bytes]) -> None:
        try:
            make_private(self.path)
            for name, content in files.items():
                self._keep(self.path / name, content)
        except OSError as error:
            raise StoreError(
                f"the archive {self.path} cannot be written: {error.strerror}"
            ) from error

    def new_file(self) -> IO[bytes]:
        """For a command's output. A sandbox may forbid the archive; then the file is temporary."""
        try:
            make_private(self.path)
            return tempfile.NamedTemporaryFile(
                dir=self.path, prefix="run-", suffix=".txt", delete=False
            )
        except OSError:
            return tempfile.NamedTemporaryFile(prefix="satchel-", suffix=".txt", delete=False)

    def _keep(self, path: Path, content: bytes) -> None:
        try:
            if path.stat().st_size == len(content):
                os.utime(path)
                return
        except FileNotFoundError:
            pass
        handle, partial = tempfile.mkstemp(dir=self.path, prefix=".", suffix=".partial")
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
            Path(partial).replace(path)
        except OSError:
            Path(partial).unlink(missing_ok=True)
            raise


@dataclass(frozen=True)
class NoArchive:
    """For a replay, where no model will follow a pointer."""

    folder: str

    def keep(self, files: Mapping[str, bytes]) -> None:
        pass
