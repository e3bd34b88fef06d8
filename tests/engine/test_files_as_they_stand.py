"""A file after a cut is the file on disk: checked against a disk that the test keeps itself."""

import difflib
import json
import random
import re

import pytest
from support.chat import Chat, numbered, settings_of, source
from support.view_rules import replies

ROOMY = settings_of(recent_tokens=1, look_up_tokens=10**6)
COPY = re.compile(r"\[Satchel: here is \w+ of (\S+) as you [^\n]*\]\n((?:(?!\[Satchel).*\n?)*)")
EXITED = "Chunk ID: 1\nWall time: 0 s\nProcess exited with code 0\nOutput:\n"


class Agent:
    """Works on its disk with one client's tools."""

    def __init__(self, client, seed=0):
        wire = {"claude-code": "messages", "codex": "responses", "opencode": "chat"}[client]
        self.chat = Chat(wire, settings=ROOMY, label=f"s{seed}", client=client).user(f"Go {seed}.")
        self.client, self.random, self.count = client, random.Random(seed), 0
        self.disk = {f"{name}.py": source(name, 90).split("\n") for name in "abc"}

    def read(self, name, first=1, last=None):
        path, lines = f"/src/{name}", self.disk[name]
        rows = list(enumerate(lines, 1))[first - 1 : last]
        part = {"offset": first, "limit": last - first + 1} if last else {}
        if self.client == "claude-code":
            call = "Read", {"file_path": path, **part}, "\n".join(f"{n}\t{x}" for n, x in rows)
        elif self.client == "opencode":
            end = "(Showing some lines.)" if last else f"(End of file - total {len(lines)} lines)"
            body = "\n".join(f"{n}: {x}" for n, x in rows)
            text = f"<path>{path}</path>\n<type>file</type>\n<content>\n{body}\n\n{end}\n</content>"
            call = "read", {"filePath": path, **part}, text
        else:
            command = f"sed -n '{first},{last}p' {name}" if last else f"cat {name}"
            text = EXITED + "".join(f"{x}\n" for _, x in rows)
            call = "exec_command", {"cmd": command, "workdir": "/src"}, text
        self.chat.step(call)

    def edit(self, name, at, count, new):
        path, old = f"/src/{name}", self.disk[name][at : at + count]
        before = self.disk[name][:]
        self.disk[name][at : at + count] = new
        if self.client == "codex":
            diff = list(difflib.unified_diff(before, self.disk[name], n=2, lineterm=""))[2:]
            hunks = "\n".join("@@" if row.startswith("@@") else row for row in diff)
            patch = f"*** Begin Patch\n*** Update File: {path}\n{hunks}\n*** End Patch"
            script = f"text(await tools.apply_patch({json.dumps(patch)}))"
            self.chat.step(("exec", {"input": script}, "Script completed\nOutput:\n{}"))
            return
        # As agents do, it leaves out the indentation of the first line, where that stays.
        skip = 4 if new and old[0][:4] == new[0][:4] else 0
        texts = "\n".join(old)[skip:], "\n".join(new)[skip:]
        if self.client == "opencode":
            ending = "" if new else "\n"
            args = {"filePath": path, "oldString": texts[0] + ending, "newString": texts[1]}
        else:
            args = {"file_path": path, "old_string": texts[0], "new_string": texts[1]}
        self.chat.step(("Edit", args, "ok"))

    def act(self):
        pick, name = self.random.randrange, self.random.choice(list(self.disk))
        size, self.count = len(self.disk[name]), self.count + 1
        if pick(10) == 0:
            self.read(name)
        elif pick(3) == 0:
            self.read(name, first := pick(1, size - 25), first + pick(3, 25))
        else:
            new = [f"    value_{self.count}_{n} = made_anew()" for n in range(pick(4))]
            self.edit(name, pick(size - 5), pick(1, 4), new)

    def copies(self):
        self.chat.run("true", "").cut_now()
        results = (text for r in replies(self.chat.seen.body) for text in r.results.values())
        return [match for text in results for match in COPY.finditer(text)]


@pytest.mark.parametrize("client", ["claude-code", "codex", "opencode"])
def test_every_line_shown_is_on_disk_under_the_number_shown(client):
    checked = 0
    for seed in range(12):
        agent = Agent(client, seed)
        for _ in range(25):
            agent.act()
        copies = agent.copies()
        assert len({copy[1] for copy in copies}) == len(copies)
        for copy in copies:
            lines = agent.disk[copy[1]]
            for row in (row for row in copy[2].splitlines() if row != "…"):
                number, tab, text = row.partition("\t")
                assert lines[int(number) - 1] == text if tab else row in lines, (seed, row)
                checked += bool(tab)
    assert checked > 500


