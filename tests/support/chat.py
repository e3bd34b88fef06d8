"""A coding client in miniature: it keeps a whole history and sends it on any of the wires."""

import copy
import json
import marshal
import random
import re
from functools import lru_cache
from pathlib import Path

from satchel.base import paths
from satchel.base.conversation import ConversationId
from satchel.base.settings import Settings
from satchel.engine import Engine, Purpose, Request
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.inputs.working_tree import WorkingTree
from satchel.formats.clients import profile
from satchel.formats.wire import WIRES
from satchel.formats.wire.base import ReplyState
from satchel.store import retention
from satchel.store.archive import FileArchive
from satchel.store.sqlite import Database
from satchel.text.secrets import real_keys
from support import api_replies
from support.api_replies import Call, Reply
from support.provider import Model, Seen

WIRE_NAMES = ("messages", "responses", "chat")
MODELS = {"messages": "claude-opus-4-5", "responses": "gpt-5.5", "chat": "deepseek-v4-pro"}
PATHS = {"messages": "/v1/messages", "responses": "/v1/responses", "chat": "/v1/chat/completions"}
MARK = {"cache_control": {"type": "ephemeral"}}
STUB = "[Old tool result content cleared]"
POINTER = re.compile(r"(/\S+\.txt) \((\d+) lines, (\d+) bytes")
WORDS = ["order", "price", "cart", "stock", "ledger", "refund", "route", "queue", "label", "batch"]


@lru_cache(maxsize=2_000)
def source(name, lines=120):
    """A Python module in which every line is unlike any other."""
    pick = random.Random(name).choice
    return "\n".join(
        f"def {name}_{pick(WORDS)}_{n}({pick(WORDS)}):"
        if n % 6 == 0
        else f"    {pick(WORDS)}_{n} = load_{pick(WORDS)}('{name}', {n}) + {pick(WORDS)}"
        for n in range(lines)
    )


def numbered(text):
    return "\n".join(f"{n}\t{line}" for n, line in enumerate(text.split("\n"), 1))


def settings_of(window=None, models=None, **context):
    """With no notes unless a test asks, as their requests come at no fixed place among others."""
    context.setdefault("summary_model", "off")
    limits = {"context_window": window, "max_output_tokens": 500} if window else {}
    return Settings.model_validate({"model": limits, "context": context, "models": models or {}})


def engine_of(settings=None, notices=None, root=None):
    home, notify = paths.home(), [].append if notices is None else notices.append
    settings = settings or Settings()
    parts = (
        Database(home, retention.daily(home, settings.store)),
        FileArchive(home, "project"),
        "project",
        notify,
    )
    return Engine(
        settings,
        *parts,
        ProjectMemory(root, home) if root else None,
        disk=WorkingTree(root) if root else None,
    )


def archived():
    files = sorted((paths.home() / "archive").glob("*/*.txt"))
    return "\n".join(file.read_bytes().decode() for file in files)


def broken_pointers(text):
    """The markers whose file is missing, or is not of the size that they state."""
    found = [(Path(path), int(size)) for path, _, size in POINTER.findall(text)]
    found += [(Path(path), None) for path in re.findall(r"is listed in (\S+\.txt)", text)]
    return [p for p, size in found if not p.exists() or size not in (None, p.stat().st_size)]


class History:
    """Messages in one wire's own form."""

    def __init__(self, wire="messages", model=None, system="You are a coding agent."):
        self.wire, self.model, self.system = wire, model or MODELS[wire], system
        self.messages, self.extra = [], {}

    def body(self):
        schema = {"type": "object"}
        tools = ("Read", "Edit", "Bash")
        if self.wire == "responses":
            tools = [{"type": "function", "name": name, "parameters": schema} for name in tools]
            fields = {"instructions": self.system, "tools": tools, "input": list(self.messages)}
        elif self.wire == "chat":
            tools = [{"type": "function", "function": {"name": name}} for name in tools]
            system = {"role": "system", "content": self.system}
            fields = {"tools": tools, "messages": [system, *self.messages]}
        else:
            *earlier, last = self.messages
            last = {**last, "content": [*last["content"][:-1], {**last["content"][-1], **MARK}]}
            fields = {
                "max_tokens": 500,
                "tools": [{"name": name, "input_schema": schema} for name in tools],
                "system": [{"type": "text", "text": self.system, **MARK}],
                "messages": [*earlier, last],
            }
        return {"model": self.model, **fields, **self.extra}

    def user(self, text, role="user"):
        part = {"type": "input_text" if self.wire == "responses" else "text", "text": text}
        self.messages.append({"role": role, "content": text if self.wire == "chat" else [part]})
        return self

    def take(self, reply):
        if self.wire == "responses":
            self.messages += reply["output"]
        elif self.wire == "chat":
            self.messages.append(reply["choices"][0]["message"])
        else:
            self.messages.append({"role": "assistant", "content": reply["content"]})

    def clear_results(self, keep):
        """As Claude Code and OpenCode do, with all but so many of the last messages."""
        for at, message in enumerate(self.messages[:-keep]):
            if "output" in message:
                self.messages[at] = {**message, "output": STUB}
            elif message.get("role") == "tool":
                self.messages[at] = {**message, "content": STUB}
            elif self.wire == "messages" and message["content"][0]["type"] == "tool_result":
                blocks = [{**block, "content": STUB} for block in message["content"]]
                self.messages[at] = {**message, "content": blocks}
        return self

    def results(self, calls, outputs, failed=False):
        pairs = [(call.id, output) for call, output in zip(calls, outputs, strict=True)]
        if self.wire == "responses":
            kind = "function_call_output"
            self.messages += [{"type": kind, "call_id": id_, "output": out} for id_, out in pairs]
        elif self.wire == "chat":
            self.messages += [
                {"role": "tool", "tool_call_id": i, "content": out} for i, out in pairs
            ]
        elif pairs:
            flag = {"is_error": True} if failed else {}
            blocks = [
                {"type": "tool_result", "tool_use_id": i, "content": o, **flag} for i, o in pairs
            ]
            self.messages.append({"role": "user", "content": blocks})


