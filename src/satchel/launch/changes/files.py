"""Reads and replaces a user's settings file, keeping its encoding, line ends, mode and link."""

import codecs
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from satchel.base.errors import SatchelError
from satchel.base.paths import replace_file

_MOST_BYTES = 1_000_000


@dataclass(frozen=True)
class SettingsFile:
    path: Path
    text: str  # empty if there is no file; with line feeds, if all its lines end alike
    exists: bool = False
    encoding: str = "utf-8"
    line_end: str = "\n"

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            if not path.exists():
                return cls(path, "")
            if path.stat().st_size > _MOST_BYTES:
                raise SatchelError(f"{path}: a settings file may be at most 1 MB")
            content = path.read_bytes()
            encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
            text = content.decode(encoding)
        except UnicodeDecodeError:
            raise SatchelError(f"{path} is not UTF-8 text; save it as UTF-8") from None
        except OSError as error:
            raise SatchelError(f"cannot read {path}: {error.strerror}") from None
        if 0 < text.count("\r\n") == text.count("\n"):
            return cls(path, text.replace("\r\n", "\n"), True, encoding, "\r\n")
        return cls(path, text, True, encoding)

    def write(self, text: str | None) -> None:
        """None deletes the file."""
        path = self.path.resolve()
        if path.exists() and not os.access(path, os.W_OK):  # replacing it would succeed
            raise SatchelError(f"cannot write {self.path}: it is read-only")
        try:
            if text is None:
                path.unlink(missing_ok=True)
            else:
                replace_file(path, text.replace("\n", self.line_end).encode(self.encoding))
        except OSError as error:
            raise SatchelError(f"cannot write {self.path}: {error.strerror}") from None


def place_of(file: Path) -> Path:
    """The folder of Satchel's plugin, for a file that is in it. For any other, the file itself."""
    return next((folder for folder in file.parents[:2] if folder.name == "satchel-plugin"), file)
