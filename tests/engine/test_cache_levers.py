"""Keep-alives, and the choice of the cache's lifetime."""

import json
from dataclasses import replace

import pytest
from support.api_replies import Call, Reply
from support.chat import Chat, numbered, source
from support.provider import Seen

from satchel.base import paths
from satchel.base.models import HOUR, Usage
from satchel.base.settings import Settings
from satchel.doors.relay import engine_request
from satchel.formats.clients import UserChoices
from satchel.formats.wire import WIRES, ReplyState
from satchel.launch.claude.client import Claude
from satchel.launch.start import Start
from satchel.service import Instance
from satchel.store import Selection, retention

ANTHROPIC = "https://api.anthropic.com"
KEY, PLAN = {"x-api-key": "sk-ant-api03-dummy"}, {"authorization": "Bearer sk-ant-oat01-dummy"}


class Timed(Chat):
    """Goes by a request's headers, as the relay does, and plays the keep-alives of each pause."""

    def __init__(self, headers=KEY, origin=ANTHROPIC, **settings):
        super().__init__(model="claude-opus-5-6", settings=Settings.model_validate(settings))
        self.headers, self.origin = {"x-claude-code-session-id": "one", **headers}, origin
        self.system = source("prompt", 900)
        self.due, self.sent, self.choices = None, [], UserChoices()
        self.user("Go.")

    def send(self, reply=None):
        self.provider.script = lambda seen: reply or Reply("Done.")
        request = engine_request(
            "/v1/messages", self.headers, self.body(), now=self.now, provider=self.origin
        )
        self.prepared = self.engine.prepare(replace(request, user_choices=self.choices))
        status, answer, _ = self.provider.answer(Seen("messages", self.prepared.body))
        assert status == 200, answer
        WIRES["messages"].note(state := ReplyState(), answer)
        self.due = self.engine.record(self.prepared, state)
        return answer

    def pause(self, seconds, reply=None, status=200):
        self.now += seconds
        while (due := self.due) and due.due < self.now:
            self.sent.append(due.body)
            hit = ReplyState(Usage(self.seen.tokens, read=self.seen.tokens))
            self.due = self.engine.record_own(due, reply or hit, status, due.due)
        return self

    @property
    def lifetimes(self):
        """Of the system prompt's breakpoint, and of the last message's."""
        body = self.seen.body
        marked = body["system"][0], body["messages"][-1]["content"][-1]
        return [block["cache_control"].get("ttl", "5m") for block in marked]


def test_a_pause_gets_two_keep_alives_that_repeat_the_request():
    chat = Timed()
    chat.extra = {"stream": True}
    chat.work(12).pause(HOUR)
    unstreamed = {key: value for key, value in chat.seen.body.items() if key != "stream"}
    assert chat.sent == [unstreamed | {"max_tokens": 0}] * 2


def test_they_are_satchel_s_own_cost_and_the_write_that_they_save_is_its_gain():
    chat = Timed().work(12).pause(800).work()
    *_, first, second, after = chat.engine.store.select(Selection())
    assert all(
        r.trace.keep_alive and r.billed.cost > r.estimated.cost == 0 for r in (first, second)
    )
    assert not chat.prepared.decision.checkpoint.cold
    assert after.estimated.cost - after.billed.cost > 5 * (first.billed.cost + second.billed.cost)
    assert (chat.engine.totals.savings.requests, chat.engine.totals.tallies.main.keep_alives) == (
        13,
        2,
    )


@pytest.mark.parametrize(
    "options",
    [
        {"headers": PLAN},
        {"headers": PLAN, "cache": {"keep_alive": "on"}},
        {"origin": "https://api.anthropic.com.example.test"},
        {"cache": {"keep_alive": False, "choose_lifetime": False}},
        {"context": {"mode": "observe"}},
    ],
)
def test_where_neither_lever_is_used(options):
    chat = Timed(**options)
    for _ in range(3):
        chat.work().pause(1_500)
    assert not chat.sent
    assert "ttl" not in json.dumps(chat.seen.body)


