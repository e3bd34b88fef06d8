import json
from itertools import pairwise

import pytest
from support.api_replies import Call
from support.chat import Chat
from support.clients import Desk
from support.provider import Provider
from support.serving import in_thread

from satchel.clients import client_named
from satchel.wire import tool_list

QUERY = {"query": {"type": "string"}, "limit": {"type": "number"}}


def listed(name, properties=QUERY):
    schema = {"type": "object", "properties": properties}
    return {"name": name, "description": "Finds things.", "inputSchema": schema}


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
        monkeypatch.setattr(tool_list, "_DEFERRING_PROVIDERS", [f"{provider.url}/gateway"])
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
    with Provider() as provider:
        desk = Desk(tmp_path, "opencode", provider)
        desk.add_server("shop", [listed("find")])
        desk.play([Call("shop_find", {"query": "socks"})])
        desk.through_satchel(*desk.task, "Go.")
        desk.write("shop.json", json.dumps([listed("find", dict(reversed(QUERY.items())))]))
        desk.through_satchel(*desk.resume, "Go on.")
    _, before, resumed = desk.main
    assert "find has run." in resumed.text
    assert resumed.extends(before)
