"""Lists the conversations in the index, and finds the one that an id means."""

import time
from collections import Counter
from typing import NamedTuple

from satchel.base.conversation import ConversationId, matching
from satchel.base.errors import SatchelError
from satchel.history.index import Index
from satchel.text.clip import one_line

_SHORT_ID = 13  # characters; Codex's ids start with the time, and so many give its millisecond
_TITLE_CHARS = 80
_LISTED = """
    SELECT conversation, client, branch,
        (SELECT max(time) FROM passages WHERE source = in_reach.id),
        (SELECT text FROM passages WHERE source = in_reach.id AND speaker = 'user'
            ORDER BY step, part LIMIT 1) AS title
    FROM in_reach WHERE title NOTNULL AND NOT instr(conversation, '/')
"""


class Conversation(NamedTuple):
    id: ConversationId
    client: str
    branch: str
    time: float  # of the last thing that was said
    title: str  # the start of the user's first message

    def __str__(self) -> str:
        return described(self.id, date(self.time), self.client, self.branch, self.title)


def listed(index: Index) -> list[Conversation]:
    """Those in which the user has typed something, the latest first. Subagents are left out."""
    found = {
        id_: Conversation(ConversationId(id_), client, branch, last, one_line(title, _TITLE_CHARS))
        for id_, client, branch, last, title in index.rows(_LISTED)
    }
    return sorted(found.values(), key=lambda conversation: -conversation.time)


def ids_in(index: Index) -> set[str]:
    query = "SELECT conversation FROM in_reach WHERE size > 0"
    return {id_ for (id_,) in index.rows(query)}


def meant_by(index: Index, start: str) -> ConversationId:
    """The one conversation in reach whose id starts so."""
    found = matching(start, ids_in(index))
    if len(found) != 1:
        where = " of this repository" if index.root else ""
        raise SatchelError(
            f"{len(found) or 'no'} conversations{where} start with {start!r}; "
            "see `satchel handover --list`"
        )
    return found[0]


def short_ids(index: Index) -> dict[str, str]:
    """By id, a start of it that means no other."""
    ids = ids_in(index)
    starts = Counter(id_[:_SHORT_ID] for id_ in ids if "/" not in id_)
    is_enough = {id_: "/" not in id_ and starts[id_[:_SHORT_ID]] == 1 for id_ in ids}
    return {id_: id_[:_SHORT_ID] if is_enough[id_] else id_ for id_ in ids}


def date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def described(*facts: str) -> str:
    """Those that are known, on one line."""
    return " · ".join(" ".join(fact.split()) for fact in facts if fact)
