"""The keys that a conversation has carried, known by their prints, so that all stay masked.

A checkpoint has the prints of its chain, which a fork takes over. The store also has them by
conversation, which outlasts a compaction.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

from satchel.base.conversation import ConversationId
from satchel.engine.reading.log import Log
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.store import Changes, ConversationState, Store, StoreError, Wanted
from satchel.text.secrets import KeyPrint, Secrets, new_prints

Prints = tuple[KeyPrint, ...]


def carried_keys(store: Store, conversation: str, keys: tuple[str, ...]) -> Secrets:
    """All that is to be masked in a conversation that now carries `keys`, which are noted."""
    if not conversation:
        return keys
    stored = cache(lambda name: store.load(Wanted(name)).state)
    prints: Prints = ()
    with suppress(StoreError):
        prints = prints_of(stored, ConversationId(conversation), keys, ())
        was = stored(conversation)
        store.commit(Changes(conversation, was=was, state=replace(was, key_prints=prints)))
    return (*keys, *earlier(prints, keys))


def prints_of(
    stored: Callable[[str], ConversationState],
    label: ConversationId,
    keys: tuple[str, ...],
    inherited: Prints,
) -> Prints:
    """The prints of `keys` and of all earlier ones. `stored` gives a conversation's state."""
    own = stored(label).key_prints
    if label.agent and not own:
        inherited += stored(label.root).key_prints
    prints = tuple(dict.fromkeys(own + inherited))
    return prints + new_prints(keys, prints)


def masked_in(log: Log, request: Request, prints: Prints, reader: Reader) -> Log:
    """The log with the keys of all these prints masked, which it may have been read with."""
    wanted = earlier(prints, request.secrets)
    if set(wanted) <= set(log.meanings.secrets):
        return log
    return reader.read(replace(request, body=log.body), wanted) or log


def earlier(prints: Prints, keys: tuple[str, ...]) -> Prints:
    """The prints that stand for none of `keys`."""
    return tuple(known for known in prints if not any(map(known.matches, keys)))
