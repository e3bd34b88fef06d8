"""The skills on offer, their index and the search over them."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.catalog.embedding import Embedder
from satchel.catalog.ranking import Document, Ranker
from satchel.catalog.skills._discovery import discover, usual_folders
from satchel.catalog.skills._skill import Skill
from satchel.text import tokens
from satchel.text.clip import one_line, printable

INDEX_BUDGET = 2000
_DESCRIPTION_LENGTHS = (1024, 400, 200, 100)  # the first with which the index fits is used
_BODY_SEARCHED = 4000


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
        project = project and project.resolve()
        self.skills, self.problems = (
            discover(usual_folders(project), project) if places is None else discover(places, None)
        )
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
        ranking = self._ranker.rank(query, limit)
        return Found([self._offered[at] for at in ranking.best], ranking.weak)

    def get(self, name: str) -> Skill:
        """The skill with this name, or in the folder of this name, in any letter case."""
        wanted = name.strip().casefold()
        names = {skill.folder.name.casefold(): skill for skill in self.skills}
        names |= {skill.name.casefold(): skill for skill in self.skills}
        if wanted in names:
            return names[wanted]
        for problem in self.problems:
            if wanted in (problem.path.parent.name.casefold(), problem.path.name.casefold()):
                raise SatchelError(str(problem))
        close = difflib.get_close_matches(wanted, names, n=1)
        hint = f"; did you mean {names[close[0]].name}?" if close else ""
        raise SatchelError(f"there is no skill {name!r}{hint}")

    @cached_property
    def _ranker(self) -> Ranker:
        documents = [
            Document(s.name, s.description, s.body[:_BODY_SEARCHED]) for s in self._offered
        ]
        return Ranker(documents, self._embedder)


def render(found: Found) -> str:
    if not found.skills:
        return "No skill matches. Try other words."
    return ("Weak match: these may not apply.\n" if found.weak else "") + _lines(found.skills, 400)


def _lines(skills: Sequence[Skill], length: int) -> str:
    return printable("\n".join(f"{s.name}: {one_line(s.description, length)}" for s in skills))
