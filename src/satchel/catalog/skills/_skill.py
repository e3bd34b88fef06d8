"""One skill: its SKILL.md, and the files beside it."""

import json
import os
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.catalog.skills import _front_matter
from satchel.text.clip import one_line, printable

MAIN_FILE = "skill.md"  # in any letter case
LARGEST_FILE = 1_000_000
_MOST_FILES = 1000
_MOST_LISTED = 40
_PROSE = re.compile(r"^(?![#`|<>!\s-]).+", re.MULTILINE)
_TITLE = re.compile(r"^#+[ \t]+(.+)", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    body: str
    path: Path
    """Its SKILL.md, in a folder whose links are resolved."""
    body_line: int
    manual: bool
    """It sets `disable-model-invocation`, so a model is not told of it."""
    flaws: tuple[str, ...]
    """Where it departs from the format, though it loads."""

    @property
    def folder(self) -> Path:
        return self.path.parent

    def render(self) -> str:
        """The body for a model, with the names of the files that it can ask for next."""
        files = self.files()
        rest = " and more" if len(files) > _MOST_LISTED else ""
        listed = f"\n\n[Files: {', '.join(files[:_MOST_LISTED])}{rest}]" if files else ""
        return printable(f"[Skill {self.name}, in {self.folder}]\n\n{self.body.strip()}{listed}")

    def files(self) -> list[str]:
        """The other files, by their paths within the skill, without hidden ones."""
        found: list[str] = []
        for parent, folders, names in islice(os.walk(self.folder), _MOST_FILES):
            folders[:] = sorted(f for f in folders if f[0] != "." and f != "node_modules")
            paths = [Path(parent, name) for name in sorted(names) if name[0] != "."]
            found += [
                path.relative_to(self.folder).as_posix()
                for path in paths
                if path != self.path and inside(self.folder, path)
            ]
        return found[:_MOST_FILES]

    def read(self, file: str) -> str:
        """A text file of the skill, by its path within the skill."""
        return _read(self.folder, file.replace("\\", "/"), f"{self.name}: {file}")


def inside(folder: Path, path: Path) -> Path | None:
    """Where the path leads, links followed, unless that is outside the folder."""
    try:
        real = Path(os.path.realpath(path))
    except ValueError:
        return None
    return real if real.is_relative_to(folder) else None


def load(path: Path) -> Skill:
    folder = Path(os.path.realpath(path.parent))
    text = _read(folder, path.name, path.name)
    if not text.strip():
        raise SatchelError(f"{path.name} is empty")
    try:
        parsed = _front_matter.parse(text)
    except ValueError as error:
        raise SatchelError(str(error)) from None
    name, description = parsed.fields.get("name"), parsed.fields.get("description")
    flaws = [parsed.flaw] if parsed.flaw else []
    if not name:
        flaws.append("it has no name, so the folder's is used")
    elif name != path.parent.name:
        flaws.append(f"its name differs from that of its folder, {path.parent.name}")
    if not description:
        flaws.append("it has no description, so the start of the body is used")
    return Skill(
        name=one_line(name or path.parent.name, 100),
        description=description or _opening(parsed.body),
        body=parsed.body,
        path=folder / path.name,
        body_line=parsed.body_line,
        manual=parsed.fields.get("disable-model-invocation", "").lower() in ("true", "yes"),
        flaws=tuple(flaws),
    )


def _opening(body: str) -> str:
    title, prose = _TITLE.search(body), _PROSE.search(body)
    return one_line(": ".join(filter(None, (title and title[1], prose and prose[0]))), 300)


def _read(folder: Path, file: str, label: str) -> str:
    path = inside(folder, folder / file)
    if path is None:
        raise SatchelError(f"{label} leads outside the skill")
    try:
        if not path.is_file():
            raise SatchelError(f"{label} is not a file of the skill")
        if path.stat().st_size > LARGEST_FILE:
            raise SatchelError(f"{label} is larger than {LARGEST_FILE:,} bytes")
        text = path.read_text(json.detect_encoding(path.read_bytes()))
    except OSError as error:
        raise SatchelError(f"{label}: {error.strerror}") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise SatchelError(f"{label} is not UTF-8 text")
    return text
