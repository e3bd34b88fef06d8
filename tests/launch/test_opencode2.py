"""What OpenCode 2 does otherwise than version 1. `test_cuts.py` has its long task."""

import json

import pytest
from support.api_replies import Call, Reply
from support.clients import KEY, RUN, Desk, offered
from support.provider import Provider
from support.services import end_processes_with_home, kill_service
from support.serving import SATCHEL

from satchel.base.paths import project_id
from satchel.service import Instance

pytestmark = pytest.mark.client("opencode2")
REASON = "We chose webhooks because nobody can run a broker."


@pytest.fixture
def desk(tmp_path):
    with Provider() as provider:
        desk = Desk(tmp_path, "opencode2", provider, "openai/gpt-5.5")  # it tries a WebSocket
        yield desk
        end_processes_with_home(desk.home)
    assert provider.refused == []


def test_enabled_its_background_server_goes_through_satchel_and_never_to_a_taken_port(desk):
    desk.configure({"permission": {"bash": {"*": "ask", "* handover *": "deny"}}})
    desk.configure({"permission": {"external_directory": "ask"}})
    state = desk.home / ".local/share/satchel"
    (foreign := state / "archive/other/a.txt").parent.mkdir(parents=True)
    foreign.write_text("another project's secret")
    desk.play([])
    desk.alone("run", REASON)
    assert "is on for opencode" in desk.call(*SATCHEL, "enable", "--yes", "opencode").stdout
    assert "Problem" not in desk.call(*SATCHEL, "status").stdout

    def archived():
        file = state / "archive" / project_id(desk.project) / "a.txt"
        file.parent.mkdir(exist_ok=True)
        file.write_text("my own original")
        return file

    desk.play(
        [
            lambda seen: desk.shell(f"{offered(seen)} recall broker | head -20"),
            lambda seen: desk.shell(f"{offered(seen)} handover broker"),
            lambda seen: desk.shell(f"{offered(seen)} recall broker; touch made"),
            lambda seen: desk.read(archived()),
            desk.read(foreign),
        ]
    )
    done = desk.alone("run", "Why?")
    assert "All done." in done.stdout, done.stderr
    assert all("Satchel manages" in seen.text for seen in desk.main)
    assert [REASON in seen.text for seen in desk.main[:2]] == [False, True]
    last = desk.main[-1]
    assert "Permission denied: shell" in last.text and not (desk.project / "made").exists()
    assert "my own original" in last.text and "project's secret" not in last.text
    assert last.path == "/gateway/v1/responses"
    assert not any("satchel" in name for name in last.headers)
    replayed = json.loads(desk.call(*SATCHEL, "replay", "--json").stdout)
    assert replayed["managed"] and not replayed["skipped"]

    kill_service(state / "service")
    with Provider(port=Instance.read(state / "service").port) as other:
        desk.play([])
        assert "All done." in desk.alone("run", "Go on.").stdout
        assert not any(KEY in str(seen.headers) for seen in (*other.seen, *other.others))
    desk.call(*SATCHEL, "disable")
    assert not (desk.home / ".config/opencode/plugins").exists()


def test_a_run_beside_the_enabled_plugin_keeps_the_user_s_rules_and_guards_the_archive(desk):
    desk.configure({"permission": {"satchel_memory": "allow", "*_compact": "deny"}})
    desk.call(*SATCHEL, "enable", "--yes", "opencode")
    file = desk.home / ".local/share/satchel/archive/any/a.txt"

    def script(tool, **given):
        return Call("execute", {"code": f"return await tools.satchel.{tool}({json.dumps(given)})"})

    def once_connected(seen):
        """OpenCode does not wait for an MCP server."""
        if "tools.satchel." not in seen.text:
            return Reply(calls=[desk.shell("sleep 1")]) if seen.body.get("tools") else Reply("Hm.")
        return play(seen)

    desk.play(
        [
            desk.shell("opencode service start"),
            script("memory", action="add", section="Decisions", text=REASON),
            script("pin", text=REASON),
            Call(
                "patch", {"patchText": f"*** Begin Patch\n*** Add File: {file}\n+x\n*** End Patch"}
            ),
        ]
    )
    play, desk.provider.script = desk.provider.script, once_connected
    done = desk.call(*RUN, "--mcp", "opencode", "run", "Go.")
    assert "no request came through" not in done.stderr
    assert not any("server restarted" in seen.text for seen in desk.provider.seen)
    last = desk.main[-1].text
    assert "tools.satchel.recall" in last and "tools.satchel.compact" not in last
    assert REASON in (desk.project / ".agent-memory.md").read_text()
    assert "permission requested: satchel_pin" in done.stderr
    assert "Permission denied: edit" in last and not file.exists()
