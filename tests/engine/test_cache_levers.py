"""Keep-alives, and the choice of the cache's lifetime."""

import json

import pytest
from support.api_replies import Call, Reply
from support.chat import numbered, source
from support.timed import KEY, PLAN, PROMPT, Timed

from satchel.account.habits import NEVER
from satchel.base import paths
from satchel.base.cuts import Reason
from satchel.base.models import HOUR, Usage
from satchel.engine import cache_of
from satchel.formats.clients import UserChoices
from satchel.formats.wire import ReplyState
from satchel.launch.claude.client import Claude
from satchel.launch.start import Start
from satchel.service import Instance
from satchel.store import Selection, retention

LATE = [1_500] * 60
NO_KEEP_ALIVES = {"keep_alive": "off"}


def test_a_pause_gets_keep_alives_that_repeat_the_request():
    chat = Timed()
    chat.extra = {"stream": True}
    chat.work(60, lines=2).pause(HOUR)
    unstreamed = {key: value for key, value in chat.seen.body.items() if key != "stream"}
    assert chat.sent == [unstreamed | {"max_tokens": 0}] * 2


def test_they_are_satchel_s_own_cost_and_the_write_that_they_save_is_its_gain():
    chat = Timed().work(60, lines=2).pause(800).work()
    *_, first, second, after = chat.engine.store.select(Selection())
    assert all(
        r.trace.keep_alive and r.billed.cost > r.estimated.cost == 0 for r in (first, second)
    )
    assert not chat.prepared.decision.checkpoint.cold
    assert after.estimated.cost - after.billed.cost > 5 * (first.billed.cost + second.billed.cost)
    assert (chat.engine.totals.savings.requests, chat.engine.totals.tallies.main.keep_alives) == (
        61,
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


@pytest.mark.parametrize(
    ("past", "expected"),
    [(PROMPT, 2), ([1_100] * 60, 3), ([NEVER] * 60, 0), ([3 * HOUR] * 60, 0)],
)
def test_their_number_is_what_this_user_s_pauses_call_for(past, expected):
    assert len(Timed(past=past).work(60, lines=2).pause(HOUR).sent) == expected


def test_a_conversation_that_has_hardly_begun_stakes_one_at_most_and_none_with_no_past():
    assert len(Timed().work().pause(HOUR).sent) == 1
    assert not Timed(past=[]).work(3).due


def test_as_a_cut_comes_near_only_the_head_is_kept_and_the_next_request_counts_on_it():
    chat = Timed(context={"summary_model": "off"})
    while not chat.work().prepared.decision.outlook.cut_at_next_turn:
        assert not chat.prepared.cut
    chat.answer().user("And now the cart.").pause(800)
    assert [body["messages"] for body in chat.sent] == [[{"role": "user", "content": "."}]] * 2
    assert all(body["system"] == chat.seen.body["system"] for body in chat.sent)
    chat.restart()
    cache = cache_of(chat.work().prepared.state)
    assert (cache.head_is_warm, cache.history_is_warm) == (True, False)
    assert chat.prepared.cut == Reason.COLD


def test_the_user_can_turn_them_on_for_a_gateway():
    assert Timed(origin="https://example.test", cache={"keep_alive": "on"}).work().due


def test_a_client_that_warms_its_own_cache_gets_none():
    assert not Timed(KEY | {"x-claude-code-session-id": "", "x-satchel-pi-session": "a"}).work().due


@pytest.mark.parametrize(
    "header",
    [
        {"x-claude-code-agent-id": "scout"},
        {"user-agent": "claude-cli/2.1.358 (external, sdk-cli)"},
        {"x-satchel-print-mode": "true"},
    ],
)
def test_a_subagent_or_a_run_in_print_mode_gets_them_only_until_it_has_answered(header):
    chat = Timed(KEY | header)
    assert chat.work(3).due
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
    assert (chat.due is None or chat.due.is_of_head) is lasts


@pytest.mark.parametrize("status", [401, 403])
def test_a_refused_key_ends_them_for_that_key_alone(status):
    chat = Timed().work(2).pause(290, ReplyState(error="invalid x-api-key"), status)
    assert not chat.work().due
    chat.headers["x-api-key"] = "sk-ant-api03-another-dummy"
    assert chat.work().due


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


def chatting(chat, turns):
    for _ in range(turns):
        chat.answer().user("And what else is there to do?").pause(1_500)
        if chat.lifetimes == ["5m", "5m"]:
            chat.provider.cache.clear()
    return chat


def test_an_hour_is_asked_for_once_the_guard_allows_its_dearer_write():
    chat = Timed(past=LATE, cache=NO_KEEP_ALIVES).work()
    assert chatting(chat, 3).lifetimes == ["5m", "5m"]
    assert chatting(chat, 20).lifetimes == ["1h", "1h"]
    chat.restart()
    assert chat.work().lifetimes == ["1h", "1h"]


def test_much_work_between_pauses_leaves_the_hour_to_the_head():
    chat = chatting(Timed(past=LATE + [2 * HOUR] * 20, cache=NO_KEEP_ALIVES).work(), 23)
    for number in range(8):
        call = Call("Read", {"file_path": f"/src/big{number}.py"})
        chat.take(chat.send(Reply("", [call])))
        chat.results([call], [numbered(source(f"big{number}", 200))])
    assert chat.lifetimes == ["1h", "5m"]


def test_a_user_whose_pauses_outlast_an_hour_gets_none():
    chat = Timed(past=[2 * HOUR] * 60, cache=NO_KEEP_ALIVES).work()
    assert chatting(chat, 23).lifetimes == ["5m", "5m"]


def test_a_lifetime_that_the_user_has_set_in_the_client_stays(tmp_path):
    chat, variables = (
        Timed(past=LATE, cache=NO_KEEP_ALIVES),
        {"CLAUDE_CONFIG_DIR": str(tmp_path), "FORCE_PROMPT_CACHING_5M": "1"},
    )
    setup = Claude().inspect(Start("true", [], variables), Instance(tmp_path, 1))
    [route] = setup.routes.values()
    chat.choices = UserChoices(**route.user_choices)
    assert chatting(chat.work(), 23).lifetimes == ["5m", "5m"]


def test_a_lifetime_that_the_user_has_set_stays():
    chat = Timed(past=LATE, cache=NO_KEEP_ALIVES)
    marked = {"type": "text", "text": chat.system}
    chat.extra = {"system": [marked | {"cache_control": {"type": "ephemeral", "ttl": "5m"}}]}
    assert chatting(chat.work(), 23).lifetimes == ["5m", "5m"]
