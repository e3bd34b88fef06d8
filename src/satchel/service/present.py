"""The conversation that a command is run from."""

from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.base import paths
from satchel.base.conversation import ConversationId
from satchel.formats.known_clients import present_sessions


@dataclass(frozen=True)
class Present:
    id: ConversationId
    root: Path  # of its project, wherever its shell has gone since


def present_conversation(session: str = "", home: Path | None = None) -> Present | None:
    """The conversation with the client's id `session`, or else the one that the environment names.

    None outside a client, and for a conversation that has sent no request through Satchel.
    """
    names = [session] if session else present_sessions()
    if not names:
        return None
    from satchel.store import Database, StoreError

    with closing(Database(home or paths.home())) as db, suppress(StoreError):
        ids = map(ConversationId.named, names) if db.exists else ()
        known = [Present(id_, Path(root)) for id_ in ids if (root := db.project_root(id_))]
        # Where one client has started another, the inner one's project is the folder at hand.
        here = [found for found in known if found.root == paths.project_root(Path.cwd())]
        return next(iter(here + known), None)
    return None
