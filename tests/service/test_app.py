"""The service in a thread: whose project a request is, and where it goes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from urllib.parse import quote

import pytest
from support.provider import Provider
from support.services import wait_until
from support.serving import HTTP

from satchel import service
from satchel.base import board, paths
from satchel.base.board import Board
from satchel.doors.relay import Pauses
from satchel.engine import Engine
from satchel.memory import Memory, Pins
from satchel.service import Address, Instance, Route
from satchel.service.app import Service
from satchel.service.server import LoopbackServer

BASE = "ANTHROPIC_BASE_URL"
CLAUDE = Address("claude")
TOOL = {"name": "Read", "input_schema": {"type": "object"}}
BODY = {"model": "claude-opus-4-5", "max_tokens": 9, "tools": [TOOL]}
POST = """import json, sys, urllib.request as u
url, body, session = sys.argv[1:]
request = u.Request(url, body.encode(), {"x-claude-code-session-id": session, "x-api-key": "dummy"})
u.build_opener(u.ProxyHandler({})).open(request).read()"""


@pytest.fixture
def provider():
    with Provider() as provider:
        yield provider


@pytest.fixture
def roots(tmp_path, home):
    found = [tmp_path / name for name in ("one", "two 二")]
    for root in found:
        (root / ".git").mkdir(parents=True)
        (root / "src").mkdir()
        Memory(root, home).add("Decisions", f"The memory of {root.name}.")
        Pins(root, home).add(f"The pin of {root.name}.")
    return found


@contextmanager
def serving(route, address=CLAUDE, variables=None, prefix=None):
    listener = service.listen_on_free_port()
    prefix = prefix or address.path
    port = listener.getsockname()[1]
    app = Service(
        instance := Instance(paths.service_folder(), port, {prefix: route}), print, variables
    )
    instance.save()
    with LoopbackServer(app, listener).in_background():
        app.instance, app.url = instance, f"{instance.url}{prefix}/v1"
        yield app
    app.engine.store.close()


def body_with(text):
    return json.dumps(BODY | {"messages": [{"role": "user", "content": text}]})


def post_from(folder, app, session, text="Hello.", **variables):
    command = [sys.executable, "-IS", "-c", POST, f"{app.url}/messages", body_with(text), session]
    subprocess.run(command, cwd=folder, env={"LANG": "C", **variables}, check=True)


def projects_in(seen):
    return [
        (f"memory of {name}" in seen.text, f"pin of {name}" in seen.text) for name in ("one", "two")
    ]


ONE, TWO = [(True, True), (False, False)], [(False, False), (True, True)]
NEITHER = [(False, False), (False, False)]


def test_a_conversation_has_the_project_of_its_process_and_keeps_it(provider, roots):
    claim = f"<environment_context><cwd>{roots[1]}</cwd>"
    with serving(Route(provider.url)) as app:
        post_from(roots[0] / "src", app, "a", claim)
        post_from(roots[1], app, "b")
    with serving(Route(provider.url)) as app:
        post_from(roots[1], app, "a", "Again.")
    assert list(map(projects_in, provider.seen)) == [ONE, TWO, ONE]
    assert service.present_conversation("a").root == roots[0]


def test_codex_names_its_folder_in_a_message_and_a_tool_cannot(provider, roots):
    def context(root):
        return f"<environment_context>\n  <cwd>{root}</cwd>\n</environment_context>"

    rest = [
        {"role": "user", "content": "Go."},
        {"type": "function_call", "call_id": "c", "name": "shell", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": context(roots[0])},
    ]
    tool = {"type": "function", "name": "shell", "parameters": {}}
    with serving(Route(provider.url)) as app:
        for thread, opening in (("a", [{"role": "user", "content": context(roots[1])}]), ("b", [])):
            body = {"model": "gpt-5.5", "tools": [tool], "input": [*opening, *rest]}
            HTTP.post(f"{app.url}/responses", json=body, headers={"thread-id": thread})
    assert list(map(projects_in, provider.seen)) == [TWO, NEITHER]


def test_a_plugin_s_headers_decide_and_go_no_further(provider, roots):
    (roots[1] / "satchel.toml").write_text("not [ TOML")
    ours = {"x-satchel-folder": quote(str(roots[1])), "x-satchel-upstream": f"{provider.url}/own"}
    with serving(Route(), Address("opencode")) as app:
        for headers in (ours | {"x-opencode-session-id": "a"}, ours):
            HTTP.post(f"{app.url}/messages", content=body_with("Hello."), headers=headers)
    managed, other_program = provider.seen
    assert (projects_in(managed), managed.path) == (TWO, "/own/v1/messages")
    assert other_program.raw == body_with("Hello.").encode()
    assert not ours.keys() & managed.headers.keys()


def places(provider):
    return [seen.path.split("/")[1] for seen in provider.seen]


def post(url, **headers):
    return HTTP.post(f"{url}/messages", content=body_with("Hello."), headers=headers)


def test_a_base_url_in_the_caller_s_environment_is_still_obeyed(provider, roots):
    with serving(Route(f"{provider.url}/usual", BASE, inherited_url="http://127.0.0.1:1")) as app:
        other_profile = Address("claude", f"{provider.url}/named").at(1)
        for variables in ({}, {BASE: f"{provider.url}/theirs"}, {BASE: other_profile}):
            post_from(roots[0], app, "a", **variables)
    assert places(provider) == ["usual", "theirs", "named"]


@pytest.mark.parametrize("prefix", [None, "/claude"], ids=["today's", "0.2's"])
def test_an_inherited_address_goes_where_the_client_above_does(provider, prefix, tmp_path):
    claude = shutil.copy("/bin/sh", tmp_path / "claude")
    route = Route(f"{provider.url}/usual", BASE, inherited_url=f"{provider.url}/at-enable")
    theirs = {BASE: f"{provider.url}/theirs"}
    with serving(route, prefix=prefix) as app:
        program = [sys.executable, "-IS", "-c", POST, f"{app.url}/messages", body_with("Hi."), "a"]

        def starts(parent, setting=f"{BASE}={app.url}"):
            return [parent, "-c", f'env {setting} "$@"; exit $?', "-"]

        def goes(*parents, **variables):
            done = subprocess.run([*parents, *program], env=variables, capture_output=True)
            return places(provider)[-1] if done.returncode == 0 else "refused"

        assert goes(*starts(claude), *starts("/bin/sh"), **theirs) == "theirs"
        assert goes(*starts(claude), LANG="C") == "usual"
        as_a_job = starts(claude, f"-u {BASE} CLAUDE_CODE_SESSION_KIND=bg")
        assert goes(*as_a_job, *starts(claude), **theirs) == "theirs"
        assert goes(*starts("/bin/sh"), LANG="C") == "refused"


def test_a_client_that_restarts_in_its_own_process_goes_where_it_went(provider):
    restart = """
