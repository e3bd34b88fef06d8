"""A copy of a file after a cut: confirmed by a real disk, or as of a step where there is none."""

import difflib
import json
import random
import re
import subprocess

import pytest
from support.chat import Chat, numbered, settings_of, source
from support.view_rules import replies

ROOMY = settings_of(recent_tokens=1, look_up_tokens=10**6)
CLIENTS = {"claude-code": "messages", "codex": "responses", "opencode": "chat"}
COPY = re.compile(r"\[Satchel: here is [\w ]+? of (\S+) (as [^\n]*)\]\n((?:(?!\[Satchel).*\n?)*)")
EXITED = "Chunk ID: 1\nWall time: 0 s\nProcess exited with code 0\nOutput:\n"


class Agent:
    """Works on files with one client's tools. Satchel can see them only if it `has_disk`."""

    def __init__(self, root, client="claude-code", seed=0, has_disk=True):
        self.root, self.client, self.random, self.count = root, client, random.Random(seed), 0
        options = {"label": f"s{seed}", "client": client, "root": root if has_disk else None}
        self.chat = Chat(CLIENTS[client], settings=ROOMY, **options).user(f"Go {seed}.")
        for name in "abc":
            self.save(f"{name}.py", source(name, 90).split("\n"))

    def lines(self, name):
        return (self.root / name).read_text().splitlines()

    def save(self, name, lines):
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_text("".join(f"{line}\n" for line in lines))

    def shell(self, command):
        done = subprocess.run(command, shell=True, cwd=self.root, capture_output=True, text=True)
        self.chat.run(command, done.stdout, failed=bool(done.returncode))

    def read(self, name, first=1, last=None):
        path, lines = f"{self.root}/{name}", self.lines(name)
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
            call = "exec_command", {"cmd": command, "workdir": str(self.root)}, text
        self.chat.step(call)

    def edit(self, name, at, count, new):
        path, before = f"{self.root}/{name}", self.lines(name)
        old, after = before[at : at + count], [*before[:at], *new, *before[at + count :]]
        self.save(name, after)
        if self.client == "codex":
            diff = list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
            hunks = "\n".join("@@" if row.startswith("@@") else row for row in diff)
            self.patch(f"*** Update File: {path}\n{hunks}")
            return
        # As agents do, it leaves out the indentation of the first line, where that stays.
        skip = 4 if new and old[0][:4] == new[0][:4] else 0
        texts = "\n".join(old)[skip:] + ("" if new else "\n"), "\n".join(new)[skip:]
        keys = ("filePath", "oldString", "newString")
        if self.client == "claude-code":
            keys = ("file_path", "old_string", "new_string")
        self.chat.step(("Edit", dict(zip(keys, (path, *texts), strict=True)), "ok"))

    def patch(self, body, output="{}"):
        patch = json.dumps(f"*** Begin Patch\n{body}\n*** End Patch")
        call = {"input": f"text(await tools.apply_patch({patch}))"}
        self.chat.step(("exec", call, f"Script completed\nOutput:\n{output}"))

    def act(self):
        pick, name = self.random.randrange, self.random.choice(["a.py", "b.py", "c.py"])
        lines, self.count = self.lines(name), self.count + 1
        new = [f"    value_{self.count}_{n} = made_anew()" for n in range(pick(4))]
        if pick(10) == 0:
            self.read(name)
        elif pick(3) == 0:
            self.read(name, first := pick(1, len(lines) - 25), first + pick(3, 25))
        elif pick(4) == 0:  # somebody else, of whom the log knows nothing
            at = pick(len(lines))
            self.save(name, [*lines[:at], f"unseen_{self.count} = 'private'", *lines[at + 1 :]][1:])
        else:
            self.edit(name, pick(len(lines) - 5), pick(1, 4), new)

    def copies(self):
        """Each as its path, the rest of its heading, and its rows."""
        self.chat.run("true", "").cut_now()
        results = (text for r in replies(self.chat.seen.body) for text in r.results.values())
        found = [match.groups() for text in results for match in COPY.finditer(text)]
        return [(path, how, rows.rstrip("\n").split("\n")) for path, how, rows in found]

    def confirmed(self):
        """How many lines the copies show. Each must be on disk under its number."""
        copies, lines_shown = self.copies(), 0
        assert len({path for path, _, _ in copies}) == len(copies)
        for path, how, rows in copies:
            assert how.startswith("as it is on disk at step")
            for number, text in (row.split("\t", 1) for row in rows if row != "…"):
                assert self.lines(path)[int(number) - 1] == text
                lines_shown += 1
        return lines_shown


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


