"""Tool results in the store, for a client that clears old ones from its history.

Each is stored with the reply to it, since the client gives no warning. The reader puts cleared ones
back from the last request, which is only a short cut: the store has them all.
"""

import json
from collections.abc import Iterator
from dataclasses import replace

from satchel.context.items import Item, Kind, Step
from satchel.engine.position import RequestState
from satchel.engine.reading.cleared_results import is_stub
from satchel.engine.reading.log import Log
from satchel.engine.reading.reader import Reader
from satchel.engine.request import Request
from satchel.store import Store, digest
from satchel.text.jsonio import Json
from satchel.text.secrets import MASK, mask, spellings

_MOST_AT_ONCE = 1_000_000  # characters; a long history that is joined is stored bit by bit


def put_back(store: Store, request: Request, log: Log, reader: Reader) -> Log:
    """The log with the stored form of its cleared results. The same log if none is stored."""
    if not (log.stubs and reader.undoes_clearing):
        return log
    stubs = {_key(log, log.steps[number], item): item for number, item in log.stubs}
    stored = store.results(request.label, list(stubs))
    if not stored:
        return log
    field = request.wire.field
    history = list(log.body[field])
    for key, text in stored.items():
        for secret, stand_in in _stand_ins(key, request):
            text = text.replace(stand_in, secret)
        at = stubs[key].place[0]
        history[at] = _with_result(history[at], stubs[key], json.loads(text))
    return reader.read(replace(request, body={**log.body, field: history})) or log


def to_keep(state: RequestState) -> tuple[dict[str, str], int]:
    """The results that are new, by key, and the number of steps that the store then has."""
    new: dict[str, str] = {}
    if state.observes or not state.request.client.results["cleared"]:
        return new, 0
    size = 0
    through = state.results_kept
    while through < len(state.log.steps) and size < _MOST_AT_ONCE:
        for key, text in _as_stored(state, state.log.steps[through]):
            new[key] = text
            size += len(text)
        through += 1
    return new, through


def _key(log: Log, step: Step, result: Item) -> str:
    """A result's key, made of what clearing leaves alone. A fork has the same."""
    calls = (item for item in step.reply if item.kind is Kind.CALL)
    call = next((item.args for item in calls if item.call_id == result.call_id), None)
    return digest(
        log.marks[0][0], str(step.number), result.call_id, json.dumps(call, sort_keys=True)
    )


def _as_stored(state: RequestState, step: Step) -> Iterator[tuple[str, str]]:
    """The key of each of the step's results, and its JSON with no secret in it."""
    request = state.request
    log = state.log
    for item in step.inputs:
        if item.kind is Kind.RESULT and not is_stub(item, request.client):
            key = _key(log, step, item)
            message = log.body[request.wire.field][item.place[0]]
            result = message["content"][item.place[1]] if _has_blocks(message) else message
            text = json.dumps(_without_cache_marks(result))
            for secret, stand_in in _stand_ins(key, request):
                text = text.replace(secret, stand_in)
            yield key, mask(text, state.secrets)


def _stand_ins(key: str, request: Request) -> list[tuple[str, str]]:
    """Each of the request's keys, and a mask that only a request with that key can undo."""
    in_json = {json.dumps(secret)[1:-1] for secret in request.secrets}
    ordered = [spelling for spelling in spellings(request.secrets) if spelling in in_json]
    return [(secret, f"{MASK}[{digest(key, secret)[:6]}]") for secret in ordered]


def _has_blocks(message: Json) -> bool:
    """Whether its results are blocks of a user's message, and not the message itself."""
    return message.get("role") == "user"


def _with_result(message: Json, stub: Item, result: Json) -> Json:
    if not _has_blocks(message):
        return message | result
    blocks = list(message["content"])
    blocks[stub.place[1]] = blocks[stub.place[1]] | result
    return {**message, "content": blocks}


def _without_cache_marks(part: Json) -> Json:
    """The part as later requests will have it, when the client has moved its mark on."""
    plain = {name: value for name, value in part.items() if name != "cache_control"}
    if isinstance(content := plain.get("content"), list):
        plain["content"] = [_without_cache_marks(p) if isinstance(p, dict) else p for p in content]
    return plain
