"""`compact`, `gc` and `config`."""

import json
import time
from contextlib import closing
from typing import Annotated

import typer

from satchel.base.conversation import matching, resolve
from satchel.base.errors import SatchelError
from satchel.cli.common import load_settings, present_root, root_of, store_at_hand
from satchel.cli.options import AsJson, Mode, Project, Set
from satchel.text.clip import counted, printable


def compact(
    focus: Annotated[str, typer.Option(metavar="TEXT", help="What the cut should favour.")] = "",
    conversation: Annotated[
        str, typer.Option(metavar="ID", help="By default, the one that this is run from.")
    ] = "",
    project: Project = None,
) -> None:
    """Make the next request a cut, as at the end of a phase of work.

    Example: satchel compact --focus "the billing module"
    """
    from satchel.base import paths
    from satchel.service import present_conversation
    from satchel.store import ask_for_cut, open_store

    if not (conversation or project) and (present := present_conversation()):
        conversation = present.id
    projects = [paths.project_id(root) for root in (present_root(project), None)]
    with closing(open_store(store_at_hand())) as db:
        chosen = ask_for_cut(db, projects, conversation, focus.strip(), time.time())
    print(printable(f"The next request of {chosen} will be a cut."))


def gc(
    conversation: Annotated[
        str | None,
        typer.Option(metavar="ID", help="Erase this conversation; the id's start will do."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Erase every conversation.")] = False,
    list_: Annotated[bool, typer.Option("--list", help="List the conversations.")] = False,
    set_: Set = None,
) -> None:
    """Delete what conversations left, once it is past its age or size; or erase it now.

    Example: satchel gc --set keep_days=45
    """
    from satchel.base import settings
    from satchel.cli.tidying import Stores
    from satchel.report import branch_and_title

    if [conversation is not None, everything, list_].count(True) > 1:
        raise SatchelError("give only one of --conversation, --all and --list")
    options = load_settings(None, None, set_).settings.store if set_ else settings.load_store()
    with closing(Stores(options)) as stores:
        if list_:
            for found, db in stores.conversations():
                print(printable("  ".join([str(found), *branch_and_title(db, found.id)])))
        elif conversation is not None:
            known = [found.id for found, _ in stores.conversations()]
            # An unknown id may be in the store that cannot be reached.
            if matching(conversation, known) or not stores.problems:
                stores.erase(resolve(conversation, known))
        elif everything:
            stores.erase_all()
        else:
            stores.collect(time.time())
    if not list_:
        print(f"Freed {counted(len(stores.freed), 'file')}, {sum(stores.freed) / 1e6:,.1f} MB.")
    if stores.problems:
        raise SatchelError("not everything was reached: " + "; ".join(stores.problems))


def config(
    project: Project = None, as_json: AsJson = False, mode: Mode = None, set_: Set = None
) -> None:
    """Print each setting, and where its value came from.

    Example: satchel config --set preset=lean
    """
    from satchel.base import paths

    root = root_of(project)
    rows = list(load_settings(root, mode, set_).rows())
    if as_json:
        print(
            json.dumps(
                {key: {"value": value, "source": source} for key, value, source in rows}, indent=2
            )
        )
        return
    print(f"# State:              {paths.home()}\n# Your settings:      {paths.user_settings()}")
    print(f"# Project's settings: {root / paths.SETTINGS_FILE}")
    for key, value, source in rows:
        shown = "(automatic)" if value is None else json.dumps(value, ensure_ascii=False)
        print(printable(f"{f'{key} = {shown}':<48} # {source}"))