def edited(root, client="claude-code", has_disk=True):
    agent = Agent(root, client, has_disk=has_disk)
    agent.read("a.py")
    agent.edit("a.py", 7, 1, ["    first = 1", "    second = 2"])
    return agent


@pytest.mark.parametrize("client", CLIENTS)
def test_every_line_shown_is_on_disk_under_its_number_and_in_the_log(root, client):
    lines_shown = 0
    for seed in range(8):
        agent = Agent(root, client, seed)
        for _ in range(25):
            agent.act()
        lines_shown += agent.confirmed()
        unseen = set(re.findall(r"unseen_\d+", agent.chat.seen.text))
        assert all(name in json.dumps(agent.chat.messages) for name in unseen)
    assert lines_shown > 500


@pytest.mark.parametrize("client", CLIENTS)
def test_a_file_is_there_once_with_its_edits_in_the_result_of_a_call_on_it(root, client):
    agent = edited(root, client)
    agent.read("a.py", 20, 40)
    [(_, _, rows)] = agent.copies()
    assert "\n".join(rows) == numbered("\n".join(agent.lines("a.py")))
    assert agent.chat.seen.text.count(agent.lines("a.py")[30]) == 1


@pytest.mark.parametrize(
    ("command", "lines_left"),
    [
        ("sed -i '1,3d; s/first = 1/private = 1/' *.py", 87),
        ('head -20 b.py > "$PWD/a.py"', 0),
        ("rm -rf ./a*", 0),
        ("(cd .. && true); mkdir web; cd web; echo 'another file entirely' > a.py", 91),
    ],
)
def test_whatever_a_command_has_done_only_lines_on_disk_are_shown(root, command, lines_left):
    agent = edited(root)
    agent.shell(command)
    assert agent.confirmed() == lines_left
    assert "\tprivate" not in agent.chat.seen.text


def test_lines_that_a_script_spells_out_are_shown_once_the_disk_holds_them(root):
    agent = edited(root)
    agent.shell("cat >> a.py <<'END'\ndef added_by_a_script():\n    return 42\nEND")
    assert agent.copies()[0][2][-2:] == ["92\tdef added_by_a_script():", "93\t    return 42"]


def test_the_disk_tells_apart_the_files_of_one_read(root):
    agent = Agent(root)
    agent.shell("sed -n 1,200p a.py && cat b.py")
    assert agent.confirmed() == 180


def test_files_of_one_name_are_kept_apart(root):
    agent = Agent(root)
    agent.save("web/a.py", source("web", 30).split("\n"))
    agent.read("web/a.py")
    agent.shell("cat a.py")
    assert agent.confirmed() == 120


def test_a_patch_that_opens_with_an_anchor_gets_true_numbers(root):
    agent = Agent(root, "codex")
    agent.read("a.py")
    lines = agent.lines("a.py")
    agent.save("a.py", [*lines[:7], "def put_in_by_a_patch():", *lines[7:]])
    agent.patch(f"*** Update File: a.py\n@@ {lines[6]}\n@@\n+def put_in_by_a_patch():")
    assert "8\tdef put_in_by_a_patch():" in agent.copies()[0][2]


@pytest.mark.parametrize("has_disk", [True, False])
def test_a_patch_that_codex_refused_is_no_edit_and_its_refusal_stays(root, has_disk):
    agent = Agent(root, "codex", has_disk=has_disk)
    agent.read("a.py")
    refusal = "apply_patch verification failed: Failed to find expected lines"
    agent.patch(f"*** Update File: {root}/a.py\n@@\n-{agent.lines('a.py')[3]}\n+never = 1", refusal)
    agent.read("b.py")
    assert all("never" not in row for _, _, rows in agent.copies() for row in rows)
    assert refusal in agent.chat.seen.text
    assert "changed" not in agent.chat.pack


