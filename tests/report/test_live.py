"""`doctor --live` against a stand-in that breaks each assumption in turn."""

import io
import json
import re
import socket
from functools import reduce

import pytest
from support import api_replies
from support.api_replies import Call, Reply
from support.chat import Chat, settings_of
from support.provider import Provider, strings, tokens_in

from satchel.base import models
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.context.note_prompt import OPENING
from satchel.engine import deferring
from satchel.engine.cache import may_choose_lifetime, may_keep_alive
from satchel.formats.wire import WIRES, ToolDefinition

KEY = "sk-test-0123456789abcdefghij"
MODELS = {"messages": "claude-opus-5", "responses": "gpt-5.6", "chat": "gpt-5.5"}
ALL = ["cut", "thinking", "view", "pointer", "cache", "keep-alive", "hour", "deferred", "note"]
LACKS = {"messages": [], "responses": ["hour", "deferred"]}
LACKS["chat"] = [*LACKS["responses"], "keep-alive"]
REFUSAL = "org-12345 may not do that"
LOG = "".join(f"Downloading part {n}\n" for n in range(800))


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
        keeps_thinking = re.search(rb'"signature"|encrypted_content', seen.raw)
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
        if status == 200 and seen.wire == "messages" and self.broken != "head":
            self.cache.add(reduce(lambda so_far, piece: hash((so_far, piece)), seen.pieces[:2], 0))
        if status == 200:
            self.amend(seen, kind, whole["usage"], events)
        return status, whole, events

    def amend(self, seen, kind, usage, events):
        output = 0 if kind == "keep-alive" and self.broken != kind else self.output
        usage["completion_tokens" if seen.wire == "chat" else "output_tokens"] = output
        if seen.wire == "messages":
            events[-2]["usage"]["output_tokens"] = output
        usage.pop("total_tokens", None)
        if seen.wire == "chat" and self.thinks:  # signed, as a gateway passes it on
            events[0]["choices"][0]["delta"]["reasoning_details"] = [{"signature": "sealed"}]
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
    stored = b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())
    assert KEY.encode() not in stored and b"heron" not in stored


def in_use(provider, wire, model=None, url=None):
    """What an engine on the user's store does for that provider."""
    settings = settings_of(summary_model="same", max_context_tokens=12_000)
    label = f"talk-{next(provider.numbers)}"
    chat = Chat(wire, model or MODELS[wire], settings, label, thinks=True)
    chat.door = {"provider": url or provider.url, "on_plan": False, "allows_notes": True}
    search = WIRES[wire].definition(ToolDefinition("ToolSearch", "", {}))
    chat.user(f"Take up {label}.")
    chat.extra["tools"] = [*chat.body()["tools"], search, {"name": "Far", "defer_loading": True}]
    first = chat.work().prepared.state
    found = {
        "keep-alives": may_keep_alive(first),
        "hour": may_choose_lifetime(first),
        "deferring": deferring.is_possible(first),
        "thinking": not first.model.binds_thinking,
        "notes": any(chat.work().call and chat.call.is_note for _ in range(8)),
        "hiding": "[Satchel: " in str(chat.run("make", LOG).answer().seen.pieces[-1]),
    }
    chat.engine.store.close()
    return {name for name in found if found[name]}


@pytest.fixture
def maker(provider, monkeypatch):
    """The stand-in counts as each API's own maker, for whom Satchel does the most."""
    for wire in WIRES.values():
        monkeypatch.setattr(wire, "own_origin", provider.url)
    return provider


OFF = {
    "cut": {"hiding", "notes"},
    "thinking": {"thinking"},
    "view": {"hiding", "notes"},
    "pointer": {"hiding", "notes"},
    "cache": {"keep-alives", "hour"},
    "keep-alive": {"keep-alives"},
    "hour": {"hour"},
    "deferred": {"deferring"},
    "note": {"notes"},
}
FAULTS = [
    (wire, check, is_refused)
    for wire in MODELS
    for check in ALL
    for is_refused in (False, True)
    if check not in LACKS[wire]
    if check not in (["thinking", "view", "pointer", "cache"] if is_refused else ["cut"])
]


