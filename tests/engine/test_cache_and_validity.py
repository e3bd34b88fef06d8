import json
from itertools import pairwise

import pytest
from support.api_replies import Call, Reply
from support.chat import WIRE_NAMES, Chat, numbered, settings_of, source

from satchel.context.markers import GUIDE
from satchel.engine import Prepared

SMALL = settings_of(window=24_000, recent_tokens=4_000)
BINDING = "claude-opus-5-6"


def signatures(seen):
    blocks = [b for m in seen.body["messages"] for b in m["content"] if isinstance(b, dict)]
    return [block["signature"] for block in blocks if block["type"] == "thinking"]


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_result_that_was_sent_whole_stays_whole_until_a_cut(wire):
    chat = Chat(wire).user("Look around.").read("big", 200)
    for n in range(15):
        chat.run(f"echo {n}", str(n))
    assert all(later.extends(earlier) for earlier, later in pairwise(chat.provider.seen))
    assert numbered(source("big", 200)) in chat.seen.text


def test_with_nothing_to_shrink_the_messages_go_as_they_came():
    chat = Chat().user("Search the web.")
    chat.take(chat.send())
    chat.messages[-1]["content"][:0] = [
        {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "x"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": [], "novel": 1},
    ]
    chat.user("Go on.").run("ls", "a.py").send()
    assert json.dumps(chat.seen.body["messages"]) == json.dumps(chat.body()["messages"])
    assert [b.cached for _, b in pairwise(chat.provider.seen)] == [
        a.tokens for a, _ in pairwise(chat.provider.seen)
    ]


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_the_guide_is_there_from_the_first_request_and_never_changes(wire, monkeypatch):
    chat = Chat(wire, settings=SMALL).user("Work.").work(2)
    monkeypatch.setattr("satchel.context.markers.GUIDE", "A later release's words.")
    chat.restart()
    chat.work_until_cuts(1)
    assert all(seen.text.count(GUIDE) == 1 for seen in chat.provider.seen)


def test_a_conversation_that_began_without_satchel_keeps_its_system_prompt_and_thinking():
    chat = Chat(model=BINDING).user("Work.")
    through, chat.engine.prepare = chat.engine.prepare, bypass
    chat.work(3)
    chat.engine.prepare = through
    chat.work(2)
    assert chat.seen.body["system"] == chat.body()["system"]
    assert len(signatures(chat.seen)) == 4


def bypass(request):
    return Prepared(request, request.body)


def test_thinking_signed_before_a_cut_goes_once_and_never_returns():
    chat = Chat(model=BINDING, settings=SMALL).user("Work.").work_until_cuts(1)
    assert signatures(chat.provider.seen[-2])
    assert signatures(chat.seen) == []
    chat.run("ls", "a").restart()
    chat.run("pwd", "/").send()
    assert len(signatures(chat.seen)) == 3
    assert chat.provider.refused == []


def test_a_changed_system_prompt_keeps_the_edits_and_drops_void_thinking():
    chat = Chat(model=BINDING, settings=SMALL).user("Work.").work_until_cuts(1).run("ls", "a")
    pack = chat.pack
    chat.system = "You are a newer coding agent."
    chat.run("pwd", "/")
    assert (chat.pack, signatures(chat.seen)) == (pack, [])
    chat.send()
    assert len(signatures(chat.seen)) == 1
    assert chat.provider.refused == []


def test_manual_thinking_still_opens_the_turn_after_cuts():
    chat = Chat(settings=SMALL, thinks=True).user("Work.").answer().user("More.")
    chat.extra = {"thinking": {"type": "enabled", "budget_tokens": 400}}
    chat.work()
    chat.provider.thinks = False  # without interleaving, only a turn's first reply thinks
    chat.work(2).user("<system-reminder>Mind the style guide.</system-reminder>")
    chat.work_until_cuts(2)
    assert chat.provider.refused == []
    assert "<satchel-state>" in chat.seen.text


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_parallel_calls_and_their_results_stay_or_go_together(wire):
    chat = Chat(wire, settings=SMALL).user("Work.")
    for n in range(24):
        names = [f"m{n}_{k}" for k in range(3)]
        chat.step(*(("Read", {"file_path": f"/{x}.py"}, source(x, 40)) for x in names))
    assert len(chat.cuts) >= 2
    assert chat.provider.refused == []


def test_a_system_entry_stays_between_a_user_and_an_assistant_message():
    chat = Chat(model=BINDING, settings=SMALL).user("Work.").user("# Environment", role="system")
    chat.work(1).user("Next.").work(1).user("Date: today", role="system")
    chat.work_until_cuts(2)
    messages = chat.seen.body["messages"]
    assert [m["role"] for m in messages[:4]] == ["user", "system", "assistant", "user"]
    assert [m["content"][0]["text"] for m in messages if m["role"] == "system"] == [
        "# Environment",
        "Date: today",
    ]
    assert [b["type"] for b in messages[2]["content"]] == ["tool_use"]
    assert chat.provider.refused == []


def test_edits_apply_after_a_client_update_and_on_another_model():
    chat = Chat(model=BINDING, settings=SMALL).user("Work.").user("# Environment", role="system")
    pack = chat.work_until_cuts(1).pack
    reminder = {"type": "text", "text": "<system-reminder># Environment</system-reminder>"}
    chat.messages[:2] = [{"role": "user", "content": [reminder, {"type": "text", "text": "Work."}]}]
    last = chat.messages[-3]["content"][0]
    last["content"] = [{"type": "text", "text": last["content"]}]
    chat.model, chat.system, chat.provider.binds_thinking = "claude-opus-4-5", "Updated.", False
    chat.restart(settings_of(window=100_000, recent_tokens=100, clear_at_least=90_000))
    chat.send()
    assert chat.pack == pack


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_retry_gets_the_same_view_even_when_the_cache_has_expired(wire):
    chat = Chat(wire).user("Work.").work(20)
    first = json.dumps(chat.prepare().body)
    chat.now += 10**6
    chat.restart()
    assert json.dumps(chat.prepare().body) == first


def test_a_cut_on_one_branch_leaves_the_other_alone():
    chat = Chat(model=BINDING).user("Work.").work(24).answer()
    other = chat.fork().user("Try B.").run("ls", "b")
    before = other.seen
    chat.now += 1_000
    assert chat.user("Try A.").answer().cut == "the cache had expired"
    other.send()
    assert other.seen.extends(before)


def test_two_conversations_with_the_same_opening_do_not_mix():
    one = Chat(model=BINDING, label="one")
    two = one.fork()
    two.label = "two"
    one.user("<system-reminder>Branch: main</system-reminder>").user("Work.").work()
    two.user("<system-reminder>Branch: next</system-reminder>").user("Work.").work()
    one.send()
    assert len(signatures(one.seen)) == 1


def test_side_requests_get_the_stored_edits_and_no_new_ones():
    chat = Chat(settings=SMALL).user("Work.").work_until_cuts(1)
    before = chat.seen
    chat.messages[-1]["content"][0]["content"] = source("huge", 1_500)
    counted = chat.prepare(side=True).body
    assert source("huge", 1_500) in json.dumps(counted).replace("\\n", "\n")
    assert counted["messages"][:-3] == before.body["messages"][:-1]


def test_what_is_not_understood_passes_through_cuts():
    chat = Chat(settings=SMALL).user("Work.")
    strange = {"type": "hologram", "depth": 10**30, "z": 1, "a": 2}
    chat.extra = {"future_field": {"b": 1, "a": 2}}
    chat.work(1).messages[-2]["content"].insert(0, strange)
    loaded = [{"type": "tool_reference", "tool_name": "Deploy"}]
    chat.step(("ToolSearch", {"query": "deploy"}, loaded)).work_until_cuts(2)
    sent = json.dumps(chat.seen.body)
    assert all(json.dumps(part) in sent for part in (strange, loaded, chat.extra["future_field"]))


def test_an_async_call_stays_with_all_its_results():
    chat = Chat(settings=SMALL).user("Work.")
    chat.take(chat.send(Reply(calls=[Call("Build", {}, "job")])))
    running = {"type": "tool_result", "tool_use_id": "job", "content": "on", "status": "running"}
    chat.messages.append({"role": "user", "content": [running]})
    done = {"type": "tool_result", "tool_use_id": "job", "content": source("built", 60)}
    chat.work(2).messages[-1]["content"].append(done)
    chat.work_until_cuts(2)
    assert all(json.dumps(block) in json.dumps(chat.seen.body) for block in (running, done))


def test_a_breakpoint_on_a_hidden_block_moves():
    chat = Chat(settings=SMALL).user("Work.").work_until_cuts(2)
    body = chat.body()
    del body["messages"][-1]["content"][-1]["cache_control"]
    body["messages"][2]["content"][0]["cache_control"] = {"type": "ephemeral"}
    chat.body = lambda: body
    chat.send()
    assert "cache_control" in chat.seen.body["messages"][-1]["content"][-1]


def test_the_same_run_gives_the_same_cuts_on_each_wire():
    settings = settings_of(models={"same": {"alias": "claude-opus-4-5"}})
    places = []
    for wire in WIRE_NAMES:
        chat = Chat(wire, "same", settings, thinks=False).user(f"Work on {wire}.")
        places.append([n for n in range(20) if chat.task(5, lines=100)])
    assert len(places[0]) >= 2
    for other in places[1:]:
        assert all(abs(a - b) <= 1 for a, b in zip(places[0][:3], other[:3], strict=True))


def test_vendor_fields_on_chat_messages_survive_cuts():
    chat = Chat("chat", settings=SMALL).user("Work.")
    extra = {"google": {"thought_signature": "abc"}}
    for _ in range(25):
        reply = chat.work().messages[-2]
        reply["reasoning_details"] = [{"type": "reasoning.encrypted", "data": "xyz"}]
        reply["tool_calls"][0]["extra_content"] = extra
    kept = [m for m in chat.seen.body["messages"] if m.get("tool_calls")]
    assert chat.cuts
    assert kept
    assert all(message in chat.messages for message in kept)


def test_a_reply_split_around_its_results_loses_its_ids_with_its_reasoning():
    chat = Chat("responses", settings=SMALL, client="codex").user("Work.").work(1)
    tied = chat.messages[-2]["id"].replace("_0", "_1")
    plan = json.dumps({"plan": [{"step": "a", "status": "pending"}]})
    chat.messages += [
        {
            "type": "function_call",
            "id": tied,
            "call_id": "p",
            "name": "update_plan",
            "arguments": plan,
        },
        {"type": "function_call_output", "call_id": "p", "output": "Plan updated"},
    ]
    chat.work_until_cuts(3)
    assert plan in chat.seen.text
    assert chat.provider.refused == []


def test_a_shell_call_s_output_keeps_its_shape():
    chat = Chat("responses").user("Work.").answer().user("Install.")
    log = "\n".join(f"Downloading package-{n} ({n} kB)" for n in range(900))
    outcome = {"type": "exit", "exit_code": 0}
    chat.messages += [
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["pip install x"]}},
        {
            "type": "shell_call_output",
            "call_id": "s",
            "output": [{"stdout": log, "stderr": "", "outcome": outcome}],
        },
    ]
    chat.send()
    (chunk,) = chat.seen.body["input"][-1]["output"]
    assert chunk["outcome"] == outcome
    assert chunk["stdout"].startswith("[Satchel:")


@pytest.mark.parametrize(
    ("wire", "field"),
    [
        ("responses", {"previous_response_id": "resp_1"}),
        ("responses", {"conversation": "conv_1"}),
        ("messages", {"thread": {"type": "continue"}}),
    ],
)
def test_an_unseen_history_on_the_server_gets_no_guide(wire, field):
    chat = Chat(wire).user("Work.")
    chat.extra = field
    assert not chat.prepare().changed


def test_an_idle_conversation_keeps_its_view_when_the_store_is_lost(home):
    idle = Chat(model=BINDING, label="idle").user("Work.").work_until_cuts(1)
    before = idle.seen
    busy = Chat(label="busy")
    busy.engine = idle.engine
    for task in range(45):
        busy.messages = []
        busy.user(f"Task {task}.")
        for step in range(10):
            busy.run(f"echo {step}", "ok")
    idle.engine.store.close()
    for file in home.glob("satchel.db*"):
        file.unlink()
    assert idle.run("ls", "a").seen.extends(before)