@pytest.mark.parametrize("client", CLIENTS)
def test_with_no_disk_a_copy_says_as_of_when_it_is_and_makes_up_no_number(root, client):
    [(_, how, rows)] = edited(root, client, has_disk=False).copies()
    assert how.startswith("as of step 1, when you read it, with what you wrote at step 2 put in.")
    texts = [row.split("\t", 1)[1] for row in rows]
    assert texts == (root / "a.py").read_text().splitlines()
    as_read = numbered(source("a", 90)).split("\n")
    assert all(row in as_read for row in rows if not row.startswith("\t"))


def test_with_no_disk_several_lines_are_replaced_everywhere(root):
    agent = Agent(root, has_disk=False)
    text = "\n".join(f"def case_{n}():\n    app = create()\n    app.run()" for n in range(30))
    agent.save("a.py", text.split("\n"))
    agent.read("a.py")
    old, new = "    app = create()\n    app.run()", "    run_it()"
    edit = {"file_path": f"{root}/a.py", "old_string": old, "new_string": new, "replace_all": True}
    agent.chat.step(("Edit", edit, "ok"))
    [(_, _, rows)] = agent.copies()
    assert [row.split("\t", 1)[1] for row in rows] == text.replace(old, new).split("\n")


def test_with_no_disk_reads_that_overlap_show_each_line_once(root):
    agent = Agent(root, has_disk=False)
    agent.read("a.py", 1, 40)
    agent.read("a.py", 30, 60)
    [(_, how, rows)] = agent.copies()
    assert how == "as of steps 1-2, when you read it."
    assert [row for row in rows if row != "…"] == numbered(source("a", 60)).split("\n")


def test_a_file_outside_the_disk_s_reach_is_as_of_its_step(root):
    agent = Agent(root)
    agent.chat.read("elsewhere")
    assert agent.copies()[0][1] == "as of step 1, when you read it."


def test_what_is_kept_of_a_long_file_is_whole_functions_around_the_edit():
    chat = Chat(settings=settings_of(recent_tokens=1), label="s").user("Go.").read("long", 900)
    for n in range(30):
        chat.run(f"echo {n}", "")
    lines = source("long", 900).split("\n")
    text = chat.edit("long", lines[302], "    mended = 1").work(3, 6).cut_now()
    rows = re.findall(r"(?m)^(\d*)\t(?:.*long|    mended)", text)
    assert rows == ["301", "302", "", "304", "305", "306"]


def test_a_file_that_was_written_and_then_edited_is_shown_as_it_stands_and_not_as_written(root):
    agent, path = Agent(root), f"{root}/a.py"
    agent.chat.step(("Write", {"file_path": path, "content": source("a", 90)}, "ok"))
    old = agent.lines("a.py")
    edits = [{"old_string": old[50], "new_string": "    one = 1"}]
    edits.append({"old_string": "load_", "new_string": "fetch_", "replace_all": True})
    agent.chat.step(("MultiEdit", {"file_path": path, "edits": edits}, "ok"))
    now = source("a", 90).replace(old[50], "    one = 1").replace("load_", "fetch_")
    agent.save("a.py", now.split("\n"))
    assert agent.confirmed() == 90
    assert old[10] not in agent.chat.seen.text


def test_copies_for_a_finished_task_go(root):
    agent = edited(root)
    agent.chat.answer().user("Now something else: make the downloader resume after a break.")
    agent.read("b.py")
    assert [path for path, _, _ in agent.copies()] == [f"{root}/b.py"]


def test_copies_stay_when_the_work_comes_back_to_their_task(root):
    agent = edited(root)
    agent.read("c.py")
    agent.chat.answer().user("That is nearly right, but the second value is still off by one.")
    agent.read("a.py", 1, 10)
    assert {path[-4:] for path, _, _ in agent.copies()} == {"a.py", "c.py"}
