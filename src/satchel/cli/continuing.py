"""`continue`."""

import os
import shlex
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
    raise typer.Exit(run(chosen, start, settings, root, say))
