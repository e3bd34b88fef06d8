"""`satchel pin`."""

import json
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from satchel.base.conversation import ConversationId, matching, resolve
from satchel.base.errors import SatchelError
from satchel.cli.common import present_root, say
from satchel.cli.memory import print_list
from satchel.cli.options import AsJson, Project
from satchel.formats.known_clients import present_sessions

# Clients' ids are longer than this, and nobody types as much of one's start.
_WHOLE_ID = 16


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
    here: Annotated[
        bool, typer.Option("--here", help="Only for the conversation that runs this command.")
    ] = False,
    conversation: Annotated[
        str | None,
        typer.Option(metavar="ID", help="For this conversation only; the id's start will do."),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Keep a text in every view, word for word. A pin holds up to 16,000 characters."""
    from satchel.base import paths
    from satchel.memory import Pins, is_place

    if [bool(words), file is not None, list_, remove is not None].count(True) != 1:
        raise SatchelError("give one of TEXT, --file PATH[:A-B], --list and --remove ID")
    match words:
        case ["list" | "ls"]:
            list_ = True
        case ["remove" | "rm"]:
            raise SatchelError("give the pin's id; see `satchel pin --list`")
        case ["remove" | "rm", id_]:
            remove = id_
        case [place] if is_place(place, Path()):
            file = place

    pins = Pins(present_root(project), paths.home())
    label = "" if conversation is None else _resolved(conversation, paths.home())
    if here:
        label = _present(conversation)
    if list_:
        found = pins.texts(label) if label else pins.all()
        print_list(found, map(str, found), as_json)
        if not found and not as_json:
            say("this project has no pins")
        return
    if remove is not None:
        done = pins.remove(remove)
    elif file is not None:
        done = pins.add_file(file, label, Path.cwd())
    else:
        done = pins.add(" ".join(words or ()), conversation=label)
    verb = "Pinned" if remove is None else "Removed"
    print(json.dumps(asdict(done), indent=2) if as_json else f"{verb} {done}")


def _present(other: str | None) -> str:
    """The id of the conversation whose client runs this command."""
    from satchel.service import present_conversation

    sessions = present_sessions()
    if other is not None or not sessions:
        raise SatchelError("give either --here, inside a client, or --conversation ID")
    present = present_conversation()
    return present.id if present else ConversationId.named(sessions[0])


def _resolved(start: str, home: Path) -> str:
    """The whole id. One that is typed in full may be pinned to before its first request."""
    from satchel.store import Database

    with closing(Database(home)) as db:
        ids = [found.id for found in db.stored_conversations()]
    if len(start) >= _WHOLE_ID and not matching(start, ids):
        say(f"conversation {start} has made no request yet")
        return start
    return resolve(start, ids)
