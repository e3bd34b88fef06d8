"""The hook's other job: it fails closed, and does nothing that the plugin's job does."""

import json
import os
import socket
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from satchel.base import board, history_file, notices, paths
from satchel.inside import guard, hook
from satchel.launch import programs
from satchel.service import TO_ANTHROPIC, Address, Instance

ADDRESS = Address("claude")
ADDED = {"NO_PROXY": "127.0.0.1"}
ROUTES = {ADDRESS.path: replace(TO_ANTHROPIC, added_variables=ADDED)}


@pytest.fixture
def service(home):
    """Its port is another program's."""
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        instance = Instance(home / "service", stranger.getsockname()[1], ROUTES)
        instance.save()
        yield instance


@pytest.fixture
def started(monkeypatch):
    found = []
    monkeypatch.setattr(guard, "ensure_running", found.append)
    return found


def run(command, url, stdin, folder=None):
    variables = {"PATH": os.defpath, "CLAUDE_CONFIG_DIR": str(folder), "ANTHROPIC_BASE_URL": url}
    return subprocess.run(
        command, input=stdin, env=variables, cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize("fault", ["taken", "gone", "damaged", "other port", "unforeseen"])
def test_a_prompt_is_stopped_unless_the_port_is_the_service_s(home, service, fault):
    record = service.folder / "service.json"
    if fault == "gone":
        record.unlink()
    elif fault == "damaged":
        record.write_text("{")
    elif fault == "unforeseen":
        record.unlink()
        record.mkdir()
    url = ADDRESS.at(1 if fault == "other port" else service.port)
    command = programs.guard("claude", service)
    done = run(command, url, "not even an event")
    assert (done.returncode, done.stdout) == (2, "")
    assert "enable" in done.stderr


@pytest.mark.parametrize(
    "url",
    ["https://gateway.example", "http://127.0.0.1:1/claude", Address("claude", run="a").at(1)],
)
def test_a_session_that_goes_elsewhere_is_not_stopped(client, service, started, url):
    client.use_proxy(url)
    assert client.hook("UserPromptSubmit", "guard", str(service.folder), prompt="Go.") == {}
    assert started == []


def test_each_thing_is_done_once(client, service, started, project):
    def answers(name, **fields):
        arguments = (["guard", str(service.folder)], ["plugin"])
        return list(filter(None, (client.hook(name, *each, **fields) for each in arguments)))

    client.use_proxy(ADDRESS.at(service.port))
    assert len(answers("UserPromptSubmit", prompt="/satchel:saved")) == len(started) == 1
    board.Board(client.home, "talk").write(board.CUT, "1\nA cut.")
    assert (answers("Stop"), len(started)) == ([{"systemMessage": "A cut."}], 1)
    file = client.home / "archive" / paths.project_id(project) / "a.txt"
    for url in (ADDRESS.at(service.port), ""):
        client.use_proxy(url)
        read = {"tool_name": "Read", "tool_input": {"file_path": str(file)}}
        assert len(answers("PermissionRequest", **read)) == 1


def test_commands_get_the_base_url_of_their_own_session(client, service, started, monkeypatch):
    shell = client.project / "shell.sh"
    waiting = [sys.executable, "-c", "print(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(waiting, env={"ANTHROPIC_BASE_URL": "http://b"}, **pipes) as claude:
        claude.stdout.readline()
        monkeypatch.setenv("CLAUDE_PID", str(claude.pid))
        monkeypatch.setenv("CLAUDE_ENV_FILE", str(shell))
        monkeypatch.setenv("NO_PROXY", ADDED["NO_PROXY"])
        client.use_proxy(ADDRESS.at(service.port))
        client.hook("SessionStart", "guard", str(service.folder))
        claude.communicate(b"\n")
    assert shell.read_text() == "export ANTHROPIC_BASE_URL=http://b\nunset NO_PROXY\n"


def test_the_command_of_0_2_still_guards_and_imports_nothing_of_a_project_s(home, project):
    (project / "json.py").write_text("raise SystemExit(9)")
    command = [sys.executable, "-P", "-m", "satchel.launch.hook", str(home / "service")]
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "a", "prompt": "Go."})
    (project / "settings.json").write_text(json.dumps(["http://127.0.0.1:1/claude", command]))
    assert run([*command, "claude"], "http://127.0.0.1:1/claude", event, project).returncode == 2
    assert run([*command, "claude"], "http://127.0.0.1:2/claude", event, project).returncode == 0
    assert run([*command, "opencode"], "", "", project).returncode == 2
    answer = run([*command, "codex"], "", '{"id": 1, "method": "initialize"}', project).stdout
    assert "satchel enable codex" in json.loads(answer)["error"]["message"]


def test_an_unknown_client_gets_no_other_client_s_guard(client, service, started):
    client.name = "vim"
    with pytest.raises(SystemExit):
        client.run(hook, b"", "guard", str(service.folder))
    assert started == []


def test_codex_s_guard_answers_and_then_indexes(client, service, started, monkeypatch):
    notices.HISTORY.take(client.home)
    monkeypatch.chdir(client.project)
    monkeypatch.setenv("HOME", str(client.project))
    client.name = "codex"
    threads = set(threading.enumerate())
    hello = {"id": 1, "method": "initialize", "params": {"protocolVersion": "1"}}
    answer = client.run(hook, json.dumps(hello).encode(), "guard", str(service.folder))
    for thread in set(threading.enumerate()) - threads:
        thread.join()
    assert "result" in json.loads(answer)
    assert history_file.path(client.home).exists()


def test_an_address_of_0_2_is_known_by_its_port(client, service, started):
    client.use_proxy(f"{service.url}/claude")
    client.hook("UserPromptSubmit", "guard", str(service.folder), prompt="Go.")
    assert (started, client.line()) == ([service], "satchel")
    client.use_proxy("http://127.0.0.1:1/claude")
    assert client.line() == "satchel · no proxy"
