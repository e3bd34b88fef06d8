"""When the model is asked for a note, how a cut waits for it, and what becomes of it."""

import json

import pytest
from support.chat import WIRE_NAMES, source
from support.notes import NOTE, Noting, with_notes

from satchel.base import paths
from satchel.base.cuts import Reason
from satchel.formats.wire import ReplyState
from satchel.store import Selection

SUMMARY = "This session is being continued from a previous conversation that ran out of context."
LEDGER = "Keep one ledger"
ROOMY = with_notes(max_context_tokens=200_000)


def asks_ever(chat, steps=25):
    """Whether a note is asked for, or waited for, in steps that bring a cut."""
    asks = [(chat.work().call and chat.call.is_note) or chat.cut_waits for _ in range(steps)]
    assert chat.cuts or any(asks)
    return any(asks)


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_note_reads_the_cache_and_the_cut_waits_for_it(wire):
    chat = Noting(wire)
    call = chat.until_a_cut_waits()
    assert chat.work().cut_waits
    assert (chat.cuts, chat.call) == ([], None)
    seen = chat.deliver(call)
    assert seen.cached > 0.9 * seen.tokens
    assert chat.work().cut
    assert [LEDGER in note.findings for note in chat.notes] == [True]
    assert chat.provider.refused == []


def test_a_cut_soon_after_another_needs_a_note_of_its_own():
    chat = Noting()
    chat.deliver(chat.until_a_cut_waits())
    assert chat.work().cut
    chat.step(*[("Read", {"file_path": f"/{n}.md"}, source(f"m{n}", 400)) for n in range(6)])
    assert chat.work().cut_waits


def test_a_cut_that_comes_unforeseen_waits_and_is_then_made_in_mid_turn():
    chat = Noting().work(3)
    chat.step(*[("Read", {"file_path": f"/{n}.md"}, source(f"m{n}", 400)) for n in range(6)])
    assert (chat.work().cut_waits, chat.call.is_urgent) == (Reason.THRESHOLD, True)
    chat.deliver(chat.call)
    assert (chat.work().cut, len(chat.notes)) == (Reason.THRESHOLD, 1)


def until_the_next_turn_would_cut(chat):
    for _ in range(60):
        if chat.work().prepared.decision.outlook.cut_at_next_turn:
            return chat.answer()
    raise AssertionError("no cut was foreseen")


def test_a_note_in_the_pause_lets_the_cut_come_with_the_user_s_message():
    chat = until_the_next_turn_would_cut(Noting(settings=ROOMY))
    assert (chat.call.due - chat.prepared.request.now, chat.call.is_urgent) == (3, False)
    chat.deliver(chat.call)
    assert (chat.user("Go on.").work().cut, len(chat.notes)) == (Reason.PAYS, 1)


def test_a_user_who_never_pauses_delays_a_cut_by_one_request():
    chat = until_the_next_turn_would_cut(Noting(settings=ROOMY))
    assert chat.user("Go on.").answer().cut_waits
    assert (chat.user("And on.").answer().cut, chat.notes) == (Reason.PAYS, [])


def test_a_note_comes_just_before_the_cache_expires_if_the_cut_then_hides_much():
    chat = Noting(settings=ROOMY)
    assert chat.work(10).call is None
    while not chat.work().call:
        assert not chat.cuts
    assert chat.call.due - chat.prepared.request.now == 285
    chat.deliver(chat.call)
    chat.now += 200
    assert not chat.prepare(side=True).state.note.is_under_way
    chat.now += 200
    assert (chat.work().cut, len(chat.notes)) == (Reason.COLD, 1)


@pytest.mark.parametrize("cause", ["overdue", "error", "useless", "asked", "cold", "refused"])
def test_a_cut_goes_without_its_note(cause):
    chat = Noting()
    call = chat.until_a_cut_waits()
    match cause:
        case "overdue" | "cold":
            chat.now += 140 if cause == "overdue" else 400
        case "error":
            chat.engine.record_own(call, ReplyState(error="busy"), 429, call.due)
        case "useless":
            chat.deliver(call, "I will read the next file.")
        case "asked":
            chat.engine.store.request_cut("a", "")
        case "refused":
            chat.provider.window = chat.seen.tokens
    assert (bool(chat.work().cut), chat.notes) == (True, [])


def test_the_fee_is_counted_once_and_its_receipt_is_a_loss():
    chat = Noting()
    seen = chat.deliver(chat.until_a_note_is_urgent())
    spent = []
    for _ in range(2):
        state = chat.work().prepared.state
        spent.append(state.note.fee > 6_000)
    (paid,) = [r for r in chat.engine.store.select(Selection()) if r.trace.summary]
    assert (spent, paid.billed.tokens, paid.estimated.cost) == ([True, False], seen.tokens, 0)


@pytest.mark.parametrize(
    ("context", "door"),
    [
        ({"summary_model": "OFF"}, {}),
        ({"summary_model": False}, {}),
        ({"summary_model": "same", "mode": "observe"}, {}),
        ({"summary_model": "same"}, {"on_plan": True}),
        ({"summary_model": "same"}, {"allows_notes": False}),
    ],
)
def test_no_cut_waits_where_no_note_may_be_asked_for(context, door):
    chat = Noting(settings=with_notes(**context))
    chat.door |= door
    assert not asks_ever(chat)


