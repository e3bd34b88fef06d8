import re

import pytest
from support.chat import Chat, source

from satchel.formats.wire import json_text
from satchel.text.tokens import count

SKILLS = "The following skills are available for use with the Skill tool:\n\n"


@pytest.fixture
def found(satchel):
    def of_kind(kind="unused tools"):
        findings = satchel("doctor", "--json", "--since", "2020-01-01").json["findings"]
        return "\n".join(f"{f['cause']} {f['remedy']}" for f in findings if f["kind"] == kind)

    return of_kind


def tool(name):
    return {"name": name, "description": source(name, 200), "input_schema": {}}


def conversation(*tools, label="one", **options):
    chat = Chat(label=label, **options)
    chat.extra["tools"] = [tool(name) for name in tools]
    return chat.user(f"Work on {label}.")


def test_a_whole_server_is_named_once_and_one_in_use_by_its_idle_tools(found):
    chat = conversation("mcp__wiki__a", "mcp__wiki__b", "mcp__shop__find", "mcp__shop__pay")
    chat.step(("mcp__shop__find", {}, "Socks.")).work(20, lines=3)
    assert '"deny": ["mcp__wiki", "mcp__shop__pay"]' in found()
    assert "3 tool(s)" in found() and "server wiki 6" in found()


@pytest.mark.parametrize(
    ("client", "core"),
    [
        ("claude-code", ["Agent", "Skill", "ToolSearch", "AskUserQuestion", "Write"]),
        ("opencode", ["task", "apply_patch", "plan_enter", "todowrite"]),
        ("codex", ["exec", "apply_patch", "tool_search"]),
        ("generic", ["Agent", "bash"]),
    ],
)
def test_core_tools_are_never_named(found, client, core):
    conversation(*core, client=client).work(20, lines=3)
    assert found() == ""


@pytest.mark.parametrize("search", [[], ["ToolSearch"]])
def test_tool_search_is_advised_only_where_it_is_off(found, search):
    conversation("Workflow", *search).work(20, lines=3)
    assert '["Workflow"]' in found()
    assert ("ENABLE_TOOL_SEARCH" in found()) == (not search)


def test_what_has_been_dropped_since_is_not_named(found):
    conversation("Read", "Workflow").work(20, lines=3)
    later = conversation("Read", label="two")
    later.now += 1_000
    later.work()
    assert found() == ""


@pytest.mark.parametrize(("days", "times"), [(0, 30 / 7), (15, 2)])
def test_the_price_is_that_of_a_month_at_the_same_pace(found, days, times):
    chat = conversation("Workflow").work(19, lines=3)
    chat.now += days * 86_400
    chat.work(lines=3)
    model = chat.prepare().state.model
    tokens = count(json_text(tool("Workflow"))) * model.tokens_per_count
    spent = tokens * (1.25 + 19 * 0.1) * 5 / 1e6  # one write and 19 reads, at $5 a million
    dollars = float(re.search(r"\$([\d.]+) a month", found())[1])
    assert dollars == pytest.approx(spent * times, abs=0.006)


def test_skills_that_no_call_loads_are_named_unless_no_setting_drops_them(found):
    chat = conversation("Skill")
    names = ("charts", "slides", "a-plugin:notes", 'odd"name')
    entries = "\n".join(f"- {name}: {source(name, 150)}" for name in names)
    chat.user(f"<system-reminder>\n{SKILLS}{entries}\n</system-reminder>")
    chat.step(("Skill", {"skill": "charts"}, "Loaded.")).work(20, lines=3)
    assert '{"skillOverrides": {"slides": "user-invocable-only"}}' in found("unused skills")
