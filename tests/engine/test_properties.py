"""Generated histories, with all that clients do to them."""

import json
import os
import tempfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.chat import Chat, archived, broken_pointers, settings_of, source
from support.provider import strings

MOVES = ["read"] * 5 + ["parallel", "log", "edit", "fail", "ask", "interject", "reminder", "notice"]
MOVES += ["entry", "retry", "restart", "rewind", "fork", "prompt", "pause"]
CLIENTS = [
    ("messages", "claude-opus-4-5"),
    ("messages", "claude-opus-5-6"),
    ("responses", "gpt-5.5"),
    ("chat", "deepseek-v4-pro"),
]


class Walk:
    def __init__(self, wire, model):
        self.chat = Chat(wire, model, settings_of(window=9_000), "session", window=8_500)
        self.chat.user("Start the work.")
        self.chat.last, self.chat.typed, self.chat.texts = None, ["Start the work."], []
        self.branches, self.count = [], 0

    def request(self, *calls, said="", failed=False):
        chat = self.chat
        self.branches.append(chat.fork())
        chat.step(*calls, said=said, failed=failed)
        if chat.last and not chat.cut and chat.last[1] == chat.system:
            assert chat.seen.extends(chat.last[0])
        chat.last = chat.seen, chat.system
        chat.texts = [*chat.texts, said, *strings([call[1:] for call in calls])]
        assert broken_pointers(chat.seen.text) == []
        assert all(text in chat.seen.text for text in chat.typed)

    def say(self, text):
        self.chat.user(text).typed = [*self.chat.typed, text]

    def move(self, move, size):
        chat, name = self.chat, f"m{self.count}"
        self.count += 1
        read = ("Read", {"file_path": f"/{name}.py"}, source(name, size))
        if move == "parallel":
            self.request(read, ("Bash", {"command": f"rg {name}"}, source(f"hit{name}", size)))
        elif move == "log":
            log = "\r\n".join(f"下载 {name} part {n}" for n in range(3 * size))
            self.request(("Bash", {"command": "make"}, log))
        elif move == "edit":
            args = {"file_path": "/m0.py", "old_string": "a", "new_string": source(name, size // 3)}
            self.request(("Edit", args, "ok"), said=f"Changing {name}, because it must.")
        elif move == "fail":
            self.request(("Bash", {"command": name}, f"error: {name} broke"), failed=True)
        elif move == "ask":
            self.request(said=f"Finished {name}.")
            self.say(f"Never break {name}.")
        else:
            self.disturb(move, size, name)
            self.request(read)
            self.add_input(move, name)
        assert chat.engine.totals.failures == 0

    def add_input(self, move, name):
        if move == "interject":
            self.say(f"Also mind {name}.")
        elif move == "reminder":
            self.chat.user(f"<system-reminder>Rule of {name}</system-reminder>")
        elif move == "notice":
            self.chat.user(f"<task-notification>{name} has ended</task-notification>")
        elif move == "entry":
            self.chat.user(f"Entry {name}", role="system")

    def disturb(self, move, size, name):
        chat = self.chat
        if move == "retry":
            first = json.dumps(chat.prepare().body)
            assert json.dumps(chat.prepare().body) == first
        elif move == "restart":
            chat.restart()
        elif move == "prompt":
            chat.system = f"Prompt {name}."
        elif move == "pause":
            chat.now += 10**5
        elif move in ("rewind", "fork") and self.branches:
            self.chat = self.branches[size % len(self.branches)].fork()
            self.chat.engine, self.chat.now = chat.engine, chat.now
            if move == "fork":
                self.chat.label = name


@pytest.mark.parametrize(("wire", "model"), CLIENTS)
@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    moves=st.lists(st.tuples(st.sampled_from(MOVES), st.integers(10, 90)), min_size=25, max_size=45)
)
@pytest.mark.breaks_the_cache("it moves between branches, and checks each by itself")
def test_views_are_valid_extend_each_other_and_lose_nothing(wire, model, moves):
    with tempfile.TemporaryDirectory() as home:
        os.environ["SATCHEL_HOME"] = home  # the fixture puts it back
        walk = Walk(wire, model)
        for move, size in moves:
            walk.move(move, size)
        walk.chat.send()
        assert walk.chat.provider.refused == []
        view, stored = walk.chat.seen.text, archived()
        lost = [
            t
            for t in walk.chat.texts
            if t not in view and json.dumps(t)[1:-1] not in view and t not in stored
        ]
        assert lost == []
