import pytest
from support.chat import Chat, settings_of, source

from satchel.store import Selection

ON_A_KEY = {"provider": "https://api.anthropic.com", "on_plan": False}
IDLE = ["Workflow", "ListAgents"]


def tool(name, **more):
    return {"name": name, "description": source(name, 40), "input_schema": {}, **more}


LOADED = [tool(name) for name in ("Agent", "Read", "Bash", "ToolSearch", "mcp__a__b", *IDLE)]
TOOLS = [*LOADED, tool("Placeholder", defer_loading=True)]


def conversation(label, tools=TOOLS, door=ON_A_KEY, **options):
    chat = Chat(model="claude-opus-5-6", label=label, **options)
    chat.extra["tools"], chat.door = tools, door
    return chat.user(f"Take up {label}.")


def history(conversations=3, calls=34, name="Bash"):
    for number in range(conversations):
        conversation(f"{name}{number}").step(*[(name, {}, "ok")] * calls).answer()


def deferred(body):
    marked = [one["name"] for one in body["tools"] if one.get("defer_loading")]
    return [name for name in marked if name != "Placeholder"]


def test_tools_that_were_never_called_are_deferred_and_named_and_the_saving_is_counted():
    history()
    chat = conversation("new").work(2)
    assert deferred(chat.seen.body) == IDLE
    assert all(f"- {name}: " in chat.seen.body["system"][-1]["text"] for name in IDLE)
    alone = conversation("alone", settings=settings_of(mode="observe")).work(2)
    receipt = chat.engine.store.receipts("new")[-1]
    assert receipt.estimated.tokens == pytest.approx(alone.seen.tokens, rel=0.03)
    assert receipt.billed.tokens < alone.seen.tokens - 700
    assert receipt.billed.cost < receipt.estimated.cost


def test_a_tool_that_the_project_has_called_stays_loaded():
    history()
    history(1, 1, "Workflow")
    assert deferred(conversation("new").work().seen.body) == ["ListAgents"]


@pytest.mark.parametrize("past", [(2, 60, "Bash"), (3, 30, "Bash"), (3, 40, "exec_command")])
def test_too_little_history_with_these_tools_defers_nothing(past):
    history(*past)
    assert deferred(conversation("new").work().seen.body) == []


@pytest.mark.parametrize(
    "options",
    [
        {"door": ON_A_KEY | {"on_plan": None}},
        {"door": ON_A_KEY | {"provider": "https://gateway.example"}},
        {"tools": LOADED},
        {"client": "opencode"},
        {"settings": settings_of(defer_tools=False)},
        {"settings": settings_of(mode="observe")},
        {"settings": settings_of(mode="lossless")},
    ],
)
def test_where_nothing_is_deferred(options):
    history()
    assert deferred(conversation("new", **options).work(2).seen.body) == []


def test_the_first_request_decides_for_good():
    earlier = conversation("earlier").work()
    history()
    chat = conversation("new").work()
    found = [{"type": "tool_reference", "tool_name": "Workflow"}]
    chat.step(("ToolSearch", {"query": "select:Workflow"}, found), ("Workflow", {}, "ok"))
    chat.restart(settings_of(defer_tools=False))
    before = chat.seen
    assert chat.work().seen.extends(before)
    assert "tool_reference" in chat.work(20).cut_now()
    assert all(deferred(seen.body) == IDLE for seen in chat.provider.seen)
    assert deferred(earlier.work().seen.body) == []
    assert chat.provider.refused == earlier.provider.refused == []


def test_a_tool_that_a_search_has_loaded_saves_no_more():
    history()
    found = [{"type": "tool_reference", "tool_name": name} for name in IDLE]
    chat = conversation("new").step(("ToolSearch", {}, found)).answer()
    first, last = chat.engine.store.select(Selection(conversation="new"))
    assert first.billed.tokens < first.estimated.tokens
    assert last.billed.tokens > last.estimated.tokens


def test_the_tools_come_back_if_the_client_loses_its_search():
    history()
    chat = conversation("new").work()
    chat.extra["tools"] = [one for one in LOADED if one["name"] != "ToolSearch"]
    assert deferred(chat.work().seen.body) == []
    assert "ToolSearch" not in chat.seen.text
    assert chat.provider.refused == []


def test_a_request_for_a_note_repeats_the_head_that_is_in_the_cache():
    history()
    chat = conversation(
        "new", settings=settings_of(max_context_tokens=30_000, summary_model="same")
    )
    chat.door["allows_notes"] = True
    while not (chat.work().call and chat.call.is_note):
        assert not chat.cuts
    call, sent = chat.call.body, chat.seen.body
    assert (call["tools"], call["system"]) == (sent["tools"], sent["system"])
    assert deferred(call)
