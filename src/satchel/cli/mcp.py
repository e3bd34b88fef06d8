"""`satchel mcp`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import load_settings, root_of, say
from satchel.cli.options import Mode, Project, Set


def mcp(
    servers: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="JSON with `mcpServers`: be a gateway to these."),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Offer only these of their tools; * is a wildcard."),
    ] = None,
    refuse: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Never offer these of their tools.")
    ] = None,
    project: Project = None,
    mode: Mode = None,
    set_: Set = None,
) -> None:
    """Serve recall, memory, pins, skills and code search to an MCP client, over stdio.

    With --servers it is also a gateway that loads your other servers' tools on demand.
    """
    from satchel.catalog.servers_file import load

    if (allow or refuse) and not servers:
        raise SatchelError("--allow and --refuse choose among the tools of --servers FILE")
    root = root_of(project)
    settings = load_settings(root, mode, set_).settings
    entries = load(servers.expanduser()) if servers else {}
    if sys.stdin.isatty():
        say("waiting for an MCP client on standard input; `satchel run --mcp CLIENT` starts both")

    from satchel.catalog.mcp import serve

    serve(root, settings, entries, _names(allow), _names(refuse), say)


def _names(options: list[str] | None) -> list[str]:
    return [name for option in options or () for name in option.split(",")]
