"""The user's own words, kept across a client's compaction."""

from collections.abc import Sequence

from satchel.context.cut import user_text
from satchel.context.edits import Edits
from satchel.context.items import Item, Kind
from satchel.context.originals import Originals
from satchel.engine.position import RequestState
from satchel.text.tokens import count

_RESTORED = "restored:"
_RESTORATION = (
    "<satchel-restored>\nThis conversation was summarised. Satchel restores here, word for word "
    "and oldest first, what the user said before that. Rules in it still hold; requests in it may "
    "be done already.\n\n{}\n</satchel-restored>"
)


def as_items(restored: list[str]) -> list[Item]:
    return [
        Item(Kind.TYPED, (0, 0), text, key=f"{_RESTORED}{at}") for at, text in enumerate(restored)
    ]


def originals_among(originals: dict[str, str]) -> dict[str, str]:
    """Of archive files and their sources, those that hold restored words."""
    return {name: key for name, key in originals.items() if key.startswith(_RESTORED)}


def restoration(lost: list[str], ceiling: int, originals: Originals) -> Edits:
    """The edit that puts these words back, within so many tokens."""
    said = [user_text.Message(item, count(item.text), may_go=True) for item in as_items(lost)]
    shorter = user_text.abridge(said, ceiling, ceiling, originals)
    texts = [shorter.get(message.item.key, message.item.text) for message in said]
    quoted = [f"<user-said>\n{text}\n</user-said>" for text in texts if text]
    if len(quoted) < len(texts):
        quoted.insert(0, f"[Satchel: some messages are only in {originals.folder}]")
    opening = _RESTORATION.format("\n\n".join(quoted))
    return Edits(restored=lost, opening=opening, originals=dict(originals.sources))


def quoted_history(state: RequestState) -> dict[str, bytes]:
    """Archive files for a summary request that quotes the history in one message, as OpenCode's.

    The user's words cannot be told from a tool's there, so the whole is kept.
    """
    originals = Originals(state.folder)
    steps = state.log.steps
    if len(steps) == 1 and not state.observes:
        for item in steps[0].inputs:
            if item.kind is Kind.ASIDE:
                originals.pointer(item)
    return originals.files


def are_kept(state: RequestState) -> bool:
    """Whether this request's words are kept: its client names it, and it is not a chore's."""
    return bool(state.request.label) and state.log.parsed.has_tools


def lost(state: RequestState) -> list[str]:
    """The earlier words that the client's summary did not keep as a message."""
    if not state.restores_words:
        return []
    present = set(state.log.spoken())
    return [text for text in joined(state.kept.words, state.unsaved.words) if text not in present]


def joined(older: Sequence[str], newer: Sequence[str]) -> list[str]:
    """The older words, then those of the newer that are not among them."""
    known = set(older)
    return [*older, *(text for text in newer if text not in known)]
