"""`code outline`, `find`, `refs`, `deps` and `search`."""

import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.cli.common import root_of
from satchel.cli.options import Project
from satchel.cli.tools import Semantic, SemanticModel

if TYPE_CHECKING:
    from satchel.catalog.code import Codebase, Deps, Matches, Outline

app = typer.Typer(no_args_is_help=True, help="Search the project's code by its structure.")

File = Annotated[Path, typer.Argument(help="A path from here, or from the project's root.")]
Name = Annotated[str, typer.Argument(help="A name, such as total or Cart.total.")]
Budget = Annotated[
    int | None, typer.Option(metavar="TOKENS", help="The most to print; 2000 by default.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, with no budget.")]


@app.command()
def outline(
    file: File, budget: Budget = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Print a file's definitions, with their lines."""
    _show(_codebase(project).outline(_from_here(file)), budget, as_json)


@app.command()
def find(
    symbol: Name, budget: Budget = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Print the definitions of a name."""
    _show(_codebase(project).find(symbol), budget, as_json)


@app.command()
def refs(
    symbol: Name, budget: Budget = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Print the functions that use a name."""
    _show(_codebase(project).refs(symbol), budget, as_json)


@app.command()
def deps(
    file: File, budget: Budget = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Print what a file imports, and what imports it."""
    _show(_codebase(project).deps(_from_here(file)), budget, as_json)


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(help="Words of its name, comments or code.")],
    limit: Annotated[int, typer.Option(min=1, help="The most definitions.")] = 10,
    budget: Budget = None,
    project: Project = None,
    as_json: AsJson = False,
    semantic: Semantic = False,
    semantic_model: SemanticModel = None,
) -> None:
    """Print the definitions that best fit some words."""
    from satchel.catalog import code, embedding

    codebase = code.Codebase(
        root_of(project), embedding.choose(semantic=semantic, model=semantic_model)
    )
    _show(codebase.search(" ".join(words), limit=limit), budget, as_json)


def _codebase(project: Path | None) -> "Codebase":
    from satchel.catalog.code import Codebase

    return Codebase(root_of(project))


def _from_here(file: Path) -> Path:
    return file.absolute() if os.path.lexists(file) else file


def _show(answer: "Matches | Outline | Deps", budget: int | None, as_json: bool) -> None:
    from satchel.catalog import code

    if as_json:
        print(json.dumps(asdict(answer), indent=2))
    else:
        print(code.render(answer, code.BUDGET if budget is None else budget))
    if isinstance(answer, code.Matches) and not answer.pieces:
        raise typer.Exit(1)
