"""The service in a thread: whose project a request is, and where it goes."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote

import pytest
from support.provider import Provider
from support.serving import HTTP

from satchel import paths, service
from satchel.memory import Memory, Pins
from satchel.service import Instance, Route
from satchel.service.app import Service
from satchel.service.server import LoopbackServer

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
def serving(route):
    listener = service.listen_on_free_port()
    instance = Instance(paths.service_folder(), listener.getsockname()[1], {"/c": route})
    app = Service(instance, print)
    with LoopbackServer(app, listener).in_background():
        app.url = f"{instance.url}/c/v1"
        yield app
    app.engine.store.close()


def body_with(text):
    return json.dumps(BODY | {"messages": [{"role": "user", "content": text}]})


def post_from(folder, app, session, text="Hello.", **variables):
    command = [sys.executable, "-IS", "-c", POST, f"{app.url}/messages", body_with(text), session]
    subprocess.run(command, cwd=folder, env=variables, check=True)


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
    with serving(Route("")) as app:
        for headers in (ours | {"x-opencode-session-id": "a"}, ours):
            HTTP.post(f"{app.url}/messages", content=body_with("Hello."), headers=headers)
    managed, other_program = provider.seen
    assert (projects_in(managed), managed.path) == (TWO, "/own/v1/messages")
    assert other_program.raw == body_with("Hello.").encode()
    assert not ours.keys() & managed.headers.keys()


def test_a_base_url_in_the_caller_s_environment_is_still_obeyed(provider, roots):
    with serving(Route(f"{provider.url}/usual", "BASE", f"{provider.url}/inherited")) as app:
        for variables in ({}, {"BASE": f"{provider.url}/theirs"}, {"BASE": app.url}):
            post_from(roots[0], app, "a", **variables)
    assert [seen.path.split("/")[1] for seen in provider.seen] == ["usual", "theirs", "inherited"]


def test_keep_alives_end_when_the_client_exits(provider, roots):
    with serving(Route(provider.url)) as app:
        ended = []
        for name in ("a", "a/subagent", "b"):
            timer = type("Timer", (), {"cancel": lambda _, name=name: ended.append(name)})
            app.pauses.begin(name, None, timer)
        HTTP.get(f"{app.url}/models", headers={"x-claude-code-session-id": "b"})
        post_from(roots[0], app, "a")
        for _ in range(200):
            if "a/subagent" in ended:
                break
            time.sleep(0.05)
        assert sorted(ended) == ["a", "a/subagent"]


def test_a_web_page_and_an_unknown_path_are_refused(provider):
    with serving(Route(provider.url)) as app:
        assert HTTP.get(app.url, headers={"origin": "https://a.invalid"}).status_code == 403
        assert "not enabled" in HTTP.get(app.url.replace("/c/", "/d/")).text
    assert not provider.others
