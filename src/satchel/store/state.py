"""What is stored of a conversation beside its checkpoints, and how it lies in the table `facts`.

A new piece of state is a new field of `ConversationState`. Each field has a row of its own, and a
commit writes only the rows that have changed, so that processes do not undo each other's work.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import NamedTuple

from satchel.base.late_pydantic import TypeAdapter
from satchel.context.notes import Note
from satchel.text.secrets import KeyPrint


def digest(*parts: str) -> str:
    """A short hash of these texts. It is part of the store's format."""
    data = "\0".join(parts).encode(errors="surrogatepass")
    return hashlib.sha256(data).hexdigest()[:24]


class KeptWarm(NamedTuple):
    """What keep-alives have done in one pause."""

    at: float = 0  # when the last one renewed the cache; 0 if none has
    cost: float = 0  # of them all, in fresh input tokens of ours


@dataclass(frozen=True)
class NoteProgress:
    """A request for the model's note, from the moment that it goes."""

    step: int = 0  # the last that the note is to cover; 0 if no request has gone
    began: float = 0
    fee: float = 0  # about what it costs, in fresh input tokens of ours
    renews_cache: bool = False
    is_over: bool = False
    arrived: Note | None = None

    @property
    def is_under_way(self) -> bool:
        return bool(self.step) and not self.is_over


@dataclass(frozen=True)
class ConversationState:
    """All that outlasts a change of history, such as a client's compaction."""

    words: list[str] = field(default_factory=list)  # what the user has typed, oldest first
    notes: list[Note] = field(default_factory=list)  # the model's, on the latest chain
    note_progress: dict[str, NoteProgress] = field(default_factory=dict)  # by the note's key
    key_prints: tuple[KeyPrint, ...] = ()  # of the keys that it has carried
    tool_orders: dict[str, list[int]] = field(default_factory=dict)  # by the tools' fingerprint
    kept_warm: KeptWarm = field(default_factory=KeptWarm)  # in its latest pause with any
    renewal: str = ""  # the stamp under which its originals were last marked as used
    focus: str | None = None  # of the cut that the user has asked for; None if there is none


# A row's key is `FIELD:CONVERSATION`, unless the store's format has another. In a field that is a
# dict each entry has a row, and its name follows the key.
_KEYS = {
    "words": "words:{in_project}",
    "notes": "notes:{in_project}",
    "note_progress": "noting:",
    "key_prints": "keys:{conversation}",
    "tool_orders": "order:{conversation}:",
    "kept_warm": "warm:{conversation}",
    "focus": "cut:{conversation}",
}
_EMPTY = ConversationState()
_STATE = TypeAdapter(ConversationState)


@lru_cache(maxsize=256)
def row_keys(conversation: str, project: str) -> Mapping[str, str]:
    """The key of each field's row, or the start of its rows' keys."""
    in_project = digest(project, conversation)
    keys = {}
    for name in (each.name for each in fields(ConversationState)):
        template = _KEYS.get(name, name + ":{conversation}")
        keys[name] = template.format(conversation=conversation, in_project=in_project)
    return keys


def from_rows(rows: Mapping[str, str], keys: Mapping[str, str]) -> ConversationState:
    """The state that these rows hold. Raises `ValueError` if one is damaged."""
    values = {}
    for name, key in keys.items():
        if isinstance(getattr(_EMPTY, name), dict):
            own = (row for row in rows if row.startswith(key))
            values[name] = {row.removeprefix(key): json.loads(rows[row]) for row in own}
        elif key in rows:
            values[name] = json.loads(rows[key])
    return _STATE.validate_python(values)


def changed_rows(
    was: ConversationState, state: ConversationState, keys: Mapping[str, str]
) -> dict[str, str]:
    """The rows in which `state` differs from what it `was`, by their keys."""
    changed: dict[str, object] = {}
    for name, key in keys.items():
        before = getattr(was, name)
        after = getattr(state, name)
        if isinstance(after, dict):
            changed |= {key + at: value for at, value in after.items() if value != before.get(at)}
        elif after != before:
            changed[key] = after
    return {key: json.dumps(value, default=vars) for key, value in changed.items()}
