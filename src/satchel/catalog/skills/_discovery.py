"""Where Claude Code, Codex and OpenCode keep skills, and the walk that finds them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.catalog.skills._skill import MAIN_FILE, Skill, inside, load

_IN_PROJECT = (".claude/skills", ".agents/skills", ".codex/skills")
_OPENCODE = ("skills", "skill")
_DEEPEST = 5


@dataclass(frozen=True)
class Problem:
    """A skill that is not on offer."""

    path: Path
    cause: str
    shadowed: bool = False
    """Nothing is wrong with it, but an earlier skill has its name."""

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


def usual_folders(project: Path | None) -> list[Path]:
    """The folders to look in, whether they exist or not: the project's, then the user's."""

    def moved(variable: str, usual: str) -> Path:
        return Path(os.environ.get(variable) or Path.home() / usual)

    own = [*_IN_PROJECT, *(f".opencode/{name}" for name in _OPENCODE)]
    return [
        *(project / name for name in own if project),
        moved("CLAUDE_CONFIG_DIR", ".claude") / "skills",
        Path.home() / ".agents/skills",
        moved("CODEX_HOME", ".codex") / "skills",
        *(moved("XDG_CONFIG_HOME", ".config") / "opencode" / name for name in _OPENCODE),
    ]


def discover(places: Sequence[Path], project: Path | None) -> tuple[list[Skill], list[Problem]]:
    """The skills by name, the first of each name, and why any other was left out."""
    skills: dict[str, Skill] = {}
    problems: list[Problem] = []
    seen: set[str] = set()
    for place in places:
        # A project's links arrive with a clone, so they may not open the rest of the disk.
        fence = project if project and place.is_relative_to(project) else None
        for found in _walk(place, fence, seen, 0):
            if isinstance(found, Problem):
                problems.append(found)
                continue
            try:
                skill = load(found)
            except SatchelError as error:
                problems.append(Problem(found, str(error)))
                continue
            first = skills.setdefault(skill.name.casefold(), skill)
            if (first.description, first.body) != (skill.description, skill.body):
                problems.append(Problem(found, f"its name is taken by {first.path}", shadowed=True))
    return [skills[name] for name in sorted(skills)], problems


def _walk(folder: Path, fence: Path | None, seen: set[str], depth: int) -> Iterator[Path | Problem]:
    real = os.path.realpath(folder)
    is_new_folder = real not in seen and os.path.isdir(real)  # noqa: PTH112 - never raises
    if not is_new_folder or depth > _DEEPEST:
        return
    if fence and not inside(fence, folder):
        yield Problem(folder, "it is a link that leads outside the project")
        return
    seen.add(real)
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        yield Problem(folder, error.strerror or "it cannot be listed")
        return
    main = next((entry for entry in entries if entry.name.lower() == MAIN_FILE), None)
    if main:
        yield main
        return
    for entry in entries:
        if not entry.name.startswith(".") and entry.name != "node_modules":
            yield from _walk(entry, fence, seen, depth + 1)
