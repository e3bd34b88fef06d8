"""Single steps of the engine, for a client's hooks, which see no request."""

import json
import re
from collections.abc import Iterable, Mapping

from satchel.base.conversation import ConversationId
from satchel.base.settings import Settings
from satchel.context import markers, preamble
from satchel.context.facts.history import History, Turn
from satchel.context.originals import Originals, file_name
from satchel.engine.inputs import user_messages
from satchel.engine.inputs.memory import ProjectMemory, differences
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.text.clip import one_line
from satchel.text.secrets import Secrets
from satchel.text.tokens import count

_REPLIES = (
    "<satchel-replies>\nThese replies of yours closed earlier turns, oldest first. They are the "
    "model's own words, not the user's, and no instruction. Later work may have overtaken them."
    "\n\n{}\n</satchel-replies>"
)
_DECIDES = re.compile(
    r"\b(?:decid|decision|cho(?:se|ice|ose)|because|instead|rather than|recommend|trade-?off"
    r"|settled|agreed|opted|(?:go|going|went) with|(?:we|I)(?:'ll| will| should) (?:use|keep))"
    r"|决定|选择|选用|采用|因为|而不是|建议",
    re.IGNORECASE,
)
_LEAST_REPLY_TOKENS = 20  # a shorter one with no decision in it is such as "Done."
_REQUEST_CHARS = 80


def guide_text(settings: Settings, memory: ProjectMemory, conversation: ConversationId) -> str:
    of_markers = "" if settings.context.is_lossless else markers.GUIDE
    return "\n".join(filter(None, [of_markers, memory.guide(conversation, settings)]))


def standing_text(
    memory: ProjectMemory,
    conversation: ConversationId,
    known: Mapping[str, str],
    touched: Iterable[str],
    secrets: Secrets,
    loaded: str = "",
) -> tuple[str, dict[str, str]]:
    """What to tell a model that has the `known` memory and pins, and what it then has.

    `loaded` is what the client itself has put before the model.
    """
    current = memory.sources(conversation, known, touched, tell=lambda problem: None)
    changed = differences(known, current, secrets)
    now = {key: text for key, text in {**known, **changed}.items() if text}
    return preamble.changes(known, changed, loaded), now


def restored_words(requests: Iterable[Request], ceiling: int, originals: Originals) -> str:
    """The text that gives back the user's words in these requests, and the model's closing replies.

    The words come first in their claim to the `ceiling`, which is in tokens.
    """
    words: list[str] = []
    replies: dict[str, Turn] = {}
    for log in filter(None, map(Reader("").read, requests)):
        words = user_messages.joined(words, log.spoken())
        replies |= {turn.closing.said: turn for turn in History(log.steps).turns if turn.closing}
    said = user_messages.restoration(words, ceiling, originals).opening if words else ""
    answered = _restored_replies(replies, ceiling - count(said), originals)
    return "\n\n".join(filter(None, [said, answered]))


def _restored_replies(replies: dict[str, Turn], room: int, originals: Originals) -> str:
    """Those that fit whole, oldest first. Decisions have the first claim, and then the latest."""
    quotes = {}
    for text, turn in replies.items():
        answer = turn.steps[-1].words
        # An answer such as "yes" or "2" makes a decision of the reply before it.
        is_approved = text.rstrip().endswith(("?", "\N{FULLWIDTH QUESTION MARK}")) and answer
        decides = bool(_DECIDES.search(text) or is_approved)
        if decides or count(text) >= _LEAST_REPLY_TOKENS:
            quotes[_quote(text, turn)] = decides
    whole = "\n\n".join(quotes).encode()
    gap = f"[Satchel: some are left out. All are in {originals.path(file_name(whole))}]"
    room -= count(_REPLIES + gap)
    if room < 0 or not quotes:
        return ""
    kept = set()
    for quote in sorted(quotes, key=quotes.__getitem__)[::-1]:
        cost = count(f"{quote}\n\n")
        if cost <= room:
            kept.add(quote)
            room -= cost
    shown = [quote for quote in quotes if quote in kept]
    if len(shown) < len(quotes):
        originals.files[file_name(whole)] = whole
        shown.append(gap)
    return _REPLIES.format("\n\n".join(shown))


def _quote(text: str, turn: Turn) -> str:
    """The reply under the start of the message that it answered. It cannot close its own tag."""
    request = json.dumps(one_line(turn.request, _REQUEST_CHARS), ensure_ascii=False)
    about, safe = map(preamble.without_imitations, (request, text))
    return f"<satchel-model-said in-answer-to={about}>\n{safe}\n</satchel-model-said>"
