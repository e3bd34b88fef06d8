"""What `recall` does. With words alone it runs before the parser of options is even loaded."""

import json
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeVar

from satchel import history
from satchel.base import paths, settings
from satchel.cli.common import present_root, say, store_at_hand, tell_of_history
from satchel.formats.known_clients import present_sessions
from satchel.history import Hit
from satchel.text.clip import printable

_T = TypeVar("_T")
_MANY = 20  # conversations, which take a second to read


def reach(project: Path | None = None, everywhere: bool = False) -> Path | None:
    """The project, or None for all. Outside a client the user is there to be told of history."""
    root = None if everywhere else present_root(project)
    if not present_sessions():
        tell_of_history(settings.load(root).settings)
    return root


def print_hits(
    root: Path | None,
    words: str,
    limit: int = 20,
    conversation: str = "",
    since: float = 0,
    as_json: bool = False,
) -> None:
    """Exits with status 1 if there are none."""
    hits = history.recall(root, words, limit, conversation, since, with_progress)
    if not (conversation or since):
        hits = [*_in_shared_store(root, words, limit), *hits][:limit]
    if as_json:
        print(json.dumps([hit._asdict() for hit in hits], indent=2))
    elif hits:
        print(printable("\n\n".join(map(str, hits))))
    if why := history.why_off(root):
        say(f"only the archive is searched, as {why}")
    if not hits:
        say(f"nothing matches {words!r}" + ("; --all searches every project" if root else ""))
        sys.exit(1)


def with_progress(sources: Sequence[_T]) -> Iterable[_T]:
    if len(sources) < _MANY:
        return sources
    say(f"indexing {len(sources):,} conversations; from now on only what changes is read")
    from rich.console import Console
    from rich.progress import track

    is_hidden = not sys.stderr.isatty()
    return track(sources, "", console=Console(stderr=True), transient=True, disable=is_hidden)


def _in_shared_store(root: Path | None, words: str, limit: int) -> list[Hit]:
    """The matching lines of what a PostgreSQL store has hidden, where the settings name one."""
    options = store_at_hand()
    if not options.database_url:
        return []
    from satchel.store import open_shared, search_projects

    with closing(open_shared(options)) as db:
        lines = search_projects(
            db, [paths.project_id(root), paths.NO_PROJECT] if root else None, words, limit
        )
    return [Hit(line.path, line.line, line.text) for line in lines]
