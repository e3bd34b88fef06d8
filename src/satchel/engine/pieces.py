"""Single steps of the engine, for a client's hooks, which see no request."""

from collections.abc import Iterable, Mapping

from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.settings import Context, Settings
from satchel.context import entry, markers, preamble
from satchel.context.items import Exchange, Item, Kind, Step
from satchel.context.originals import Originals
from satchel.engine.inputs import user_messages
from satchel.engine.inputs.memory import ProjectMemory, differences
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.formats.clients import ClientProfile, Meanings
from satchel.text.clip import one_line
from satchel.text.jsonio import Json
from satchel.text.secrets import Secrets
from satchel.text.tokens import count


def guide_text(settings: Settings, memory: ProjectMemory, conversation: ConversationId) -> str:
    of_markers = "" if settings.context.is_lossless else markers.GUIDE
    return "\n".join(filter(None, [of_markers, memory.guide(conversation, settings)]))


def exchange_of(
    client: ClientProfile, tool: str, args: Json, output: str, secrets: Secrets
) -> Exchange:
    """A call that has not failed, with its result."""
    meanings = Meanings(client, secrets, LruCache(1))
    step = Step(1, work_out=meanings.of)
    call = Item(Kind.CALL, (0, 0), name=tool, args=args)
    for item in (call, Item(Kind.RESULT, (1, 0), output, flags_failure=True)):
        item.text = meanings.safe_text(item)
        item.tokens = count(item.text)
        step.add(item)
    return step.exchanges[0]


def shrunk_result(
    exchange: Exchange, earlier: list[str], options: Context, originals: Originals
) -> tuple[str, str] | None:
    """The result as the model would get it on entry, and a row that names its file and its call.

    None if it stays whole. `earlier` has the rows so far. A hook sees no edits between two calls,
    so it takes the agent to be asking again only if the output is the same too.
    """
    shorter = entry.shrinks(options) and entry.shrink(exchange, options, originals)
    if not shorter:
        return None
    row = f"{next(iter(originals.files))} {one_line(exchange.action.label, 100)}"
    return None if row in earlier[-entry.ASKED_AGAIN_WITHIN :] else (shorter, row)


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
    """The text that gives back what the user said in these requests, within so many tokens."""
    logs = filter(None, map(Reader("").read, requests))
    words: list[str] = []
    for log in logs:
        words = user_messages.joined(words, user_messages.spoken(log, answers=True))
    return user_messages.restoration(words, ceiling, originals).opening if words else ""
