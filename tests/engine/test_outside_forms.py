"""Forms that real clients, gateways and APIs give a history."""

import json

import pytest
from support.api_replies import Reply
from support.chat import MARK, STUB, Chat, settings_of

from satchel.base.models import Usage
from satchel.doors.relay import engine_request
from satchel.formats.wire import WIRES, ReplyState


def test_a_changing_attribution_block_costs_no_thinking_and_no_cut():
    chat = Chat(model="claude-opus-5-6").user("Go.")
    for number in range(8):
        attribution = {"type": "text", "text": f"x-anthropic-billing-header: cch={number}"}
        chat.extra = {"system": [attribution, {"type": "text", "text": chat.system, **MARK}]}
        chat.work()
    assert json.dumps(chat.seen.body).count('"type": "thinking"') == 7
    assert not chat.cuts + chat.provider.refused


@pytest.mark.parametrize(
    ("field", "form", "stays"),
    [
        ("reasoning_details", "anthropic-claude-v1", False),
        ("thinking_blocks", "", False),
        ("reasoning_details", "google-gemini-v1", True),
    ],
)
def test_a_cut_leaves_out_claude_s_thinking_on_chat(field, form, stays):
    chat = Chat("chat", "anthropic/claude-opus-5.6", label="one").user("Go.").work(6)
    for message in chat.messages:
        if message["role"] == "assistant":
            message[field] = [{"signature": "signed", "format": form}]
    assert ("signed" in chat.cut_now()) is stays
    assert "reasoning_content" in json.dumps(chat.seen.body)


@pytest.mark.parametrize(("model", "stays"), [("gpt-6.2-sol", False), ("gpt-5.5", True)])
def test_a_cut_leaves_out_reasoning_that_openai_would_drop(model, stays):
    chat = Chat("responses", model, label="one").user("Go.").work(6)
    assert ("sealed" in chat.cut_now()) is stays


def test_reasoning_that_openai_dropped_is_reported():
    chat, reply = Chat("responses").user("Go."), ReplyState()
    WIRES["responses"].note(reply, {"input_transformations": [{"reason": "prefix_mismatch"}]})
    chat.engine.record(chat.prepare(), reply)
    assert "left out reasoning" in chat.notices[-1]


def test_the_client_s_own_clearing_loses_nothing():
    chat = Chat(settings=settings_of(24_000), label="one").user("Go.").work_until_cuts(1)
    before = chat.work().seen
    chat.clear_results(keep=4)
    assert chat.work(2).seen.extends(before)


def test_a_cleared_result_that_was_never_seen_is_no_success():
    chat = Chat(label="one").user("Go.").run("pytest", STUB).work(6)
    chat.cut_now()
    assert "`pytest`" not in chat.seen.text


def test_what_the_server_cleared_does_not_skew_the_count():
    chat = Chat().user("Go.").work(4)
    prepared, reply = chat.prepare(), ReplyState()
    edits = {"applied_edits": [{"cleared_input_tokens": prepared.size - 100}]}
    event = {"type": "message", "usage": {"input_tokens": 100}, "context_management": edits}
    WIRES["messages"].note(reply, event)
    chat.engine.record(prepared, reply)
    assert chat.prepare().state.ratio == 1


def test_a_breakpoint_never_lands_on_an_entry_that_expires():
    chat = Chat(label="one").user("Go.").work(8)
    chat.messages[4]["content"][0] |= MARK
    reminder = {"role": "system", "content": "Be brief.", "clear_at": "next_user_message"}
    chat.extra = {"messages": [*chat.messages, reminder]}
    chat.cut_now()
    *_, results, last = chat.seen.body["messages"]
    assert last == reminder
    assert "cache_control" in results["content"][-1]


