"""The proxy, in a thread or as a process, and a client that talks to it over HTTP."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx2

from satchel.doors.relay.upstream import Upstream
from satchel.service.server import server_on
from support.api_replies import Call, Reply
from support.chat import PATHS, History, engine_of, numbered, source

KEY = "sk-test-4f9a1c7e2b8d4e6fKEY"
SATCHEL = [sys.executable, "-m", "satchel"]
HTTP = httpx2.Client(trust_env=False, timeout=60, limits=httpx2.Limits(max_connections=None))


@contextmanager
def in_thread(upstream, settings=None, environment=None, root=None):
    notices = []
    engine = engine_of(settings, notices, root)
    server = server_on(0, engine, Upstream(upstream, environment or {}))
    server.notices, server.engine = notices, engine
    with server.in_background():
        yield server
    engine.store.close()


class Process:
    def __init__(self, upstream, *flags, program=SATCHEL):
        command = [*program, "proxy", "--upstream", upstream, "--port", "0"]
        command += ["--set=summary_model=off", *flags]
        self.popen = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ)
        self.url = re.search(r"http://\S+", self.popen.stderr.readline())[0]

    def kill(self):
        self.popen.kill()
        return self.popen.communicate()[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.popen.returncode is None:
            self.kill()


def reads_a_file(seen):
    """A script that reads one more file each time: the one that the client's header names."""
    name = seen.headers.get("x-next", "file")
    return Reply(calls=[Call("Read", {"file_path": f"/src/{name}.py"}, f"call_{name}")])


def events(response):
    lines = [line[6:] for line in response.text.split("\n") if line.startswith("data: ")]
    return [line if line == "[DONE]" else json.loads(line) for line in lines]


class Caller(History):
    def __init__(self, url, wire="messages", model=None, name="mod"):
        super().__init__(wire, model)
        self.url, self.name, self.steps = url, name, 0
        self.user(f"Work on {name}.")

    @property
    def headers(self):
        key = {"x-api-key": KEY} if self.wire == "messages" else {"authorization": f"Bearer {KEY}"}
        own = {"x-next": f"{self.name}_{self.steps}", "x-length": str(len(self.messages))}
        return {**key, **own, "x-session-id": self.name}

    def post(self, **fields):
        raw = json.dumps(self.body() | fields)
        return HTTP.post(self.url + PATHS[self.wire], content=raw, headers=self.headers)

    def advance(self, reply, output=None, lines=120):
        name = f"{self.name}_{self.steps}"
        self.take(reply)
        self.results([Call("", {}, f"call_{name}")], [output or numbered(source(name, lines))])
        self.steps += 1

    def work(self, steps=1, lines=120):
        for _ in range(steps):
            response = self.post()
            assert response.status_code == 200, response.text
            self.advance(response.json(), lines=lines)
        return self
