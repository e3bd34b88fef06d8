"""The relay behind each of its doors, with one way to hold a conversation through any of them."""

import asyncio
import json
from contextlib import ExitStack

import httpx2

from satchel import Satchel
from satchel.agent.apis import APIS
from satchel.agent.budget import Budget, StoppedError
from satchel.agent.model import Model
from satchel.base import paths
from satchel.catalog.builtin.tool import Tool
from support.api_replies import Call, Reply
from support.chat import PATHS, engine_of, numbered, source
from support.serving import HTTP, Caller, events, in_thread


def reads_the_next_file(seen):
    """As `reads_a_file`, also for the agent, which has no header to name the file with."""
    history = seen.body.get("messages") or seen.body["input"]
    name = seen.headers.get("x-next", f"file_{len(history)}")
    return Reply(calls=[Call("Read", {"file_path": f"/src/{name}.py"}, f"call_{name}")])


class Door(ExitStack):
    """Has `url`, `notices` and `totals`. Each door of a test opens the same store."""

    @property
    def totals(self):
        return self.engine.totals.savings

    def caller(self, wire="messages", model=None, name="mod"):
        return HttpCaller(self, wire, model, name)

    def fetch(self, path, method="POST", on_chunk=lambda chunk: None, **options):
        """The whole response. `on_chunk` sees each piece of it as it comes."""
        chunks = []

        def take(chunk):
            chunks.append(chunk)
            on_chunk(chunk)

        head = self.stream(method, self.url + path, take, timeout=30, **options)
        return httpx2.Response(head.status_code, headers=head.headers, content=b"".join(chunks))

    def stream(self, method, url, take, **options):
        with self.client.stream(method, url, **options) as response:
            for chunk in response.iter_bytes():
                take(chunk)
        return response


class ProxyDoor(Door):
    def __init__(self, url, settings):
        super().__init__()
        server = self.enter_context(in_thread(url, settings))
        self.url, self.notices, self.engine = server.url, server.notices, server.engine
        self.client = HTTP


class LibraryDoor(Door):
    def __init__(self, url, settings):
        super().__init__()
        self.url, self.notices = url, []
        self.satchel = Satchel(settings, home=paths.home(), notify=self.notices.append)
        self.callback(self.satchel.close)
        self.connect()

    @property
    def totals(self):
        return self.satchel.savings

    def connect(self):
        self.client = self.enter_context(self.satchel.http_client())


class AsyncLibraryDoor(LibraryDoor):
    def connect(self):
        self.run = self.enter_context(asyncio.Runner()).run
        self.client = self.satchel.async_http_client()
        self.callback(lambda: self.run(self.client.aclose()))

    def stream(self, method, url, take, **options):
        async def send():
            async with self.client.stream(method, url, **options) as response:
                async for chunk in response.aiter_bytes():
                    take(chunk)
            return response

        return self.run(send())


class AgentDoor(Door):
    def __init__(self, url, settings):
        super().__init__()
        self.url, self.notices = url, []
        self.engine = engine_of(settings, self.notices)
        self.callback(self.engine.store.close)
        self.run = self.enter_context(asyncio.Runner()).run

    def caller(self, wire="messages", model=None, name="mod"):
        return AgentCaller(self, wire, model, name)


class HttpCaller(Caller):
    def __init__(self, door, *args):
        super().__init__(door.url, *args)
        self.door, self.options = door, {}

    def post(self, **fields):
        options = {"headers": self.headers, **self.options}
        return self.door.fetch(
            PATHS[self.wire], content=json.dumps(self.body() | fields), **options
        )

    def ask(self):
        """Asks for a stream. Gives the error that the caller sees, or ""."""
        response = self.post(stream=True)
        if response.status_code != 200:
            return response.text
        last = json.dumps(events(response)[-1])
        return last if '"error": {' in last else ""


class AgentCaller(Caller):
    def __init__(self, door, wire, *args):
        super().__init__(door.url, wire, *args)
        api = APIS["anthropic" if wire == "messages" else wire]
        self.door = door
        self.agent = Model(self.model, api, f"{door.url}/v1", door.engine, door.engine.settings)
        door.callback(lambda: door.run(self.agent.close()))

    def reply(self):
        tools = [Tool("Read", "Reads a file.", {"type": "object"}, None)]
        asking = self.agent.ask(
            self.name, self.system, tools, self.messages, Budget(1_000), lambda text: None
        )
        return self.door.run(asking)[0]

    def ask(self):
        try:
            self.reply()
        except StoppedError as error:
            return str(error)
        return ""

    def work(self, steps=1):
        for _ in range(steps):
            reply = self.reply()
            self.messages += reply.messages
            self.results(reply.calls, [numbered(source(f"{self.name}_{self.steps}"))])
            self.steps += 1
        return self


DOORS = {"proxy": ProxyDoor, "sync": LibraryDoor, "async": AsyncLibraryDoor, "agent": AgentDoor}