@pytest.mark.parametrize("name", [None, "same"])
@pytest.mark.parametrize("lacks", ["a price", "cache reads"])
def test_it_is_the_default_only_with_a_price_and_cache_reads(name, lacks):
    settings = with_notes(summary_model=name)
    chat = Noting(settings=settings, model="house-model" if lacks == "a price" else None)
    if lacks == "cache reads":
        body = chat.body
        chat.body = lambda: json.loads(json.dumps(body()).replace("cache_control", "other"))
    assert asks_ever(chat) is bool(name)


@pytest.mark.parametrize(
    "extra",
    [
        {"mcp_servers": [{"type": "url", "name": "shop"}]},
        {"tools": [{"type": "code_execution_20260120", "name": "code_execution"}]},
        {"tool_choice": {"type": "any"}},
        {"output_config": {"format": {"type": "json_schema"}}},
    ],
)
def test_none_is_asked_for_where_the_server_might_act_or_give_no_prose(extra):
    chat = Noting()
    chat.extra = extra
    assert not asks_ever(chat)


def test_none_is_asked_for_with_no_result_to_hold_it():
    chat = Noting()
    for number in range(20):
        assert chat.answer(source(f"m{number}", 160)).user("More.").call is None
    assert chat.cuts


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_the_question_may_follow_a_system_entry(wire):
    chat = Noting(wire)
    while not (chat.work().call and chat.call.is_urgent):
        chat.user("Mind the time.", role="system")
    chat.deliver(chat.call)
    assert len(chat.work().notes) == 1


def test_another_model_gets_a_record_that_fits_its_window():
    models = {"tiny": {"context_window": 2_000}}
    chat = Noting(settings=with_notes(models=models, summary_model="tiny"))
    seen = chat.deliver(chat.until_a_note_is_urgent())
    assert (seen.body["model"], "tools" in seen.body) == ("tiny", False)
    assert seen.tokens + seen.body["max_tokens"] <= 2_000
    assert f"mod{chat.files - 1}.py" in seen.text
    assert len(chat.work().notes) == 1


def test_notes_add_up_and_follow_restarts_rewinds_and_forks():
    chat = Noting()
    call = chat.until_a_note_is_urgent()
    fork = chat.fork()
    fork.label = "b"
    chat.deliver(call)
    chat.restart()
    rewound = chat.work_until_cuts(1).fork()
    assert LEDGER in chat.deliver(chat.until_a_note_is_urgent(), "Learned: it is slow").text
    assert [LEDGER in note.findings for note in chat.work().notes] == [True, False]
    assert rewound.run("ls", "a").run("ls", "b").notes == chat.notes[:1]
    fork.engine = chat.engine
    assert fork.run("ls", "c").notes == chat.notes[:1]


def test_a_note_never_stands_before_the_request_that_it_speaks_of():
    chat = Noting().user("First.").work(2).answer().user("Now the ledger.")
    chat.deliver(chat.until_a_note_is_urgent())
    for _ in range(3):
        text = chat.work_until_cuts(1).seen.text
        assert text.index("Now the ledger.") < text.index(LEDGER)


def compact(chat):
    chat.messages = []
    return chat.user(SUMMARY)


def test_after_a_compaction_they_stand_in_the_first_result_and_only_there():
    chat = compact(Noting().with_a_note())
    assert LEDGER not in chat.work().seen.text
    (result,) = chat.work().seen.body["messages"][-1]["content"]
    assert (LEDGER in result["content"], [note.step for note in chat.notes]) == (True, [0])
    assert chat.work(2).seen.text.count(LEDGER) == 1
    assert compact(chat).work(2).seen.text.count(LEDGER) == 1


def test_a_note_that_only_the_request_for_a_summary_sees_is_kept():
    chat = Noting()
    chat.deliver(chat.until_a_note_is_urgent())
    chat.prepare(side=True)
    assert LEDGER in compact(chat).work(2).seen.text


def test_the_note_of_a_rewound_branch_does_not_come_back():
    chat = Noting().work(2).answer()
    rewound = chat.fork()
    chat.user("One way.").with_a_note()
    assert LEDGER not in compact(rewound.user("Another way.").work()).work(2).seen.text


def test_a_key_in_a_note_is_masked():
    chat = Noting()
    chat.secrets = ("open-sesame-now-please",)
    chat.with_a_note(f"{NOTE}\n- The key is open-sesame-now-please")
    assert "sesame" not in chat.notes[0].outlook


@pytest.mark.parametrize("returns", ["before", "after"])
def test_a_note_is_erased_with_its_conversation_whenever_it_returns(returns):
    chat = Noting()
    call = chat.until_a_note_is_urgent()
    if returns == "before":
        chat.deliver(call)
        chat.work()
    chat.engine.store.erase(["a"])
    chat.engine.record_own(call, ReplyState(parts=[NOTE]), 200, call.due)
    assert chat.engine.store.stored_conversations() == []
    assert not any(LEDGER.encode() in file.read_bytes() for file in paths.home().glob("*.db*"))
