"""`recall` and `handover`."""

import shlex
import time
from typing import Annotated

import typer

from satchel.base.errors import SatchelError
from satchel.cli.options import AsJson, Project, Since
from satchel.text.clip import printable

Everywhere = Annotated[bool, typer.Option("--all", help="Every repository, and not only this one.")]


def recall(
    query: Annotated[
        list[str] | None, typer.Argument(help="Words or a whole question, in any language.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most hits to print.")] = 20,
    conversation: Annotated[
        str, typer.Option(metavar="ID", help="Only this one; the id's start will do.")
    ] = "",
    since: Since = "",
    read: Annotated[
        str, typer.Option(metavar="PLACE", help="Print what was said around a hit.")
    ] = "",
    project: Project = None,
    everywhere: Everywhere = False,
    as_json: AsJson = False,
) -> None:
    """Search all that was said in this repository's conversations, and its memory.

    Example: satchel recall why did we drop Kafka
    """
    from satchel import history
    from satchel.base.periods import moment
    from satchel.cli.recalling import print_hits, reach, with_progress

    root = reach(project, everywhere)
    if read:
        print(printable(history.read(root, read, with_progress)))
    else:
        start = moment(since, time.time()) if since else 0
        print_hits(root, " ".join(query or ()), limit, conversation, start, as_json)


def handover(
    words: Annotated[
        list[str] | None,
        typer.Argument(help="An id's start, or words from it. By default, the latest."),
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="List the conversations.")] = False,
    project: Project = None,
    everywhere: Everywhere = False,
) -> None:
    """Print where a conversation stands, for you or an agent to take it over.

    Example: satchel handover webhooks
    """
    from satchel import history
    from satchel.base.own_command import own_command
    from satchel.cli.recalling import reach, with_progress

    if list_ and words:
        raise SatchelError("give either --list or words")
    root = reach(project, everywhere)
    if list_:
        found = history.list_all(root, with_progress)
        print(printable("\n".join(map(str, found))) or "No conversation is known here.")
        return
    same_reach = ["--all"] if everywhere else ["--project", str(project)] if project else []
    how_to_read = f"{own_command()} {shlex.join(['recall', *same_reach, '--read'])} "
    print(printable(history.hand_over(root, " ".join(words or ()), how_to_read, "", with_progress)))
