"""The skills on offer: where they are found, their index and the search over them."""

import difflib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.catalog.embedding import Embedder
from satchel.catalog.ranking import Document, Ranker
from satchel.catalog.reading import inside
from satchel.catalog.skills._skill import MAIN_FILE, Finding, Skill, load
from satchel.formats.known_clients import known_clients, path_of
from satchel.text import tokens
from satchel.text.clip import one_line, printable

INDEX_BUDGET = 2000
_DESCRIPTION_LENGTHS = (1024, 400, 200, 100)  # the first with which the index fits is used
_BODY_SEARCHED = 4000
_DEEPEST = 5


@dataclass(frozen=True)
class Found:
    skills: list[Skill]
    weak: bool


class Library:
    """The skills that are on disk when it is made."""

    def __init__(
        self,
        project: Path | None,
        *,
        places: Sequence[Path] | None = None,
        embedder: Embedder | None = None,
    ) -> None:
        """Looks in `places`, or else in the clients' folders in the project and the user's home."""
        self.problems: list[Finding] = []
        """Why a skill is not on offer."""
        self._named: dict[str, Skill] = {}
        self._seen: set[str] = set()
        project = project.resolve() if project and places is None else None
        for place in _usual_folders(project) if places is None else places:
            # A project's links arrive with a clone, so they may not open the rest of the disk.
            self._walk(place, project if project and place.is_relative_to(project) else None, 0)
        self.skills = [self._named[name] for name in sorted(self._named)]
        self._offered = [skill for skill in self.skills if not skill.manual]
        self._embedder = embedder

    def index(self, budget: int = INDEX_BUDGET) -> str:
        """Names and descriptions within `budget` tokens, or a call to search when too many."""
        for length in _DESCRIPTION_LENGTHS:
            text = _lines(self._offered, length)
            if tokens.count(text) <= budget:
                return text
        notice = f"{len(self._offered)} skills, too many to describe. Search them by task."
        named = printable(f"{notice}\nNames: {', '.join(skill.name for skill in self._offered)}")
        return next((text for text in (named, notice) if tokens.count(text) <= budget), "")

    def search(self, query: str, *, limit: int = 5) -> Found:
        best, weak = self._ranker.rank(query, range(len(self._offered)))
        return Found([self._offered[at] for at in best[:limit]], weak)

    def get(self, name: str) -> Skill:
        """The skill with this name, or in the folder of this name, in any letter case."""
        wanted = name.strip().casefold()
        names = {skill.folder.name.casefold(): skill for skill in self.skills} | self._named
        if wanted in names:
            return names[wanted]
        for problem in self.problems:
            if wanted in (problem.path.parent.name.casefold(), problem.path.name.casefold()):
                raise SatchelError(f"{problem.path}: {problem.message}")
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f"; did you mean {names[close[0]].name}?" if close else ""
        raise SatchelError(f"there is no skill {name!r}{hint}")

    def _walk(self, folder: Path, fence: Path | None, depth: int) -> None:
        real = os.path.realpath(folder)
        is_new_folder = real not in self._seen and os.path.isdir(real)  # noqa: PTH112 (cannot fail)
        if not is_new_folder or depth > _DEEPEST:
            return
        main = None
        try:
            if fence and not inside(fence, folder):
                raise SatchelError("it is a link that leads outside the project")
            self._seen.add(real)
            entries = sorted(folder.iterdir())
            main = next((entry for entry in entries if entry.name.lower() == MAIN_FILE), None)
            skill = main and load(main)
        except (OSError, SatchelError) as error:
            cause = getattr(error, "strerror", str(error))
            self.problems.append(Finding(main or folder, 1, "unreadable", cause))
            return
        if skill:
            first = self._named.setdefault(skill.name.casefold(), skill)
            if (first.description, first.body) != (skill.description, skill.body):
                cause = f"its name is taken by {first.path}"
                self.problems.append(Finding(skill.path, 1, "shadowed", cause))
            return
        for entry in entries:
            if not entry.name.startswith(".") and entry.name != "node_modules":
                self._walk(entry, fence, depth + 1)

    @cached_property
    def _ranker(self) -> Ranker:
        documents = [
            Document(s.name, s.description, s.body[:_BODY_SEARCHED]) for s in self._offered
        ]
        return Ranker(documents, self._embedder)


def _usual_folders(project: Path | None) -> list[Path]:
    """Where the clients keep skills: in the project, then in the home."""
    in_project = (name for client in known_clients() for name in client.project_skills)
    in_home = (name for client in known_clients() for name in client.user_skills)
    return [*(project / name for name in in_project if project), *map(path_of, in_home)]


def render(found: Found) -> str:
    if not found.skills:
        return "No skill matches. Try other words."
    return ("Weak match: these may not apply.\n" if found.weak else "") + _lines(found.skills, 400)


def _lines(skills: Sequence[Skill], length: int) -> str:
    return printable("\n".join(f"{s.name}: {one_line(s.description, length)}" for s in skills))