@pytest.mark.parametrize(("wire", "check", "is_refused"), FAULTS)
def test_what_is_broken_fails_and_is_off_in_the_engine(live, maker, wire, check, is_refused):
    before = in_use(maker, wire)
    if is_refused:
        maker.refusals[check] = (400, REFUSAL)
    else:
        maker.broken = check
    done = live(wire)
    also = {"keep-alive"} - {*LACKS[wire]} if check == "cache" else set()
    assert (done.status, having(done, "fail")) == (1, {check, *also}), done.out
    assert "switched off for" in done.err and "--undo" in done.err
    assert (REFUSAL in done.err) == is_refused
    assert not any(private in done.out for private in ("org-", "127.0.0.1", KEY))
    off = OFF[check] | ({"deferring"} if "hiding" in OFF[check] else set())
    assert OFF[check] - {"hour"} <= before and (wire != "messages" or "hour" in before)
    assert in_use(maker, wire) == before - off


def test_a_keep_alive_without_the_history_must_read_the_cache_too(live, provider):
    provider.broken = "head"
    assert having(live(), "fail") == {"keep-alive"}
    whole, head = (seen.body for seen in provider.seen if kind_of(seen) == "keep-alive")
    assert (head["system"], head["tools"]) == (whole["system"], whole["tools"])
    assert head["messages"] == [{"role": "user", "content": "."}]


def test_a_token_that_no_header_can_hold_is_named(live, provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "t\u00f6ken")
    done = live()
    assert (done.status, "ANTHROPIC_AUTH_TOKEN" in done.err, list(provider.seen)) == (2, True, [])


@pytest.mark.parametrize("command", [["doctor", "--live"], ["agent", "Go.", "--no-sandbox"]])
def test_a_local_server_has_no_hosted_price(satchel, provider, command):
    assert models.describe("gpt-oss-120b", Settings()).dollars_per_million
    local = ("--model", "gpt-oss-120b", "--base-url", provider.url)
    assert "has no known price" in satchel(*command, *local).err


def test_a_later_pass_or_undo_switches_it_on_and_a_skip_leaves_it(live, satchel, maker):
    maker.broken = "note"
    live()
    assert "notes before a cut" in satchel("doctor", "--json").out
    maker.refusals["note"] = (529, "Overloaded")
    assert live().rows["note"] == "skip" and "notes" not in in_use(maker, "messages")
    sent = len(maker.seen)
    assert "no longer switched off" in live("messages", "--undo").err
    assert len(maker.seen) == sent and "notes" in in_use(maker, "messages")
    maker.refusals.clear()
    assert live().rows["note"] == "fail"
    maker.broken = ""
    assert "no longer switched off" in live().err
    assert "notes" in in_use(maker, "messages")
    assert "notes before a cut" not in satchel("doctor", "--json").out


def test_a_model_s_failure_is_its_own_and_a_provider_s_holds_for_all_its_models(live, maker):
    maker.refusals = dict.fromkeys(["note", "keep-alive"], (400, REFUSAL))
    live()
    assert {"notes", "keep-alives"} & in_use(maker, "messages", "claude-sonnet-5") == {"notes"}
    assert "notes" not in in_use(maker, "messages", url=f"{maker.url}/v1")
    assert "notes" in in_use(maker, "messages", url="https://gateway.example")


@pytest.mark.parametrize("kind", ["opening", "cut", "keep-alive"])
@pytest.mark.parametrize(
    "refusal", [(429, "Slow down"), (503, "Busy"), (401, "No"), (400, "Your credit is too low")]
)
def test_a_provider_that_cannot_answer_switches_nothing_off(live, provider, kind, refusal):
    provider.refusals[kind] = refusal
    done = live()
    assert having(done, "fail") == set() and "switched off" not in done.err
    assert having(done, "skip") >= ({*ALL} if kind == "opening" else {kind})
    assert done.status == (kind == "opening")