def edited(client="claude-code"):
    agent = Agent(client)
    agent.read("a.py")
    agent.edit("a.py", 7, 1, ["    first = 1", "    second = 2"])
    return agent


@pytest.mark.parametrize("client", ["claude-code", "codex", "opencode"])
def test_a_file_is_there_once_with_its_edits_in_the_result_of_a_call_on_it(client):
    agent = edited(client)
    agent.read("a.py", 20, 40)
    (copy,) = agent.copies()
    assert "brought up to date with your 1 edit" in copy[0]
    assert copy[2].strip() == numbered("\n".join(agent.disk["a.py"]))
    assert agent.chat.seen.text.count(agent.disk["a.py"][30]) == 1


def test_what_is_kept_of_a_long_file_is_whole_functions_around_the_edit():
    chat = Chat(settings=settings_of(recent_tokens=1), label="s").user("Go.").read("long", 900)
    for n in range(90):
        chat.run(f"echo {n}", "")
    lines = source("long", 900).split("\n")
    text = chat.edit("long", lines[302], "    mended = 1").work(3, 6).cut_now()
    rows = [int(number) for number in re.findall(r"(?m)^(\d+)\t(?:.*long|    mended)", text)]
    assert rows == list(range(301, 307))
    assert "303\t    mended = 1" in text


@pytest.mark.parametrize(
    ("command", "warning"),
    [
        (
            "sed -i 's/cart/basket/' /src/a.py",
            "`sed -i 's/cart/basket/' /src/a.py` may have changed",
        ),
        ("cd /src && ruff format", "`ruff format` may have changed it"),
        ("git stash", "`git stash` may have changed it"),
        ("python - <<'E'\nopen('/src/a.py', 'a').write('x')\nE", "may have changed it since"),
        ("./codemod", "Other programs have run since"),
        ("pytest -q; gofmt -w other.go", None),
    ],
)
def test_a_command_that_may_have_changed_the_file_is_named(command, warning):
    agent = edited()
    agent.chat.run(command, "")
    (copy,) = agent.copies()
    assert warning in copy[0] if warning else "changed" not in copy[0]


def test_a_change_that_the_client_reports_is_passed_on():
    agent = edited()
    agent.chat.user("<system-reminder>Note: /src/a.py changed on disk since.</system-reminder>")
    assert "It has been changed since" in agent.copies()[0][0]


def test_an_edit_that_does_not_apply_is_told_and_the_copy_goes():
    agent = edited()
    agent.chat.edit("a", "a line that the copy lacks", "another")
    assert agent.copies() == []
    assert agent.disk["a.py"][30] not in agent.chat.seen.text
    assert "could not apply the edit at step 3" in agent.chat.pack


def test_an_edit_that_failed_changes_nothing():
    agent = edited()
    args = {"file_path": "/src/a.py", "old_string": "first = 1", "new_string": "never = 1"}
    agent.chat.step(("Edit", args, "<tool_use_error>Not read yet.</tool_use_error>"), failed=True)
    assert "8\t    first = 1" in agent.copies()[0][2]


@pytest.mark.parametrize("command", ["rm /src/a.py", "./generate > /src/a.py"])
def test_a_file_that_was_deleted_or_overwritten_is_not_shown(command):
    agent = edited()
    agent.chat.run(command, "")
    assert agent.copies() == []


def test_a_file_that_was_written_and_then_edited_is_shown_as_it_stands_and_not_as_written():
    agent = Agent("claude-code")
    agent.chat.step(("Write", {"file_path": "/src/a.py", "content": source("a", 90)}, "ok"))
    old = agent.disk["a.py"][50]
    edits = [{"old_string": old, "new_string": "    one = 1"}]
    edits.append({"old_string": "load_", "new_string": "fetch_", "replace_all": True})
    agent.chat.step(("MultiEdit", {"file_path": "/src/a.py", "edits": edits}, "ok"))
    now = source("a", 90).replace(old, "    one = 1").replace("load_", "fetch_")
    assert agent.copies()[0][2].strip() == numbered(now)
    assert agent.disk["a.py"][10] not in agent.chat.seen.text
