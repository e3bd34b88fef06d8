"""`skills list`, `show`, `search` and `check`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import root_of, say
from satchel.cli.options import AsJson, Project
from satchel.cli.tools import Semantic, SemanticModel
from satchel.text.clip import one_line, printable

if TYPE_CHECKING:
    from satchel.catalog.embedding import Embedder
    from satchel.catalog.skills import Library, Skill

app = typer.Typer(no_args_is_help=True, help="List, read, search and check Agent Skills.")

Folders = Annotated[
    list[Path] | None,
    typer.Option("--dir", metavar="DIR", help="Look here instead of in the clients' folders."),
]


@app.command("list")
def list_(
    budget: Annotated[
        int | None,
        typer.Option(min=20, metavar="TOKENS", help="Print the index that a model would get."),
    ] = None,
    folders: Folders = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Print each skill's name and description."""
    library = _library(project, folders)
    for problem in library.problems:
        say(f"skipped {problem.path}: {problem.message}")
    if as_json:
        _print_json(library.skills)
    elif not library.skills:
        say("no skills found; a skill is a folder with a SKILL.md, such as .claude/skills/NAME/")
    elif budget:
        print(library.index(budget))
    else:
        for skill in library.skills:
            print(printable(f"{skill.name}: {one_line(skill.description, 1024)}"))


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="The skill.")],
    file: Annotated[str | None, typer.Argument(help="A file of it, as references/api.md.")] = None,
    folders: Folders = None,
    project: Project = None,
) -> None:
    """Print a skill's body, or one of its files."""
    skill = _library(project, folders).get(name)
    print(printable(skill.read(file)).removesuffix("\n") if file else skill.render())


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="The task, in words.")],
    limit: Annotated[int, typer.Option(min=1, help="The most skills to print.")] = 5,
    folders: Folders = None,
    project: Project = None,
    as_json: AsJson = False,
    semantic: Semantic = False,
    semantic_model: SemanticModel = None,
) -> None:
    """Find the skills for a task."""
    from satchel.catalog import embedding, skills

    library = _library(project, folders, embedding.choose(semantic=semantic, model=semantic_model))
    found = library.search(" ".join(query), limit=limit)
    if as_json:
        _print_json(found.skills)
    else:
        print(skills.render(found))
    if not found.skills:
        raise typer.Exit(1)


@app.command()
def check(
    name: Annotated[
        str | None, typer.Argument(help="A skill's name or a path; by default, every skill.")
    ] = None,
    folders: Folders = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Flag what keeps a skill from being chosen or followed. Exits with 1 on any finding."""
    from satchel.catalog import skills

    path = Path(name or "")
    if name in (".", "..") or "/" in (name or ""):
        folders = [path.parent if path.is_file() else path]
        name = None
    library = _library(project, folders)
    findings = skills.check(library, name)
    if as_json:
        print(json.dumps([asdict(finding) for finding in findings], indent=2, default=str))
    else:
        for finding in findings:
            print(finding)
        say(f"skills checked: {1 if name else len(library.skills)}; findings: {len(findings)}")
    if findings:
        raise typer.Exit(1)


def _library(
    project: Path | None, folders: list[Path] | None, embedder: "Embedder | None" = None
) -> "Library":
    from satchel.catalog.skills import Library

    for folder in folders or ():
        if not folder.is_dir():
            raise SatchelError(f"there is no folder {folder}")
    places = [folder.resolve() for folder in folders] if folders else None
    return Library(root_of(project), places=places, embedder=embedder)


def _print_json(skills: "list[Skill]") -> None:
    rows = [{"name": s.name, "description": s.description, "path": str(s.path)} for s in skills]
    print(json.dumps(rows, indent=2))
