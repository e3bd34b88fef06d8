import asyncio
import json
import os
import subprocess

import pytest
from support.api_replies import Reply
from support.notes import NOTE, asks_for_a_note
from support.provider import Provider, strings
from support.serving import KEY

from satchel.agent.sandbox import obstacle
from satchel.agent.session import Options, open_session
from satchel.base import paths, settings

MODELS = {"anthropic": "claude-opus-5-6", "responses": "gpt-5.5", "chat": "deepseek-v4-pro"}


@pytest.fixture
def confinable():
    if reason := obstacle():
        (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)(reason)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home of the test's own, with a secret in it."""
    (tmp_path / "user/.ssh").mkdir(parents=True)
    (tmp_path / "user/.ssh/id").write_text("planted-secret")
    (tmp_path / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.org\n")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "user"


@pytest.fixture
def project(user):
    root = user / "project"
    root.mkdir()
    (root / "a.py").write_text("def greet():\n    return 'hello'\n")
    subprocess.run("git init -q && git add . && git commit -qm a", shell=True, cwd=root, check=True)
    return root


class Person:
    """Stands in for the terminal."""

    def __init__(self):
        self.shown, self.notices, self.asked, self.answer = "", [], [], None

    def show(self, label, text):
        self.shown += text

    def announce(self, label, call):
        pass

    def notify(self, message):
        self.notices.append(message)

    def approves(self, label, command):
        self.asked.append(command)
        return self.answer


class Bench:
    """A project, the strict provider, and a script for each agent, picked by its first message."""

    def __init__(self, project, provider):
        self.project, self.provider, self.person = project, provider, Person()
        self.scripts, self.seen = {}, {}
        provider.script = self.reply

    def play(self, *replies, to=""):
        """Each reply is a text, a call, a list of calls, or a function of the request."""
        self.scripts[to] = list(replies)

    def reply(self, seen):
        if asks_for_a_note(seen):  # it comes beside the agent's requests, in no fixed order
            return Reply(NOTE)
        child = "You are a subagent" in seen.text
        messages = seen.body.get("messages") or seen.body["input"]
        typed = "\n".join(strings([m for m in messages if m.get("role") == "user"][:2]))
        to = next(to for to in self.scripts if f"Brief for {to}." in typed) if child else ""
        self.seen.setdefault(to, []).append(seen)
        reply = self.scripts[to].pop(0) if self.scripts.get(to) else "Done."
        reply = reply(seen) if callable(reply) else reply
        if isinstance(reply, str):
            return Reply(reply)
        return Reply(calls=reply if isinstance(reply, list) else [reply])

    def open(self, *flags, api="chat", model=None, **options):
        loaded = [settings.load(root, flags).settings for root in (self.project, None)]
        url = f"{self.provider.url}/v1"
        options = Options(self.project, *loaded, model or MODELS[api], api, url, **options)
        return open_session(options, self.person)

    def run(self, task, *flags, **options):
        async def work():
            async with self.open(*flags, **options) as self.session:
                return await self.session.run(task)

        return asyncio.run(work())

    def last(self, to=""):
        return self.seen[to][-1].text

    def audit(self):
        [file] = paths.home().glob("agent/*/audit.jsonl")
        return [json.loads(line) for line in file.read_text().splitlines()]


@pytest.fixture
def bench(project, confinable, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    with Provider(thinks=True, binds_thinking=True) as provider:
        for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
            monkeypatch.setenv(name, f"{provider.url}/usual")
        yield Bench(project, provider)
    assert set(provider.refused) <= {"too long"}


@pytest.fixture(params=MODELS)
def api(request):
    return request.param