def test_a_conversation_that_has_hardly_begun_stakes_only_one():
    assert len(Timed().work().pause(HOUR).sent) == 1


def test_the_user_can_turn_them_on_for_a_gateway():
    assert Timed(origin="https://example.test", cache={"keep_alive": "on"}).work().due


def test_a_client_that_warms_its_own_cache_gets_none():
    assert not Timed(KEY | {"x-claude-code-session-id": "", "x-satchel-pi-session": "a"}).work().due


def test_a_subagent_gets_them_only_until_it_has_finished():
    chat = Timed(KEY | {"x-claude-code-agent-id": "scout"})
    assert chat.work().due
    assert not chat.answer().due


def test_a_small_prompt_is_not_worth_one():
    chat = Timed()
    chat.system = "Be brief."
    assert not chat.work().due


@pytest.mark.parametrize("field", [{"tool_choice": {"type": "any"}}, {"compaction": {"type": "s"}}])
def test_a_request_that_the_api_would_refuse_is_not_repeated(field):
    chat = Timed()
    chat.extra = field
    assert not chat.work().due


@pytest.mark.parametrize(
    ("reply", "status", "lasts"),
    [
        (ReplyState(error="max_tokens must be at least 1"), 400, True),
        (ReplyState(Usage(9_000, read=9_000, output=40)), 200, True),
        (ReplyState(Usage(9_000, written=9_000)), 200, True),
        (ReplyState(error="overloaded"), 529, False),
    ],
)
def test_a_refusal_ends_them_and_leaves_the_conversation_alone(reply, status, lasts):
    chat = Timed().work(2)
    before = chat.seen
    chat.pause(290, reply, status)
    assert (len(chat.sent), chat.due) == (1, None)
    assert chat.work().seen.extends(before)
    assert (chat.due is None) is lasts


def test_none_goes_after_the_cache_has_expired():
    chat = Timed().work()
    assert chat.engine.may_send(chat.due, chat.now + 290)
    assert not chat.engine.may_send(chat.due, chat.now + 301)


def test_none_goes_after_an_erasure():
    chat = Timed().work()
    retention.erase(paths.home(), chat.engine.store, chat.prepared.state.conversation)
    assert not chat.engine.may_send(chat.due, chat.now + 290)


def test_pauses_that_keep_alives_bridge_leave_the_lifetime_short():
    chat = Timed()
    for _ in range(4):
        chat.work().pause(700)
    assert chat.work().lifetimes == ["5m", "5m"]


def test_one_long_pause_lengthens_the_life_of_the_head():
    chat = Timed().work(8).pause(1_500).work()
    assert chat.lifetimes == ["1h", "5m"]
    chat.restart()
    assert chat.work().lifetimes == ["1h", "5m"]


def test_frequent_long_pauses_lengthen_all_of_it_until_they_stop():
    chat = Timed().work(2)
    for _ in range(4):
        chat.answer().user("And what else is there to do?").pause(1_500)
    assert chat.work().lifetimes == ["1h", "1h"]
    for number in range(8):
        call = Call("Read", {"file_path": f"/src/big{number}.py"})
        chat.take(chat.send(Reply("", [call])))
        chat.results([call], [numbered(source(f"big{number}", 200))])
    assert chat.lifetimes == ["1h", "5m"]


def test_a_lifetime_that_the_user_has_set_in_the_client_stays(tmp_path):
    chat, variables = Timed(), {"CLAUDE_CONFIG_DIR": str(tmp_path), "FORCE_PROMPT_CACHING_5M": "1"}
    setup = Claude().inspect(Start("true", [], variables), Instance(tmp_path, 1))
    [route] = setup.routes.values()
    chat.choices = UserChoices(**route.user_choices)
    assert chat.work(3).pause(1_500).work().lifetimes == ["5m", "5m"]


def test_a_lifetime_that_the_user_has_set_stays():
    chat = Timed()
    marked = {"type": "text", "text": chat.system}
    chat.extra = {"system": [marked | {"cache_control": {"type": "ephemeral", "ttl": "5m"}}]}
    assert chat.work(3).pause(1_500).work().lifetimes == ["5m", "5m"]
