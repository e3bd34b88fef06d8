"""`doctor --live` against a stand-in that breaks each assumption in turn."""

import json
import re
import socket

import pytest
from support import api_replies
from support.api_replies import Call, Reply
from support.chat import Chat, settings_of, source
from support.provider import Provider, strings, tokens_in

from satchel.base import models
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.context.note_prompt import OPENING

KEY = "sk-test-0123456789abcdefghij"
MODELS = {"messages": "claude-opus-5", "responses": "gpt-5.6", "chat": "gpt-5.5"}
ALL = ["cut", "thinking", "view", "pointer", "cache", "keep-alive", "hour", "deferred", "note"]
LACKS = {"messages": [], "responses": ["hour", "deferred"]}
LACKS["chat"] = [*LACKS["responses"], "keep-alive"]
REFUSAL = "org-12345 may not do that"


def kind_of(seen):
    """The check that a request is for."""
    body = seen.body
    if body.get("max_tokens") == 0 or "prompt_cache_options" in body:
        return "keep-alive"
    marks = {OPENING: "note", "1h": "hour", "load_tools": "deferred", "satchel://": "cut"}
    texts = strings(body)
    held = (kind for mark, kind in marks.items() if any(mark in text for text in texts))
    return next(held, "opening")


class StandIn(Provider):
    """A provider and a model that do all that Satchel assumes, but for what is `broken`."""

    def __init__(self):
        super().__init__(self.play, thinks=True)
        self.broken = ""
        self.refusals = {}  # by the kind of request: a status and a message
        self.output = 20
        self.bill = []

    def play(self, seen):
        last = "\n".join(strings(json.loads(seen.pieces[-1])))
        if kind_of(seen) == "note":
            return Reply("No." if self.broken == "note" else "State: the stock is listed.")
        if "Call load_tools" in last:
            return Reply(calls=[Call("load_tools", {})])
        if "What is the code word" in seen.text and "How many" not in seen.text:
            word = re.search(r"code word of this order is (\w+)", seen.text)[1]
            return Reply("I forget." if self.broken == "view" else word)
        if asked := re.search(r"for bin (\d+)", seen.text):
            if found := re.search(rf"\b{asked[1]},(\d+)", last):
                return Reply(found[1])
            path = re.search(r"satchel://\S+\.txt", seen.text)[0]
            look_up = Call("satchel_recall", {"path": path, "query": asked[1]})
            return Reply("12345") if self.broken == "pointer" else Reply(calls=[look_up])
        if "smallest prime" in last:
            return Reply(calls=[Call("stock", {"shelf": 1597})])
        return Reply("ready")

    def answer(self, seen):
        kind = kind_of(seen)
        keeps_thinking = re.search(rb'"signature"|encrypted_content|reasoning_content', seen.raw)
        if self.broken == "thinking" and kind == "cut" and keeps_thinking:
            self.refusals = {"once": (400, "bad signature")}
        if refusal := self.refusals.pop("once", None) or self.refusals.get(kind):
            self.seen.append(seen)
            return refusal[0], api_replies.error(seen.wire, refusal[1]), []
        if self.broken == "thinking" and kind == "cut":
            self.thinks = False
        if self.broken == "cache":
            self.cache.clear()
        status, whole, events = super().answer(seen)
        if status == 200:
            self.amend(seen, kind, whole["usage"], events)
        return status, whole, events

    def amend(self, seen, kind, usage, events):
        output = 0 if kind == "keep-alive" and self.broken != kind else self.output
        usage["completion_tokens" if seen.wire == "chat" else "output_tokens"] = output
        if seen.wire == "messages":
            events[-2]["usage"]["output_tokens"] = output
        long = seen.tokens * (kind == "hour" != self.broken)
        if kind == "hour":
            usage["cache_creation"] = {"ephemeral_1h_input_tokens": long}
        if kind == "deferred" and (self.broken == kind or b"tool_reference" in seen.raw):
            usage["input_tokens"] += tokens_in(seen.body["tools"][1]["description"])
        written = seen.tokens - seen.cached
        self.bill.append(Usage(seen.tokens, seen.cached, written, output, long))


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with StandIn() as stand_in:
        for maker in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{maker}_API_KEY", KEY)
            monkeypatch.setenv(f"{maker}_BASE_URL", f"{stand_in.url}/v1")
        yield stand_in


@pytest.fixture
def live(satchel, provider):
    def run(wire="messages", *more, model=None):
        api = wire.replace("messages", "anthropic")
        named = ("--model", model or MODELS[wire], "--api", api)
        done = satchel("doctor", "--live", *named, "--json", "--yes", *more)
        done.rows = {row["name"]: row["status"] for row in (done.json or {}).get("checks", ())}
        return done

    return run


def having(done, status):
    return {name for name in done.rows if done.rows[name] == status}


@pytest.mark.parametrize("wire", MODELS)
def test_a_sound_provider_passes_all_that_its_api_has(live, provider, home, wire):
    done = live(wire)
    assert having(done, "pass") == {*ALL} - {*LACKS[wire]}, done.out
    assert (done.status, having(done, "fail"), provider.refused) == (0, set(), [])
    assert "switched off" not in done.err
    assert all(KEY in str(seen.headers) and KEY not in seen.text for seen in provider.seen)
    assert not home.exists()
