"""`satchel pin`."""

import json
import os
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satchel.base.conversation import matching, resolve
from satchel.base.errors import SatchelError
from satchel.cli.common import AsJson, Project, present_root, say
from satchel.text.clip import one_line, printable

if TYPE_CHECKING:
    from satchel.memory import Pin

app = typer.Typer()

# Clients' ids are longer than this, and nobody types as much of one's start.
_WHOLE_ID = 16


@app.command()
def pin(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]", help="The text, a file, `list` or `remove ID`."),
    ] = None,
    file: Annotated[
        str | None, typer.Option(metavar="PATH[:A-B]", help="Pin a copy of a file or its lines.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="List the pins.")] = False,
    remove: Annotated[str | None, typer.Option(metavar="ID", help="Remove a pin.")] = None,
    conversation: Annotated[
        str | None,
        typer.Option(metavar="ID", help="For this conversation only; the id's start will do."),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Keep a text in every view, word for word. A pin holds up to 16,000 characters."""
    from satchel.base import paths
    from satchel.memory import Pins

    if [bool(words), file is not None, list_, remove is not None].count(True) != 1:
        raise SatchelError("give one of TEXT, --file PATH[:A-B], --list and --remove ID")
    match words:
        case ["list" | "ls"]:
            list_ = True
        case ["remove" | "rm"]:
            raise SatchelError("give the pin's id; see `satchel pin --list`")
        case ["remove" | "rm", id_]:
            remove = id_
        case [place] if _is_place(place):
            file = place

    pins = Pins(present_root(project), paths.home())
    label = "" if conversation is None else _resolved(conversation, paths.home())
    if list_:
        _list(pins.texts(label) if label else pins.all(), as_json)
        return
    if remove is not None:
        done = pins.remove(remove)
    elif file is not None:
        done = pins.add_file(file, label, Path.cwd())
    else:
        done = pins.add(" ".join(words or ()), conversation=label)
    verb = "Pinned" if remove is None else "Removed"
    print(json.dumps(asdict(done), indent=2) if as_json else f"{verb} {_row(done)}")


def _is_place(text: str) -> bool:
    """A file, or a range of one: with a slip in its path, that must not be pinned as text."""
    from satchel.memory import split_place

    name, first, _ = split_place(text)
    meant = first is not None and name.split() == [name] and "-" in text[len(name) :]
    return os.path.isfile(name) or (meant and ("/" in name or "." in name))  # noqa: PTH113


def _resolved(start: str, home: Path) -> str:
    """The whole id. One that is typed in full may be pinned to before its first request."""
    from satchel.store import Database

    with closing(Database(home)) as db:
        ids = [found.id for found in db.stored_conversations()]
    if len(start) >= _WHOLE_ID and not matching(start, ids):
        say(f"conversation {start} has made no request yet")
        return start
    return resolve(start, ids)


def _list(pins: "list[Pin]", as_json: bool) -> None:
    if as_json:
        print(json.dumps([asdict(found) for found in pins], indent=2))
    elif pins:
        print("\n".join(map(_row, pins)))
    else:
        say("this project has no pins")


def _row(found: "Pin") -> str:
    scope = f"conversation {found.conversation}" if found.conversation else "project"
    parts = [found.id, scope, found.source, one_line(found.text, 100)]
    return printable("  ".join(filter(None, parts)))
