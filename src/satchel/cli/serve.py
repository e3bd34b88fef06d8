"""`run`, `continue` and `proxy`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from satchel.cli.common import (
    ANY_CLIENT,
    load_settings,
    root_of,
    say,
    step_behind_users_tools,
    tell_of_history,
)
from satchel.cli.options import Mode, Set


def run(
    client: Annotated[str, typer.Argument(help=f"{ANY_CLIENT}.")],
    args: Annotated[list[str] | None, typer.Argument(help="Passed to the client.")] = None,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Give the client Satchel's MCP tools.")
    ] = False,
    mcp_servers: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Also be a gateway to these `mcpServers`; implies --mcp."
        ),
    ] = None,
    mode: Mode = None,
    set_: Set = None,
) -> None:
    """Run a coding client through a private proxy.

    Satchel's options go before the client's name: satchel run --mode observe claude -c
    """
    from satchel.launch.known import client_named
    from satchel.launch.mcp import describe
    from satchel.launch.run import run, wait_for

    root = root_of(None)
    step_behind_users_tools(root)
    settings = load_settings(root, mode, set_).settings
    flags = [*(set_ or []), *([f"mode={mode}"] if mode else [])]
    server = describe(root, mcp_servers, flags) if mcp or mcp_servers else None
    chosen = client_named(client)
    start = chosen.start(args or [], os.environ)
    if not chosen.may_reach_a_model(start):
        raise typer.Exit(wait_for(chosen, start, server))
    tell_of_history(settings)
    raise typer.Exit(run(chosen, start, settings, root, say, server))


def continue_(
    client: Annotated[str, typer.Argument(help=f"{ANY_CLIENT}.")],
    words: Annotated[
        list[str] | None,
        typer.Argument(help="A conversation's id, or words from it; by default, the latest."),
    ] = None,
) -> None:
    """Start a client on the hand-over of one of this repository's conversations.

    Example: satchel continue codex webhooks
    """
    from satchel import history
    from satchel.base.own_command import own_command
    from satchel.launch.known import client_named
    from satchel.launch.profiles import Profile
    from satchel.launch.run import run, wait_for

    root = root_of(None)
    step_behind_users_tools(root)
    chosen = client_named(client)
    settings = load_settings(root).settings
    tell_of_history(settings)
    conversation = history.choose(root, " ".join(words or ()))
    # As a tool's result, nothing in the hand-over passes for the user's words.
    prompt = f"Run `{own_command()} handover {shlex.quote(conversation.id)}` to see where we stand."
    start = chosen.start([*chosen.prompt_option, prompt], os.environ)
    if Profile.present(chosen).changed_files():
        raise typer.Exit(wait_for(chosen, start))
    raise typer.Exit(run(chosen, start, settings, root, say, is_proxy_chosen=False))


def proxy(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The provider's base URL.")],
    port: Annotated[int, typer.Option(min=0, max=65_535, help="0 takes a free one.")] = 4747,
    project: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The project; by default, none.")
    ] = None,
    mode: Mode = None,
    set_: Set = None,
) -> None:
    """Serve any Anthropic or OpenAI client on a loopback port.

    Example: satchel proxy --upstream https://api.anthropic.com
    """
    from satchel.doors.relay import Signer, Upstream, keys_of
    from satchel.engine import open_engine, open_replica
    from satchel.service.server import server_on

    root = root_of(project) if project else None
    settings = load_settings(root, mode, set_).settings
    provider = Upstream(upstream, os.environ, Signer(keys_of, same_chain=True))
    engine = (open_replica if settings.store.database_url else open_engine)(settings, root, say)
    server = server_on(port, engine, provider)
    say(f"listening on {server.url} for {provider.name}")
    server.serve()
