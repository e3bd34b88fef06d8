"""One skill: its SKILL.md, and the files beside it."""

import os
import re
import textwrap
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import yaml

from satchel.base.errors import SatchelError
from satchel.catalog.reading import inside, read_text
from satchel.distill import without_escapes
from satchel.text.clip import listed, one_line, printable

MAIN_FILE = "skill.md"  # in any letter case
_MOST_FOLDERS = 1000
_MOST_LISTED = 40
_LONGEST_DESCRIPTION = 1024
_LONGEST_FRONT_MATTER = 50_000
_BLOCK = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_OPENING = re.compile(r"\s*---[ \t]*\n\s*[\w-]+[ \t]*:")
_KEY = re.compile(r"^([A-Za-z][\w-]*)[ \t]*[:：]", re.MULTILINE)
_PROSE = re.compile(r"^(?![#`|<>!\s-]).+", re.MULTILINE)
_TITLE = re.compile(r"^#+[ \t]+(.+)", re.MULTILINE)


@dataclass(frozen=True)
class Finding:
    path: Path
    line: int
    kind: str
    """unreadable, shadowed, format, vague, broken-reference, nested, oversized or hard-rule."""
    message: str

    def __str__(self) -> str:
        return printable(f"{self.path}:{self.line}: {self.kind}: {self.message}")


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
        names = f"\n\n[Files: {listed(files, _MOST_LISTED)}]" if files else ""
        return printable(f"[Skill {self.name}, in {self.folder}]\n\n{self.body.strip()}{names}")

    def files(self) -> list[str]:
        """The other files, by their paths within the skill, without hidden ones."""
        found: list[str] = []
        for parent, folders, names in islice(os.walk(self.folder), _MOST_FOLDERS):
            folders[:] = sorted(f for f in folders if f[0] != "." and f != "node_modules")
            paths = [Path(parent, name) for name in sorted(names) if name[0] != "."]
            found += [
                path.relative_to(self.folder).as_posix()
                for path in paths
                if path != self.path and inside(self.folder, path)
            ]
        return found

    def read(self, file: str) -> str:
        """A text file of the skill, by its path within the skill."""
        return read_text(self.folder, file.replace("\\", "/"), "skill")


def load(path: Path) -> Skill:
    folder = Path(os.path.realpath(path.parent))
    text = read_text(folder, path.name, "skill").replace("\r", "\n")
    if not text.strip():
        raise SatchelError(f"{path.name} is empty")
    block = _BLOCK.match(text)
    if not block and _OPENING.match(text):
        raise SatchelError("its front matter has no closing `---` line")
    head = block[0] if block else ""
    body = text[len(head) :]
    fields, flaws = _front_matter(block[1]) if block else ({}, ["it has no front matter"])
    name = fields.get("name")
    description = fields.get("description")
    if not name:
        flaws.append("it has no name, so the folder's is used")
    elif name != path.parent.name:
        flaws.append(f"its name differs from that of its folder, {path.parent.name}")
    if not description:
        flaws.append("it has no description, so the start of the body is used")
    elif len(description) > _LONGEST_DESCRIPTION:
        flaws.append(f"its description is longer than {_LONGEST_DESCRIPTION:,} characters")
    return Skill(
        name=one_line(name or path.parent.name, 100),
        description=description or _opening(body),
        body=body,
        path=folder / path.name,
        body_line=head.count("\n") + 1,
        manual=fields.get("disable-model-invocation", "").lower() in ("true", "yes"),
        flaws=tuple(flaws),
    )


def _front_matter(text: str) -> tuple[dict[str, str], list[str]]:
    """The fields that hold text, by their names in lower case, and what a strict reader refuses.

    In practice, front matter is often not quite YAML.
    """
    if len(text) > _LONGEST_FRONT_MATTER:
        raise SatchelError(f"its front matter is longer than {_LONGEST_FRONT_MATTER:,} characters")
    text = textwrap.dedent(without_escapes(text))
    fields = _as_yaml(text)
    flaws = []
    if fields is None:
        fields = _key_by_key(text)
        flaws = ["its front matter is not valid YAML; put quotes around a value that holds a colon"]
    # Of `Name` and `name`, the one that the format asks for comes last and wins.
    ordered = sorted(fields.items(), key=lambda field: field[0].islower())
    return {key.lower(): " ".join(value.split()) for key, value in ordered}, flaws


def _as_yaml(front: str) -> dict[str, str] | None:
    try:
        loaded = yaml.load(front, yaml.BaseLoader)  # builds only strings, lists and dicts
    except (yaml.YAMLError, RecursionError):
        return None
    if not isinstance(loaded, dict):
        return None if loaded else {}
    return {key: value for key, value in loaded.items() if isinstance(value, str)}


def _key_by_key(front: str) -> dict[str, str]:
    """Each field as YAML where it is that, and as plain text where it is not."""
    _, *parts = _KEY.split(front)
    return {
        key: (_as_yaml(f"value: {value}") or {}).get("value", value.strip().lstrip("|>"))
        for key, value in zip(parts[::2], parts[1::2], strict=True)
    }


def _opening(body: str) -> str:
    title = _TITLE.search(body)
    prose = _PROSE.search(body)
    return one_line(": ".join(filter(None, (title and title[1], prose and prose[0]))), 300)
