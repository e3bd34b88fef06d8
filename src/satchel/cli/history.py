"""`recall` and `handover`."""

import json
import sys
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import (
    AsJson,
    Project,
    Since,
    present_root,
    say,
    store_at_hand,
    tell_the_searcher,
)
from satchel.text.clip import printable

if TYPE_CHECKING:
    from satchel.history import Hit

Everywhere = Annotated[bool, typer.Option("--all", help="Every repository, and not only this one.")]
_T = TypeVar("_T")
_MANY = 20  # conversations, which take a second to read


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

    root = _reach(project, everywhere)
    if read:
        print(printable(history.read(root, read, _with_progress)))
        return
    words = " ".join(query or ()).strip()
    start = moment(since, time.time()) if since else 0
    hits = history.recall(root, words, limit, conversation, start, _with_progress)
    if not (conversation or since):
        hits = [*_in_shared_store(root, words, limit), *hits][:limit]
    if as_json:
        print(json.dumps([hit._asdict() for hit in hits], indent=2))
    elif hits:
        print(printable("\n\n".join(map(str, hits))))
    if why := history.why_off(root):
        say(f"only the archive is searched, as {why}")
    if not hits:
        say(f"nothing matches {words!r}" + ("" if everywhere else "; --all searches every project"))
        raise typer.Exit(1)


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

    root = _reach(project, everywhere)
    if not list_:
        wanted = " ".join(words or ())
        print(
            printable(
                history.hand_over(root, wanted, _again(project, everywhere), "", _with_progress)
            )
        )
    elif words:
        raise SatchelError("give either --list or words")
    else:
        found = history.list_all(root, _with_progress)
        print(printable("\n".join(map(str, found))) or "No conversation is known here.")


def _reach(project: Path | None, everywhere: bool) -> Path | None:
    """The project, or None for all. Outside a client the user is there to be told of history."""
    root = None if everywhere else present_root(project)
    tell_the_searcher(root)
    return root


def _again(project: Path | None, everywhere: bool) -> str:
    """The command that reads a place, with the same reach."""
    import shlex

    reach = ["--all"] if everywhere else ["--project", str(project)] if project else []
    return shlex.join(["satchel", "recall", *reach, "--read"]) + " "


def _with_progress(sources: Sequence[_T]) -> Iterable[_T]:
    if len(sources) < _MANY:
        return sources
    say(f"indexing {len(sources):,} conversations; from now on only what changes is read")
    from rich.console import Console
    from rich.progress import track

    is_hidden = not sys.stderr.isatty()
    return track(sources, "", console=Console(stderr=True), transient=True, disable=is_hidden)


def _in_shared_store(root: Path | None, words: str, limit: int) -> "list[Hit]":
    """The matching lines of what a PostgreSQL store has hidden, where the settings name one."""
    options = store_at_hand()
    if not options.database_url:
        return []
    from satchel.base.paths import NO_PROJECT, project_id
    from satchel.history import Hit
    from satchel.store import open_shared, search_projects

    with closing(open_shared(options)) as db:
        lines = search_projects(db, [project_id(root), NO_PROJECT] if root else None, words, limit)
    return [Hit(line.path, line.line, line.text) for line in lines]
