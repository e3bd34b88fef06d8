"""The keys that a conversation has carried, known by their prints, so that all stay masked.

A checkpoint has the prints of its chain, which a fork takes over. The store also has them by
conversation, which outlasts a compaction.
"""

from contextlib import suppress
from dataclasses import replace

from satchel.base.conversation import ConversationId
from satchel.engine.reading.log import Log
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.store import Store, StoreError
from satchel.text.secrets import KeyPrint, Secrets, new_prints

Prints = tuple[KeyPrint, ...]


def carried_keys(store: Store, conversation: str, keys: tuple[str, ...]) -> Secrets:
    """All that is to be masked in a conversation that now carries `keys`, which are noted."""
    return (*keys, *earlier(prints_of(store, ConversationId(conversation), keys, ()), keys))


def prints_of(
    store: Store, conversation: ConversationId, keys: tuple[str, ...], inherited: Prints
) -> Prints:
    """The prints of `keys` and of all earlier ones. New ones are stored, if the store answers."""
    try:
        stored = store.key_prints(conversation) if conversation else ()
        if conversation.agent and not stored:
            inherited += store.key_prints(conversation.root)
    except StoreError:
        return inherited + new_prints(keys, inherited)
    prints = tuple(dict.fromkeys(stored + inherited))
    prints += new_prints(keys, prints)
    if conversation and prints != stored:
        with suppress(StoreError):
            store.save_key_prints(conversation, prints)
    return prints


def masked_in(log: Log, request: Request, prints: Prints, reader: Reader) -> Log:
    """The log with the keys of all these prints masked, which it may have been read with."""
    wanted = earlier(prints, request.secrets)
    if set(wanted) <= set(log.meanings.secrets):
        return log
    return reader.read(replace(request, body=log.body), wanted) or log


def earlier(prints: Prints, keys: tuple[str, ...]) -> Prints:
    """The prints that stand for none of `keys`."""
    return tuple(known for known in prints if not any(map(known.matches, keys)))
