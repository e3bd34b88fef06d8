"""A user's request for a cut, left in the store for the process that serves the conversation."""

from collections.abc import Collection

from satchel.base.conversation import ConversationId, matching
from satchel.base.errors import SatchelError
from satchel.store.sql_store import Store

ACTIVE_SECONDS = 3_600
MAX_FOCUS_CHARS = 1_000


def ask_for_cut(
    db: Store, projects: Collection[str], start: str, focus: str, now: float
) -> ConversationId:
    """Gives the id of the conversation: the one that starts so, or else the one that is active."""
    if len(focus) > MAX_FOCUS_CHARS:
        raise SatchelError(f"a focus may be at most {MAX_FOCUS_CHARS:,} characters")
    known = db.conversations()
    if start:
        ids = matching(start, (found.id for found in known))
        chosen = [found for found in known if found.id in ids]
    else:
        own = [found for found in known if found.project in projects and not found.id.agent]
        chosen = [found for found in own if now - found.last_used < ACTIVE_SECONDS]
    if not chosen:
        which = f"starts with {start!r}" if start else "of this project was active in the last hour"
        raise SatchelError(f"no conversation {which}; `satchel gc --list` shows them all")
    if len(chosen) > 1:
        rows = "".join(f"\n  {found}" for found in chosen)
        raise SatchelError(
            f"there are {len(chosen)} conversations; pick one with --conversation:{rows}"
        )
    db.request_cut(chosen[0].id, focus)
    return chosen[0].id
