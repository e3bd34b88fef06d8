import json
import socket
import threading
from contextlib import contextmanager

import anyio
import pytest
import uvicorn
from mcp import MCPError, types
from mcp.server.mcpserver import Context, MCPServer
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from satchel.catalog.mcp.gateway import size

pytestmark = pytest.mark.anyio
OWN = ["recall", "memory", "pin", "compact", "skill", "code"]


async def listed(client):
    return {tool.name: tool for tool in (await client.list_tools()).tools}


async def said(client, tool, failed=False, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == failed, result
    return result.content[0].text


async def is_unknown(client, tool):
    with pytest.raises(MCPError, match="no tool") as raised:
        await client.call_tool(tool, {})
    assert raised.value.error.code == types.INVALID_PARAMS


async def until(holds):
    with anyio.fail_after(30):
        while not holds():
            await anyio.sleep(0.01)


@contextmanager
def serving(app):
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical", ws="none"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


async def test_nineteen_tools_are_listed_from_every_page_and_twenty_are_searched(gateway, scripted):
    async with gateway({"a": scripted("a", 17)}) as client:
        tools = await listed(client)
        assert list(tools)[:8] == [*OWN, "a__look", "a__change"]
        assert len(tools) == len(OWN) + 19
        reading = [name for name, tool in tools.items() if tool.annotations.read_only_hint]
        assert reading == ["recall", "skill", "code", "a__look"]
        assert all(tools[name].annotations.destructive_hint for name in ("memory", "pin"))
        assert (
            await said(client, "a__job_number_16", to="北京") == 'job_number_16 got {"to": "北京"}'
        )
        await is_unknown(client, "call_tool")
        with pytest.raises(MCPError, match="cursor"):
            await client.list_tools(cursor="2")
    async with gateway({"a": scripted("a", 18)}) as client:
        tools = await listed(client)
        assert list(tools) == [*OWN, "search_tools", "call_read_only", "call_tool"]
        assert "20 more tools" in tools["search_tools"].description
        assert "a: look, change, job_number_0" in tools["search_tools"].description
        assert not tools["call_tool"].annotations.read_only_hint


async def test_search_by_words_pattern_server_and_page(gateway, scripted):
    async with gateway({"a": scripted("a", 20), "b": scripted("b"), "c": {"command": "nope"}}) as c:
        found = await said(c, "search_tools", query="weather", server="b")
        assert found.startswith("b__look: Show the weather\n  input: {")
        assert found.endswith("Use call_read_only for: b__look")
        assert "call_tool for: a__change, b__change" in await said(c, "search_tools", query="邮件")
        page = await said(c, "search_tools", query=r"r_1\d", regex=True, limit=2, offset=2)
        assert page.startswith("a__job_number_12")
        assert "continue at offset 4" in page
        miss = await said(c, "search_tools", query="zebra")
        assert "a (22), b (2)" in miss
        assert "Not running: c" in miss
        assert "b__change" in await said(c, "search_tools")
        assert "regular" in await said(c, "search_tools", failed=True, query="(", regex=True)


async def test_the_read_only_call_refuses_any_other_tool(gateway, scripted, tmp_path):
    async with gateway({"a": scripted("a", 20)}) as client:
        for name in ("a__change", "change"):
            assert "not read-only" in await said(client, "call_read_only", failed=True, name=name)
        assert "no tool" in await said(client, "call_read_only", failed=True, name="pin")
        await is_unknown(client, "a__change")
        assert "tools/call" not in (tmp_path / "a.log").read_text()
        assert await said(client, "call_read_only", name="a__look") == "look got {}"
        sent = await said(client, "call_tool", name="a__change", arguments={"to": None})
        assert sent == 'change got {"to": null}'


async def test_a_refused_tool_is_neither_found_nor_called(gateway, scripted):
    servers = {
        "a": scripted("a", 25, refuse=["job_number_1"], disabledTools=["job_number_2", "typo"]),
        "b": scripted("b", 3, allow=["look", "change"]),
        "c": scripted("c", allow=[]),
        "d": scripted("d"),
    }
    async with gateway(servers, allow=["a__*", "b", "mcp__c__*"], refuse=["B__chan*"]) as client:
        found = await said(client, "search_tools")
        for name in ("a__job_number_1", "a__job_number_2", "b__change", "c__look", "d__look"):
            assert f"{name}:" not in found
            assert "no tool" in await said(client, "call_tool", failed=True, name=name)
        assert [t.name for t in client.pool.tools if t.server != "a"] == ["b__look"]
        assert client.pool.idle_refusals == ["typo"]


async def test_all_definitions_stay_under_1500_tokens(gateway, scripted, root):
    for n in range(12):
        (folder := root / f".claude/skills/skill-{n}").mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\ndescription: {'Ship a release. ' * 30}\n---\nGo.")
    async with gateway({name: scripted(name, 200) for name in ("first", "第二")}) as client:
        tools = await listed(client)
    assert size(list(tools.values())) < 1500
    assert "skill-11" in tools["skill"].description
    assert "\n第二: look, change" in tools["search_tools"].description
    assert len(tools["search_tools"].description) <= 2048


async def test_names_suit_every_provider_and_stay_apart(gateway, scripted):
    odd = ["a.b", "a/b", "查询", "删除", "x" * 90, "x" * 91, "get_skill", "recall"]
    async with gateway({"my server": scripted("a", extra=odd)}) as client:
        names = list(await listed(client))[-len(odd) :]
        for name, original in zip(names, odd, strict=True):
            assert name.isascii()
            assert name.isidentifier()
            assert len(f"mcp__satchel__{name}") <= 64
            assert not name.endswith(("_skill", "recall"))
            assert await said(client, name) == f"{original} got {{}}"


async def test_a_server_that_hangs_or_dies_costs_only_its_own_tools(gateway, scripted):
    servers = {
        "mute": {"command": "sh", "args": ["-c", "cat >/dev/null; :"], "startSeconds": 0.1},
        "absent": {"command": "no-such-program"},
        "unset": scripted("unset", env={"KEY": "${NO_SUCH_VARIABLE}"}),
        "header": {"url": "http://127.0.0.1:1", "headers": {"Key": "secret\nmore"}},
        "slow": scripted("slow", callSeconds=0.1),
        "frail": scripted("frail"),
        "good": scripted("good"),
    }
    async with gateway(servers) as client:
        before = await listed(client)
        assert list(client.pool.problems) == ["mute", "absent", "unset", "header"]
        assert client.pool.problems["header"] == "its header Key is not plain ASCII text"
        assert "NO_SUCH_VARIABLE is not set" in client.pool.problems["unset"]
        assert "did not answer" in await said(client, "slow__look", failed=True, do="ignore")
        assert "frail" in await said(client, "frail__look", failed=True, do="die")
        assert await said(client, "frail__look") == "look got {}"
        assert await said(client, "good__look") == "look got {}"
        assert await listed(client) == before


async def test_errors_progress_and_cancellation_are_passed_on(gateway, scripted, tmp_path):
    async with gateway({"a": scripted("a")}) as client:
        error = {"do": "answer", "with": {"error": {"code": -32602, "message": "no such city"}}}
        assert "no such city" in await said(client, "a__look", failed=True, **error)
        with anyio.CancelScope() as scope:

            async def progress(*_):
                scope.cancel()

            await client.call_tool("a__look", {"do": "hang"}, progress_callback=progress)
        await until(lambda: "notifications/cancelled" in (tmp_path / "a.log").read_text())
        assert await said(client, "a__look") == "look got {}"


async def test_a_child_gets_its_own_variables_and_not_satchel_s(gateway, scripted, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    monkeypatch.setenv("CITY", "北京")
    env = {"WHERE": "in ${CITY}", "UNIT": "${NO_SUCH_VARIABLE:-C}", "PORT": 80}
    async with gateway({"a": scripted("a", env=env)}) as client:
        seen = json.loads(await said(client, "a__look", do="environment"))
    assert (seen["WHERE"], seen["UNIT"], seen["PORT"]) == ("in 北京", "C", "80")
    assert not {"ANTHROPIC_API_KEY", "CITY", "SATCHEL_HOME"} & set(seen)


@pytest.mark.parametrize(("kind", "path"), [("http", "mcp"), ("sse", "sse")])
async def test_a_server_over_http_gets_its_headers(gateway, kind, path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    remote = MCPServer("remote", log_level="ERROR")

    @remote.tool()
    def whoami(context: Context) -> str:
        return context.request_context.request.headers["x-user"]

    app = remote.sse_app() if kind == "sse" else remote.streamable_http_app()
    with serving(app) as url:
        servers = {
            "web": {"type": kind, "url": f"{url}/{path}", "headers": {"X-User": "ada"}},
            "wrong": {"type": kind, "url": f"{url}/nowhere?key=secret"},
        }
        async with gateway(servers) as client:
            assert await said(client, "web__whoami") == "ada"
            assert "secret" not in client.pool.problems["wrong"]


async def test_an_expired_session_is_replaced_and_each_call_runs_once(gateway, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    opened, live, ran = [], set(), []

    async def endpoint(request):
        asked, headers = await request.json(), {}
        if asked["method"] == "initialize":
            opened.append(f"session-{len(opened)}")
            live.add(opened[-1])
            headers = {"mcp-session-id": opened[-1]}
            about = {"name": "web", "version": "1"}
            result = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about}
        elif request.headers.get("mcp-session-id") not in live:
            return Response(status_code=404)
        elif "id" not in asked:
            return Response(status_code=202)
        elif asked["method"] == "tools/list":
            result = {"tools": [{"name": "send", "inputSchema": {"type": "object"}}]}
        elif (number := asked["params"]["arguments"]["number"]) < 0:
            return Response(status_code=404)
        else:
            ran.append(number)
            result = {"content": [{"type": "text", "text": "sent"}]}
        return JSONResponse({"jsonrpc": "2.0", "id": asked["id"], "result": result}, 200, headers)

    async def send(number):
        assert await said(client, "web__send", number=number) == "sent"

    with serving(Starlette(routes=[Route("/", endpoint, methods=["POST"])])) as url:
        async with gateway({"web": {"url": url}}) as client:
            live.clear()
            async with anyio.create_task_group() as group:
                for number in range(4):
                    group.start_soon(send, number)
            assert (sorted(ran), len(opened)) == ([0, 1, 2, 3], 2)
            await said(client, "web__send", failed=True, number=-1)
            assert len(opened) == 3
            await send(4)


async def test_a_server_that_died_between_calls_is_started_again(gateway, scripted):
    async with gateway({"a": scripted("a")}) as client:
        await said(client, "a__look", do="answer and die")
        await until(lambda: client.pool._connections["a"]._session.over)
        assert await said(client, "a__look") == "look got {}"


async def test_a_changed_list_reaches_the_client_and_names_keep_their_tools(gateway, scripted):
    told = []

    async def on_message(message):
        told.append(message)

    servers = {"a": scripted("a", extra=["x.y", "x/y"], refuse=["bad"])}
    async with gateway(servers, on_message=on_message) as client:
        second = list(await listed(client))[-1]
        await said(client, "a__look", do="list", these=["x/y", "new", "bad"])
        await until(lambda: told)
        assert isinstance(told[0], types.ToolListChangedNotification)
        assert list(await listed(client)) == [*OWN, second, "a__new"]
        await is_unknown(client, "a__x_y")


async def test_a_change_behind_the_search_leaves_the_definitions_alone(gateway, scripted):
    async with gateway({"a": scripted("a", 20)}) as client:
        before = await listed(client)
        await said(client, "call_tool", name="look", arguments={"do": "list", "these": ["look"]})
        await until(lambda: len(client.pool.tools) == 1)
        assert "a__change" not in await said(client, "search_tools")
        assert "not read-only" in await said(client, "call_read_only", failed=True, name="look")
        assert await listed(client) == before


async def test_a_change_is_passed_on_between_subscribers(gateway, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    remote = MCPServer("remote", log_level="ERROR")

    @remote.tool()
    async def grow(context: Context) -> str:
        remote.add_tool(lambda: "here", name="new")
        await context.notify_tools_changed()
        return "grown"

    with serving(remote.streamable_http_app()) as url, anyio.fail_after(30):
        async with (
            gateway({"web": {"url": f"{url}/mcp"}}, mode="auto") as client,
            client.listen(tools_list_changed=True) as changes,
        ):
            await said(client, "web__grow")
            await anext(aiter(changes))
            assert await said(client, "web__new") == "here"
