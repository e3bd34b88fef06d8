"""A task that can only be finished by reading back something that a cut has hidden."""

import json
import re
from itertools import pairwise

from support.api_replies import Call, Reply
from support.chat import History, numbered, source
from support.provider import Model, Seen

SMALL = {"model": {"context_window": 16_000, "max_output_tokens": 500}}
MODELS = {"messages": "claude-opus-4-5", "responses": "gpt-5.5", "chat": "gpt-4.1"}
TASK = "Read the modules, then tell me which host it is."
HOST = "kestrel-7"
INDEX = re.compile(r"is listed in (\S+\.txt)")


def read_file(path: str) -> str:
    """Read a source file."""
    lines = source(path.removesuffix(".py")).split("\n")
    if path == "mod0.py":
        lines[70] = f"    # the staging host is {HOST}"
    return numbered("\n".join(lines))


class Errand:
    """Reads modules until the first is out of view, searches for its line, and reads that."""

    def __init__(self):
        self.files, self.stage = 0, "reading"

    def __call__(self, seen):
        index = INDEX.search(seen.text)
        if self.stage == "reading" and (not index or HOST in seen.text) and self.files < 30:
            self.files += 1
            return Reply(calls=[Call("read_file", {"path": f"mod{self.files - 1}.py"})])
        if self.stage == "reading":
            self.stage = "searching"
            query = {"path": index[1], "query": "staging host"}
            return Reply(calls=[Call("satchel_recall", query)])
        if self.stage == "searching":
            self.stage = "answering"
            path, line = re.search(r"(\S+\.txt):(\d+): .*staging host", seen.text).groups()
            span = {"first_line": int(line), "last_line": int(line)}
            return Reply(calls=[Call("satchel_recall", {"path": path, **span})])
        return Reply(re.search(r"^71\t71\t.*staging host is (\S+)$", seen.text, re.MULTILINE)[1])


def check_errand(answer, provider, satchel):
    """The agent got the answer, each view between cuts extended the last, and all was counted."""
    seen = list(provider.seen)
    assert answer == HOST
    assert provider.refused == []
    assert "call satchel_recall" in seen[0].text
    assert HOST not in seen[-3].text
    breaks = sum(not after.extends(before) for before, after in pairwise(seen))
    savings = satchel.savings
    assert 1 <= breaks == savings.cuts
    assert savings.tokens == sum(request.tokens for request in seen)
    assert (savings.requests, savings.failures) == (len(seen), 0)
    assert savings.tokens_saved > 0
    assert savings.dollars_saved_at_worst <= savings.dollars_saved <= savings.dollars_saved_at_best


class Loop(History):
    """An agent's own loop around `prepare` and `record`, with no HTTP."""

    def __init__(self, satchel, api="messages", task=TASK, **provider):
        super().__init__(api, MODELS[api])
        self.satchel, self.provider = satchel, Model(**provider)
        self.user(task)

    def body(self):
        body = super().body()
        return {**body, "tools": [*body["tools"], self.satchel.recall_tool(self.wire)]}

    def ask(self, prepared):
        return self.provider.answer(Seen(self.wire, json.loads(json.dumps(prepared.body))))

    def step(self, name, output):
        call = Call("Read", {"file_path": name}, f"call_{name}")
        self.provider.script = lambda seen: Reply(calls=[call])
        self.prepared = self.satchel.prepare(self.body(), api=self.wire)
        status, reply, _ = self.ask(self.prepared)
        assert status == 200, reply
        self.satchel.record(self.prepared, reply)
        self.take(reply)
        self.results([call], [output])
        return self

    def hide(self, text, name="notes"):
        """Reads this text, then other files until a cut has folded it away."""
        self.step(name, numbered(source(name)) + f"\n{text}")
        for number in range(30):
            self.step(f"{name}{number}", numbered(source(f"{name}{number}")))
            view = self.provider.seen[-1].text
            if (index := INDEX.search(view)) and text[-20:] not in view:
                self.index = index[1]
                return self
        raise AssertionError("no cut hid the text")