@pytest.mark.parametrize("has_options", [True, False])
def test_on_responses_a_cut_marks_the_end_of_the_finished_turns(has_options):
    chat = Chat("responses", "gpt-6.1-sol", label="one").user("Go.")
    chat.extra = {"prompt_cache_options": {"mode": "implicit"}} if has_options else {}
    chat.work(4).answer("One is done.").user("Now the second.").work(8).cut_now()
    marked = [entry for entry in chat.seen.body["input"] if "breakpoint" in json.dumps(entry)]
    assert ["Now the second." in json.dumps(entry) for entry in marked] == [True] * has_options
    chat.work(2)
    assert all(entry in chat.seen.body["input"] for entry in marked)


def test_a_cache_that_was_not_asked_for_is_billed_and_then_counted_on():
    chat = Chat(label="one")
    body = {"model": chat.model, "max_tokens": 9, "messages": [{"role": "user", "content": "Go."}]}
    request = engine_request("/v1/messages", {"x-claude-code-session-id": "one"}, body)
    prepared = chat.engine.prepare(request)
    assert not prepared.state.model.cache_lifetime
    chat.engine.record(prepared, ReplyState(Usage(20_000, read=19_800)))
    [receipt] = chat.engine.store.receipts(prepared.state.conversation)
    assert receipt.dollars(receipt.billed.cost) == pytest.approx(0.0109)
    again = chat.engine.prepare(request)
    assert again.state.model.cache_lifetime == 300


def test_codex_s_own_items_do_not_pin_their_steps():
    chat = Chat("responses", label="one", client="codex", thinks=False).user("Go.")
    for number in range(10):
        chat.work().messages += [
            {"type": "agent_message", "content": f"Report {number}"},
            {"type": "current_time_reminder", "text": f"It is {number} o'clock"},
            {"type": "program", "call_id": f"p{number}", "code": "run()", "fingerprint": "f"},
            {"type": "program_output", "call_id": f"p{number}", "result": "ran " * 900},
        ]
    view = chat.cut_now()
    assert "Report 2" in view
    assert not any(text in view for text in ("It is 2 o'clock", "\np2\n", "call_3_0"))


def test_the_server_s_compaction_gets_no_new_edits():
    chat = Chat(label="one").user("Go.").work(6)
    chat.engine.store.request_cut("one", "")
    chat.extra = {"compaction": {"type": "summarize"}}
    chat.send(Reply("A summary."))
    assert not chat.cut


@pytest.mark.parametrize("role", ["assistant", "user"])
def test_the_server_s_summary_stays_first(tmp_path, role):
    (tmp_path / ".agent-memory.md").write_text("# Notes\n\n- Deploy on Fridays.\n")
    chat, summary = Chat(root=tmp_path, label="one"), {"type": "compaction", "content": "So far."}
    chat.messages.append({"role": role, "content": [summary]})
    chat.user("Go on.")
    chat.engine.store.request_cut("one", "")
    for number in range(3):
        chat.messages.append({"role": "assistant", "content": f"Step {number}."})
        chat.user("And on.")
    body = chat.prepare().body
    assert body["messages"][0]["content"][0]["type"] == "compaction"
    assert "Deploy on Fridays" in json.dumps(body)


@pytest.mark.parametrize(
    ("agent", "model", "beta", "tokens"),
    [
        ("codex_exec", "gpt-6-astra", "", 244_800),
        ("codex_exec", "gpt-6.2-sol", "", 450_000),
        ("claude-cli/2", "claude-opus-4-6", "", 167_000),
        ("claude-cli/2", "claude-opus-4-6", "context-1m-2025-08-07", 967_000),
        ("other", "claude-opus-4-5", "", 160_000),
    ],
)
def test_the_client_alone_compacts_at_its_own_threshold(agent, model, beta, tokens):
    chat, headers = Chat(model=model).user("Go."), {"user-agent": agent, "anthropic-beta": beta}
    request = engine_request("/v1/messages", headers, chat.body(), now=chat.now)
    assert chat.engine.prepare(request).state.client_threshold == tokens