import os
if url != os.environ["ANTHROPIC_BASE_URL"]:
    os.execve(sys.executable, sys.orig_argv, {"ANTHROPIC_BASE_URL": url})"""
    with serving(Route(f"{provider.url}/usual", BASE)) as app:
        args = ["-c", POST + restart, f"{app.url}/messages", body_with("Hi."), "a"]
        subprocess.run([sys.executable, *args], env={BASE: f"{provider.url}/theirs"}, check=True)
    assert places(provider) == ["theirs", "theirs"]


def test_a_caller_that_hides_its_variables_is_refused_if_they_could_matter(provider, monkeypatch):
    monkeypatch.setattr("satchel.service.callers.process_of", lambda scope: None)
    route = Route(f"{provider.url}/usual", BASE, inherited_url=f"{provider.url}/at-enable")
    with serving(route) as app:
        assert "name the provider's URL" in post(app.url).text
    with serving(route, Address("claude", f"{provider.url}/named")) as app:
        post(app.url)
    with serving(route, variables={BASE: f"{provider.url}/of-the-run"}) as app:
        post(app.url)
    assert places(provider) == ["named", "of-the-run"]


def test_a_restored_file_goes_where_it_meant_and_no_header_turns_it(provider):
    earlier, current = (Address("claude", f"{provider.url}/{name}") for name in "ab")
    headers = {"x-claude-code-session-id": "a", "x-satchel-upstream": f"{provider.url}/c"}
    with serving(Route(), current) as app:
        for address in (earlier, current):
            post(address.at(app.instance.port), **headers)
    assert (places(provider), app.managed_requests) == (["a", "b"], 1)


def test_an_address_that_cannot_be_told_is_refused(provider):
    of_another_run = Address("claude", provider.url, run="run-1")
    unknown = [of_another_run.path, Address("codex").path, Address("claude", cloud="vertex").path]
    with serving(Route(), Address("claude", provider.url)) as app:
        for path in (*unknown, "/claude", "/satchel/claude/A", "/satchel/claude/W10", ""):
            assert "satchel enable" in post(app.instance.url + path).text
        chained = Address("claude", CLAUDE.at(1)).at(app.instance.port)
        assert "an address of Satchel's" in post(chained).text
    assert not (provider.seen or provider.others)


def test_a_run_is_refused_once_the_settings_that_it_overrides_name_another(provider, tmp_path):
    file = tmp_path / "settings.json"
    file.write_text(json.dumps({"env": {BASE: provider.url}}))
    route = Route(overridden={str(file): service.provider_mark(file)})
    with serving(route, Address("claude", provider.url, run="run-1")) as app:
        enabled = Address("claude", provider.url).at(1)
        file.write_text(json.dumps({"env": {BASE: enabled, "OTHER": "1"}}))
        assert post(app.url).status_code == 200
        file.write_text(json.dumps({"env": {BASE: "http://127.0.0.1:1"}}))
        assert "satchel run claude --resume" in post(app.url).text
    assert len(provider.seen) == 1


def test_the_agent_s_commands_get_the_base_url_of_their_own_client(tmp_path):
    instance = Instance(tmp_path, 1, {CLAUDE.path: Route("usual", BASE, inherited_url="at-enable")})
    named = Address("claude", "http://named")
    foundry = Address("claude", cloud="foundry", resource="team")

    def given(variables, **clients):
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env=os.environ | clients) as client:
            return service.variables_for_commands(instance, variables, client.pid)

    assert given({BASE: CLAUDE.at(1)}, **{BASE: "http://b"}) == {BASE: "http://b"}
    assert given({BASE: CLAUDE.at(1)}, **{BASE: ""}) == {BASE: ""}
    assert given({BASE: named.at(1)}, **{BASE: "http://b"}) == {BASE: "http://named"}
    assert given({BASE: "http://own"}) == {}
    assert given({"ANTHROPIC_FOUNDRY_BASE_URL": foundry.at(1)}) == {
        "ANTHROPIC_FOUNDRY_BASE_URL": "",
        "ANTHROPIC_FOUNDRY_RESOURCE": "team",
    }


def write_settings(text):
    paths.replace_file(paths.user_settings(), text.encode())


@pytest.mark.parametrize(
    ("is_note", "change", "goes"),
    [
        (False, "", True),
        (True, '[cache]\nkeep_alive = "off"', True),
        (False, '[cache]\nkeep_alive = "off"', False),
        (True, '[context]\nsummary_model = "off"', False),
        (False, "disable", False),
        (False, "disable the last", False),
        (False, "exit", False),
    ],
)
def test_what_is_turned_off_in_a_pause_does_not_go(provider, monkeypatch, is_note, change, goes):
    """The pause's first call is due at once, and the user acts just before."""
    asked = []

    def turn_off(call):
        if change == "disable":
            replace(app.instance, routes={}).save()
        elif change == "disable the last":
            service.stop(app.instance, 0)
        elif change == "exit":
            caller.kill()
            caller.wait()
        else:
            write_settings(change)
        return 0

    call = type("Call", (), {"conversation": "a", "due": property(turn_off), "least_wait": 0})()
    call.is_note, call.is_urgent, call.following = is_note, False, None
    monkeypatch.setattr(Engine, "record", lambda *_: call)
    monkeypatch.setattr(Engine, "may_send", lambda *_: asked.append("may it go?"))
    monkeypatch.setattr(Pauses, "renew", lambda *_: asked.append("over"))
    caller = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    monkeypatch.setattr("satchel.service.callers.process_of", lambda scope: caller.pid)
    with caller, serving(Route(provider.url)) as app:
        post(app.url, **{"x-claude-code-session-id": "a"})
        wait_until(lambda: "over" in asked)
    assert ("may it go?" in asked) == goes


def test_a_web_page_is_refused(provider):
    with serving(Route(provider.url)) as app:
        assert HTTP.get(app.url, headers={"origin": "https://a.invalid"}).status_code == 403
    assert not provider.others


def test_a_clients_own_variables_and_a_conversations_mode_are_obeyed(provider, roots, home):
    with serving(Route(provider.url)) as app:
        post_from(roots[0], app, "one", "Hello 1.", SATCHEL_MODE="observe")
        post_from(roots[0], app, "two", "Hello 2.", SATCHEL_MODE="lossless")
        post_from(roots[0], app, "three", "Hello 3.", SATCHEL_MODE="no such mode")
        Board(home, "four").write(board.MODE, "observe")
        post_from(roots[0], app, "four", "Hello 4.", SATCHEL_MODE="manage")
    given = [("memory of" in seen.text, "Satchel manages" in seen.text) for seen in provider.seen]
    assert given == [(False, False), (True, False), (True, True), (False, False)]
