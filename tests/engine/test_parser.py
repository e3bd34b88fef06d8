import json
import random

import pytest

from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.settings import Settings
from satchel.engine import Engine, Request
from satchel.engine.reading.parser import parse
from satchel.formats.wire import WIRES
from satchel.store import Database, FileArchive
from satchel.text import jsonio

TEXTS = ["plain", "naïve 你好", "\ud83d", '"messages":[{', "x" * 300]
FORMS = [
    jsonio.dumps,
    lambda body: json.dumps(body).encode(),
    lambda body: json.dumps(body, separators=(",", ":")).encode(),
    lambda body: jsonio.dumps({"tools": [body], **body}),
    lambda body: jsonio.dumps({"tools": [body], "messages": [None, 1]}),
    lambda body: jsonio.dumps(body)[:-1] + b',"messages":[null,{}]}',
    lambda body: jsonio.dumps([body]),
]


def history(length):
    return [{"role": "user", "content": f"{n} " * 200} for n in range(length)]


@pytest.mark.parametrize("seed", range(20))
def test_any_series_of_requests_parses_as_each_would_alone(seed):
    chance = random.Random(seed)
    known = LruCache(1_000_000)
    messages = history(1)
    for _ in range(60):
        messages.append({"content": chance.choice(TEXTS), "n": chance.choice([1, 1.0, 10**30])})
        if chance.random() < 0.1:
            messages[chance.randrange(len(messages))] = {"content": "changed"}
        if chance.random() < 0.05:
            del messages[chance.randrange(len(messages)) + 1 :]
        form = chance.choice(FORMS) if chance.random() < 0.3 else jsonio.dumps
        raw = form({"model": "m", "messages": messages, "stream": True})
        assert repr(parse(raw, "", known)) == repr(jsonio.loads(raw))


def test_older_messages_are_not_parsed_again():
    known = LruCache(1_000_000)
    first, second = (parse(jsonio.dumps({"input": history(n)}), "", known) for n in (10, 12))
    assert second["input"][5] is first["input"][5]


@pytest.mark.parametrize("rest", [b"]}", b"", b"{}]", b"[" * 300 + b"]" * 301 + b"}"])
def test_bad_json_after_known_messages_is_refused(rest):
    known = LruCache(1_000_000)
    parse(jsonio.dumps({"input": history(10)}), "", known)
    with pytest.raises(ValueError, match=r"Expecting|trailing comma|nested"):
        parse(jsonio.dumps({"input": history(6)})[:-2] + b"," + rest, "", known)


def test_erasing_a_conversation_drops_its_parsed_messages(tmp_path):
    store = Database(tmp_path)
    engine = Engine(Settings(), store, FileArchive(tmp_path, "project"), "project")
    raw = jsonio.dumps({"model": "m", "messages": history(10)})
    first = engine.parse(raw, "secret")
    assert engine.parse(raw, "secret")["messages"][0] is first["messages"][0]
    store.erase_all()
    other = {"model": "m", "messages": history(1)}
    engine.prepare(Request(WIRES["messages"], other, 0, ConversationId("other")))
    assert engine.parse(raw, "secret")["messages"][0] is not first["messages"][0]
    store.close()
