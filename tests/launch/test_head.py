import json
import re
from itertools import pairwise

import pytest
from support.api_replies import Call
from support.chat import Chat, source
from support.clients import Desk, advice_on_the_head, using
from support.provider import Provider
from support.serving import in_thread

from satchel.formats.clients import client_named
from satchel.formats.wire import WIRES

QUERY = {"query": {"type": "string"}, "limit": {"type": "number"}}


def listed(name, properties=QUERY, description="Finds things."):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": description, "inputSchema": schema}


@pytest.mark.client("claude")
def test_claude_code_loads_and_calls_each_tool_that_satchel_defers(tmp_path, monkeypatch):
    head = client_named("claude-code").head
    for label in "abc":
        Chat(label=label).user("Go.").step(*[("Bash", {}, "ok")] * 34).answer()
    searches = [
        Call(head.search_tool, {"query": head.search_query.replace("NAME", name)})
        for name in head.deferrable
    ]
    with Provider(binds_thinking=True) as provider, in_thread(f"{provider.url}/gateway") as proxy:
        monkeypatch.setattr(WIRES["messages"], "own_origin", provider.url)
        desk = Desk(tmp_path, "claude", provider)
        desk.configure({"env": {"ANTHROPIC_BASE_URL": proxy.url, "ENABLE_TOOL_SEARCH": "true"}})
        desk.play([*searches, *(Call(name, {}) for name in head.deferrable)])
        assert "All done." in desk.alone(*desk.task, "Go.").stdout
        assert "All done." in desk.alone(*desk.resume, "Go on.").stdout
    assert provider.refused == []
    assert all(later.extends(earlier) for earlier, later in pairwise(desk.main))
    last = desk.main[-1].body
    assert {one["name"] for one in last["tools"] if one.get("defer_loading")} > {*head.deferrable}
    blocks = [b for m in last["messages"] if m["role"] == "user" for b in m["content"]]
    results = [b["content"] for b in blocks if isinstance(b, dict) and "tool_use_id" in b]
    references = [[{"type": "tool_reference", "tool_name": name}] for name in head.deferrable]
    assert results[: len(searches)] == references
    assert len(results) == 2 * len(searches)
    assert "No such tool" not in json.dumps(results)
    assert "No reachable agents" in desk.main[-1].text


@pytest.mark.client("opencode")
def test_the_cache_holds_when_a_restarted_server_lists_its_keys_in_another_order(tmp_path):
    with Provider() as provider, in_thread(provider.url) as proxy:
        desk = Desk(tmp_path, "opencode", provider)
        desk.send_to(proxy.url)
        desk.add_server("shop", [listed("find")])
        desk.play([Call("shop_find", {"query": "socks"})])
        desk.alone(*desk.task, "Go.")
        desk.write("shop.json", json.dumps([listed("find", dict(reversed(QUERY.items())))]))
        desk.alone(*desk.resume, "Go on.")
    _, before, resumed = desk.main
    assert "find has run." in resumed.text
    assert resumed.extends(before)


@pytest.mark.parametrize(
    ("client", "prefix", "skill_call"),
    [
        using("claude", "mcp__shop__", ("Skill", "skill")),
        using("opencode", "shop_", ("skill", "name")),
    ],
)
def test_the_settings_that_doctor_gives_drop_what_is_unused_and_no_more(
    tmp_path, client, prefix, skill_call
):
    with Provider() as provider, in_thread(provider.url) as proxy:
        desk = Desk(tmp_path, client, provider)
        desk.send_to(proxy.url)
        desk.environment["ENABLE_TOOL_SEARCH"] = "false"
        desk.add_server("shop", [listed("find"), listed("refund")])
        desk.add_server("wiki", [listed("browse", description=source("wiki", 200))])
        for name in ("in-use", *(f"idle-{n}" for n in range(8))):
            about = " ".join(re.findall(r"\w+", source(name, 30)))[:900]
            text = f"---\nname: {name}\ndescription: {about}\n---\nDo it."
            desk.write(f".claude/skills/{name}/SKILL.md", text)
        tool, argument = skill_call
        finds = [Call(f"{prefix}find", {"query": str(n)}) for n in range(19)]
        desk.play([Call(tool, {argument: "in-use"}), *finds])
        desk.alone(*desk.task, "Go.")
        before, remedies = desk.main[0], advice_on_the_head()
        assert remedies.keys() == {"unused tools", "unused skills"}
        desk.follow(remedies.values())
        desk.alone(*desk.task, "Begin anew.")
        after = desk.main[-1]
        if client == "claude":
            desk.alone(*desk.task, "/idle-1")
            assert "Do it." in desk.main[-1].text
    names = [{one["name"] for one in seen.body["tools"]} for seen in (before, after)]
    foreign = {f"{prefix}refund", prefix.replace("shop", "wiki") + "browse"}
    own = client_named("claude-code").head.deferrable if client == "claude" else ()
    assert names[0] - names[1] == {*foreign, *own}
    assert "idle-1" in before.text and "idle-1" not in after.text and "in-use" in after.text
    assert "unused tools" not in advice_on_the_head()


@pytest.mark.client("codex")
def test_codex_drops_the_server_that_doctor_names(tmp_path):
    with Provider() as provider, in_thread(provider.url) as proxy:
        desk = Desk(tmp_path, "codex", provider, "a-local-model")  # it has no tool search
        desk.send_to(proxy.url)
        desk.add_server("wiki", [listed("browse", description=source("wiki", 200))])
        desk.play(Call("exec_command", {"cmd": f"echo {n}"}) for n in range(20))
        desk.alone(*desk.task, "Go.")
        assert (
            "set enabled = false under [mcp_servers.wiki]." in advice_on_the_head()["unused tools"]
        )
        desk.configure("enabled = false\n")
        desk.alone(*desk.task, "Begin anew.")
    assert "mcp__wiki" in desk.main[0].text and "mcp__wiki" not in desk.main[-1].text