class Chat(History):
    """A conversation through the engine to the strict provider, with no HTTP in between."""

    def __init__(
        self,
        wire="messages",
        model=None,
        settings=None,
        label="",
        root=None,
        client="claude-code",
        **provider,
    ):
        super().__init__(wire, model)
        self.client = profile.client_named(client)
        self.settings, self.label, self.root, self.notices = settings, label, root, []
        self.engine = engine_of(settings, self.notices, root)
        provider.setdefault("binds_thinking", self.model == "claude-opus-5-6")
        self.provider = Model(**{"thinks": wire != "messages", **provider})
        self.door = {}  # more fields of each request, such as the provider
        self.refuses = lambda seen: None  # a gateway's own check, which gives a status and words
        self.now, self.secrets, self.cuts, self.files = 1_800_000_000.0, (), [], 0

    @property
    def seen(self):
        return self.provider.seen[-1]

    @property
    def pack(self):
        return re.search(r"<satchel-state>.*</satchel-state>", self.seen.text, re.DOTALL)[0]

    def restart(self, settings=None):
        self.engine.store.close()
        self.engine = engine_of(settings or self.settings, self.notices, self.root)

    def fork(self):
        twin = copy.copy(self)
        twin.messages, twin.cuts = list(self.messages), list(self.cuts)
        return twin

    def prepare(self, side=False):
        # A copy that shares nothing, as if parsed from JSON, at a fraction of the cost.
        body = marshal.loads(marshal.dumps(self.body(), 2))
        request = Request(
            WIRES[self.wire],
            body,
            self.now,
            ConversationId(self.label),
            real_keys(self.secrets),
            Purpose.COUNT if side else Purpose.REPLY,
            frozen=True,
            client=self.client,
            **self.door,
        )
        return self.engine.prepare(request)

    def send(self, reply=None):
        """Sends the history as it stands, and gives the provider's reply."""
        self.provider.script = lambda seen: reply or Reply("Done.")
        prepared = self.prepare()
        status, answer = self._ask(prepared.body)
        while status != 200:
            if not (again := self.engine.recover(prepared, json.dumps(answer), status=status)):
                break
            prepared = again
            status, answer = self._ask(prepared.body)
        assert status == 200, answer
        progress = ReplyState()
        WIRES[self.wire].note(progress, answer)
        self.prepared, self.call = prepared, self.engine.record(prepared, progress)
        self.cut = prepared.cut
        self.cuts += [self.cut] if self.cut else []
        self.now += 5
        return answer

    def _ask(self, body):
        status, answer, _ = self.provider.answer(seen := Seen(self.wire, body))
        if status == 200 and (refusal := self.refuses(seen)):
            self.provider.refused.append(refusal[1])
            return refusal[0], api_replies.error(self.wire, refusal[1])
        return status, answer

    def step(self, *calls, said="", failed=False):
        """One request. Each call is a name, its arguments and the result that it then gets."""
        made = [Call(name, args) for name, args, _ in calls]
        self.take(self.send(Reply(said, made)))
        self.results(made, [output for _, _, output in calls], failed)
        return self

    def answer(self, text="Done."):
        return self.step(said=text)

    def read(self, name, lines=120, said=""):
        call = ("Read", {"file_path": f"/src/{name}.py"}, numbered(source(name, lines)))
        return self.step(call, said=said)

    def run(self, command, output, failed=False, said=""):
        return self.step(("Bash", {"command": command}, output), failed=failed, said=said)

    def edit(self, name, old, new, said=""):
        args = {"file_path": f"/src/{name}.py", "old_string": old, "new_string": new}
        return self.step(("Edit", args, "The file has been updated."), said=said)

    def cut_now(self):
        """Sends the history with a cut, and gives the view as text."""
        self.engine.store.request_cut(self.label, "")
        self.send()
        assert self.cut
        return self.seen.text

    def work(self, steps=1, lines=120):
        for _ in range(steps):
            self.files += 1
            self.read(f"mod{self.files}", lines)
        return self

    def task(self, steps, lines=120):
        """Ends the turn with so many more steps, and begins another. Gives the cuts in them."""
        before = len(self.cuts)
        self.work(steps, lines).answer().user(f"Now take up the work that follows mod{self.files}.")
        return self.cuts[before:]

    def work_until_cuts(self, cuts):
        wanted = len(self.cuts) + cuts
        for _ in range(60 * cuts):
            if len(self.work().cuts) >= wanted:
                return self
        raise AssertionError("no cut came")
