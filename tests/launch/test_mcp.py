"""`satchel run --mcp` with each client, and the MCP project's own servers."""

import json
import re
import shutil
from functools import partial

import pytest
from support.api_replies import Call
from support.clients import CLIENT_PATH, RUN, Desk
from support.provider import Provider
from support.services import wait_until

pytestmark = pytest.mark.client("mcp-server-filesystem")
NOTE = "Amounts are whole cents."


def real(name, *args):
    return {"command": shutil.which(f"mcp-server-{name}", path=CLIENT_PATH), "args": list(args)}


def servers_file(desk, **servers):
    return desk.write("servers.json", json.dumps({"mcpServers": servers}))


def pins(desk):
    return list(desk.home.glob("**/satchel/pins/*.json"))


def tool_names(seen):
    return [tool["name"] for tool in seen.body["tools"]]


@pytest.mark.client("claude")
@pytest.mark.client("mcp-server-everything")
def test_claude_code_finds_and_calls_tools_through_the_gateway(tmp_path):
    def satchel(tool, **arguments):
        return Call(f"mcp__satchel__{tool}", arguments)

    def first_found(**arguments):
        def call(seen):
            result = json.dumps(seen.body["messages"][-1])
            name = re.search(r"Use call_read_only for: ([\w-]+)", result)[1]
            return satchel("call_read_only", name=name, arguments=arguments)

        return call

    def recall_the_row(seen):
        """Claude Code writes its transcript a moment late, and no real model answers so soon."""
        transcripts = partial(desk.home.glob, ".claude/projects/*/*.jsonl")
        wait_until(lambda: any("a verbatim sample" in file.read_text() for file in transcripts()))
        return satchel("recall", query="row 4321")

    with Provider() as provider:
        desk = Desk(tmp_path, "claude", provider)
        (log := desk.project / "big.log").write_text("".join(f"row {n} ok\n" for n in range(9000)))
        file = servers_file(
            desk, files=real("filesystem", str(desk.project)), demo=real("everything")
        )
        own = json.dumps({"mcpServers": {"mine": real("filesystem", str(desk.project))}})
        write = {"name": "files__write_file", "arguments": {"path": str(log), "content": ""}}
        config = desk.config.read_bytes()
        desk.play(
            [
                satchel("search_tools", query="sum of two numbers"),
                first_found(a=1200, b=34),
                satchel("search_tools", query="read a text file"),
                first_found(path=str(log)),
                recall_the_row,
                satchel("call_read_only", name="demo__get-tiny-image"),
                satchel("call_read_only", **write),
                satchel("call_tool", **write),
                satchel("pin", text=NOTE),
                satchel("compact"),
                Call("mcp__mine__list_allowed_directories", {}),
            ]
        )
        allowed = "mcp__satchel__call_read_only,mcp__satchel__compact,mcp__mine"
        theirs = ["--mcp-config", own, "--allowedTools", allowed]
        done = desk.call(*RUN, f"--mcp-servers={file}", "claude", "Go.", "-p", *theirs)
    assert (done.returncode, provider.refused) == (0, []), done.stderr
    results = [json.dumps(seen.body["messages"][-2:]) for seen in desk.main[1:]]
    assert {"ToolSearch", "mcp__satchel__search_tools"} <= set(tool_names(desk.main[0]))
    assert "is 1234" in results[1]
    assert "a verbatim sample" in results[3]
    assert "row 4321 ok" not in results[3]
    assert "row 4321 ok" in results[4]
    assert '"image/png"' in results[5]
    assert "is not read-only" in results[6]
    assert all("haven't granted" in result for result in results[7:9])
    assert "will be a cut" in results[9]
    assert "Allowed directories" in results[10]
    assert (log.stat().st_size > 0, pins(desk), desk.config.read_bytes()) == (True, [], config)


@pytest.mark.client("codex")
def test_codex_gets_the_tools_beside_its_own_and_asks_before_a_pin(tmp_path):
    def script(tool, **arguments):
        return Call("exec", f"text(await tools.mcp__{tool}({json.dumps(arguments)}))")

    with Provider() as provider:
        desk = Desk(tmp_path, "codex", provider)
        mine = real("filesystem", str(desk.project))
        lines = [f"{key} = {json.dumps(value)}" for key, value in mine.items()]
        config = "\n".join(
            [desk.config.read_text(), "[mcp_servers.mine]", "required = true", *lines]
        )
        desk.config.write_text(config)
        desk.environment["FOLDER"] = str(desk.project)
        file = servers_file(desk, files=real("filesystem", "${FOLDER}"))
        desk.play(
            [
                script("satchel__files__list_directory", path=str(desk.project)),
                script("mine__list_allowed_directories"),
                script("satchel__pin", text=NOTE),
            ]
        )
        done = desk.call(*RUN, f"--mcp-servers={file}", "codex", "exec", "Go.")
    assert "[FILE] mod13.py" in desk.main[1].text, done.stderr
    assert "Allowed directories:" in desk.main[2].text
    assert "satchel/pin (failed)" in done.stderr
    assert (pins(desk), desk.config.read_text()) == ([], config)


@pytest.mark.client("opencode")
def test_opencode_keeps_the_user_s_servers_and_rules_and_asks_before_a_pin(tmp_path):
    with Provider() as provider:
        desk = Desk(tmp_path, "opencode", provider)
        mine = {"type": "local", "command": [real("filesystem")["command"], str(desk.project)]}
        rules = {"satchel_memory": "allow", "*_compact": "deny"}
        config = json.loads(desk.config.read_text()) | {"mcp": {"mine": mine}, "permission": rules}
        desk.config.write_text(json.dumps(config))
        desk.play(
            [
                Call("satchel_recall", {"query": "zebra"}),
                Call("satchel_memory", {"action": "add", "section": "Decisions", "text": NOTE}),
                Call("satchel_pin", {"text": NOTE}),
            ]
        )
        done = desk.call(*RUN, "--mcp", "opencode", "run", "Go.")
    offered = tool_names(desk.main[0])
    assert {"satchel_recall", "mine_list_directory"} <= set(offered)
    assert "satchel_compact" not in offered
    assert "Nothing matches." in desk.main[1].text
    assert NOTE in (desk.project / ".agent-memory.md").read_text()
    assert "permission requested: satchel_pin" in done.stderr
    assert (pins(desk), json.loads(desk.config.read_text())) == ([], config)
