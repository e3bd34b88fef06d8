"""A user's wish for a cut, left in the store for whichever process serves the conversation."""

from collections.abc import Collection

from satchel.errors import SatchelError
from satchel.store import retention
from satchel.store.sqlite import Database

ACTIVE_SECONDS = 3_600
MAX_FOCUS_CHARS = 1_000


def ask_for_cut(
    db: Database, projects: Collection[str], prefix: str, focus: str, now: float
) -> str:
    """Gives the id of the conversation: the one that `prefix` starts, or the one active one."""
    if len(focus) > MAX_FOCUS_CHARS:
        raise SatchelError(f"a focus may be at most {MAX_FOCUS_CHARS:,} characters")
    known = [
        found for found in retention.conversations(db) if "/" not in found.id or found.id == prefix
    ]
    if prefix:
        chosen = [c for c in known if c.id == prefix] or [
            c for c in known if c.id.startswith(prefix)
        ]
    else:
        own = [found for found in known if found.project in projects]
        chosen = [found for found in own if now - found.last_used < ACTIVE_SECONDS]
    if not chosen:
        which = (
            f"starts with {prefix!r}" if prefix else "of this project was active in the last hour"
        )
        raise SatchelError(f"no conversation {which}; `satchel gc --list` shows them all")
    if len(chosen) > 1:
        rows = "".join(f"\n  {found}" for found in chosen)
        raise SatchelError(
            f"there are {len(chosen)} conversations; pick one with --conversation:{rows}"
        )
    db.request_cut(chosen[0].id, focus)
    return chosen[0].id
