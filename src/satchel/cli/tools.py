"""`tools search`."""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import say

app = typer.Typer(no_args_is_help=True, help="Search a catalog of tool definitions.")

Semantic = Annotated[
    bool, typer.Option("--semantic", help="Also rank by meaning; downloads a model on first use.")
]
SemanticModel = Annotated[
    str | None,
    typer.Option(metavar="NAME_OR_FOLDER", help="The embedding model; implies --semantic."),
]


@app.command()
def search(
    catalog: Annotated[Path, typer.Option(metavar="FILE", help="JSON with a `tools` list.")],
    query: Annotated[
        list[str] | None, typer.Argument(help="By default, one query per line of stdin.")
    ] = None,
    regex: Annotated[
        bool, typer.Option("--regex", help="The query is a regular expression.")
    ] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most tools for a query.")] = 5,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many of the best.")] = 0,
    server: Annotated[str | None, typer.Option(metavar="NAME", help="Only its tools.")] = None,
    schemas: Annotated[bool, typer.Option("--schemas", help="Print input schemas too.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print one list of names for each query.")
    ] = False,
    semantic: Semantic = False,
    semantic_model: SemanticModel = None,
) -> None:
    """Find tools by their names, descriptions and parameters."""
    from satchel.catalog import embedding, tools

    definitions = tools.read_catalog(catalog)
    embedder = None if regex else embedding.choose(semantic=semantic, model=semantic_model)
    try:
        index = tools.ToolIndex(definitions, embedder)
    except SatchelError as error:
        raise SatchelError(f"{catalog}: {error}") from None
    find = index.grep if regex else index.search

    def answer(text: str) -> str:
        found = find(text, limit=limit, offset=offset, server=server)
        if as_json:
            return json.dumps([tool.name for tool in found.tools])
        return tools.render(found, schemas=schemas)

    if query:
        print(answer(" ".join(query)))
        return
    if sys.stdin.isatty():
        say("type one query per line; Ctrl-D ends")
    for line in sys.stdin.buffer:
        text = line.decode("utf-8-sig", errors="replace").strip()
        if text:
            print(answer(text), end="\n" if as_json else "\n\n", flush=True)
        elif as_json:
            print("[]", flush=True)  # so that line N of the output answers line N of the input