def test_an_unreachable_provider_skips_all_and_costs_nothing(live):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        done = live("chat", "--base-url", f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert (done.status, having(done, "skip"), done.json["dollars"]) == (1, {*ALL}, 0)


def test_a_request_that_is_refused_uncut_too_is_no_fault_of_the_cut(live, provider):
    def refusing(handler, seen, events):
        handler.send_json(400, api_replies.error(seen.wire, REFUSAL))

    provider.next_fault = lambda seen: "What is the code word" in seen.text and refusing
    done = live()
    assert done.rows["cut"] == "skip" and "switched off" not in done.err


@pytest.mark.parametrize("model", ["claude-fable-5-2", "claude-opus-5-6"])
def test_a_model_that_binds_its_thinking_passes_at_the_first_try(live, provider, model):
    provider.binds_thinking = True
    assert (having(live(model=model), "pass"), provider.refused) == ({*ALL}, [])


def test_a_model_with_only_the_older_form_of_thinking_gets_that(live, provider):
    provider.refusals["once"] = (400, "adaptive thinking is not supported on this model")
    done = live(model="claude-haiku-4-5")
    assert (having(done, "pass"), "said" in done.err) == ({*ALL} - {"keep-alive"}, False)
    assert provider.seen[1].body["thinking"]["type"] == "enabled"
    assert provider.seen[1].tokens > 4_096  # or that model would cache nothing


@pytest.mark.parametrize(
    ("wire", "model"),
    [("messages", "claude-fable-5-2"), ("responses", "gpt-6-astra"), ("chat", "deepseek-chat")],
)
def test_the_stated_cost_holds_with_no_cache_and_the_longest_replies(live, provider, wire, model):
    provider.broken, provider.output = "cache", 2_000
    done = live(wire, model=model)
    stated = float(re.search(r"at most \$([\d.]+)", done.err)[1])
    prices = models.describe(model, Settings())
    assert 0 < sum(prices.dollars(prices.cost(usage)) for usage in provider.bill) <= stated < 1
    assert ("the limit" in done.out) == (wire != "chat")


@pytest.mark.parametrize(
    ("words", "key", "reason"),
    [
        (["--model", "claude-opus-5"], KEY, "--yes"),
        (["--yes"], KEY, "--model"),
        (["--yes", "--model", "claude-opus-4-1"], KEY, "too dear"),
        (["--yes", "--model", "unheard-of"], KEY, "no known price"),
        (["--yes", "--model", "claude-opus-5", "--api", "x"], KEY, "unknown API"),
        (["--yes", "--model", "claude-opus-5", "--set=login=subscription"], KEY, "subscription"),
        (
            ["--yes", "--model", "claude-opus-5", "--set=login=key"],
            "sk-ant-oat01",
            "subscription",
        ),
    ],
)
def test_where_nothing_is_sent(satchel, provider, project, monkeypatch, words, key, reason):
    (project / "satchel.toml").write_text("[models.claude-opus-4-1]\ninput_price = 0.01\n")
    monkeypatch.setenv("ANTHROPIC_API_KEY", key)
    done = satchel("doctor", "--live", *words)
    assert (done.status, reason in done.err, list(provider.seen)) == (2, True, [])


@pytest.mark.parametrize("answer", ["y", "n"])
def test_on_a_terminal_it_asks_first(satchel, provider, monkeypatch, answer):
    typed = io.StringIO(f"{answer}\n")
    typed.isatty = lambda: True
    monkeypatch.setattr("sys.stdin", typed)
    done = satchel("doctor", "--live", "--model", "claude-opus-5")
    assert "for at most $0.99" in done.err
    assert (bool(provider.seen), "pass  cut" in done.out) == (answer == "y",) * 2
