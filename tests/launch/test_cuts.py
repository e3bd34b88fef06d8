"""What the cuts of a real client's conversation say of files and git, against the disk."""

import re
import sys
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest
from support.chat import source
from support.clients import RULE, Desk, using
from support.notes import NOTE, asks_for_a_note
from support.provider import Provider
from support.services import end_processes_with_home
from support.view_rules import replies

from satchel.formats.clients import client_of, stated_folder

ROUNDS = 5
GIT = "git -c user.name=A -c user.email=a@a.invalid"
COPY = re.compile(r"\[Satchel: here is (all|part) of (\S+) (.*)\]((?:\n(?:\d*\t.*|…))*)")
FUNCTIONS = source("mod0", 240).split("\n")[::6]
ALLOWED = {"claude": ["--allowedTools=Edit,Bash"], "codex": ["--sandbox=danger-full-access"]}


class Moment(NamedTuple):
    """The checkout as a request arrived."""

    files: dict[str, list[str]]
    git_field: list[str]


def moment_of(desk, root):
    def git(*words):
        return desk.call("git", "-C", root, "--no-optional-locks", *words).stdout.splitlines()

    commits = git("log", '--format=%h "%s"')
    branch = git("branch", "--show-current")[0]
    listings = {
        "your commits, newest first": commits[:-1],
        "modified": git("ls-files", "--modified"),
        "untracked": git("ls-files", "--others"),
    }
    field = [f"{root} is on branch {branch}, at {commits[0].split()[0]}"]
    field += [f"{name}: {', '.join(entries)}" for name, entries in listings.items() if entries]
    if not git("status", "--porcelain"):
        field.append("nothing is changed or untracked")
    files = {str(file): file.read_text().splitlines() for file in desk.project.glob("*.py")}
    return Moment(files, field)


def calls_of_a_round(desk, n):
    """The script comes last. It changes a line that was read, and moves all the others.

    Rounds differ in length, or every cut could come just after the read, and so need no copy.
    """
    target = desk.project / "mod0.py"
    by_tool, by_patch, by_script = FUNCTIONS[3 * n : 3 * n + 3]
    patch = f"--- a/mod0.py\n+++ b/mod0.py\n@@ -2 +2 @@\n-{by_patch}\n+def patched_{n}():"
    script = (
        f"text = open('mod0.py').read().replace({by_script!r}, 'def scripted_{n}():')\n"
        f"open('mod0.py', 'w').write('# Heading {n}\\n' + text)\n"
        f"open('made{n}.txt', 'w').close()"
    )
    commit = f"{GIT} add . && {GIT} commit -qm 'Finish round {n}'"
    return [
        desk.read(target),
        desk.shell(commit if n % 2 else "git status --short"),
        desk.edit(target, by_tool, f"LIMIT_{n}=(1,2)\ndef edited_{n}():"),
        desk.shell(f"git apply --unidiff-zero <<'END'\n{patch}\nEND"),
        desk.shell("sed -n 1,30p mod13.py"),
        desk.shell(f"python3 - <<'END'\n{script}\nEND\nsed -i 2d mod13.py"),
        *(desk.shell(f"cat mod{first + n}.py") for first in (1, 3, 5, 7)[: 3 + n % 2]),
    ]


def check_copies(seen, files):
    """The names of the files that the request has copies of."""
    copies = COPY.findall(seen.text)
    assert len(copies) == seen.text.count("[Satchel: here is ")
    for share, path, claim, rows in copies:
        lines = files[path]
        assert re.fullmatch(rf"as it is on disk at step \d+ \({len(lines)} lines\)\.", claim)
        shown = [row.split("\t", 1) for row in rows.split("\n")[1:] if row != "…"]
        assert shown and shown == [[number, lines[int(number) - 1]] for number, _ in shown]
        assert (share == "all") == (len(shown) == len(lines))
    return {Path(path).name for _, path, _, _ in copies}


@pytest.mark.parametrize(
    "client", [*map(using, ("claude", "codex", "opencode", "opencode2", "pi"))]
)
def test_through_several_cuts_every_copy_matches_the_disk(tmp_path, client):
    model = None if client in ("claude", "codex") else "anthropic/claude-opus-5-6"
    with Provider(binds_thinking=True, window=50_000) as provider:
        desk = Desk(tmp_path, client, provider, model)
        root = desk.project
        desk.move_into("shop")
        desk.call("sh", "-c", f"{GIT} add . && {GIT} commit -m First")
        if "opencode" in client:
            ruff = [str(Path(sys.executable).with_name("ruff")), "format", "--no-cache", "$FILE"]
            desk.configure({"formatter": {"own": {"command": ruff, "extensions": [".py"]}}})
        if client == "pi":  # its own prompt is so short that the task would need few cuts
            desk.write(".pi/agent/AGENTS.md", source("guide", 900))
        desk.play(call for n in range(ROUNDS) for call in calls_of_a_round(desk, n))
        work, moments = provider.script, []

        def script(seen):
            reply = work(seen)
            if desk.main and desk.main[-1] is seen:
                moments.append(moment_of(desk, root))
            return reply

        provider.script = script
        task = f"Rework the module. {RULE}"
        done = desk.through_satchel(*desk.task, *ALLOWED.get(client, ()), task)
        end_processes_with_home(desk.home)
    # The provider has checked the requests for notes too.
    assert (done.returncode, provider.refused) == (0, []), done.stderr
    assert "All done." in done.stdout
    result = (desk.project / "mod0.py").read_text()
    assert {result.count(f"def {way}_") for way in ("edited", "patched", "scripted")} == {ROUNDS}
    assert ("LIMIT_0 = (1, 2)" in result) == ("opencode" in client)
    first = desk.main[0]
    assert stated_folder([first.text], client_of(first.headers)) == str(desk.project)

    pairs = zip(pairwise(desk.main), moments[1:], strict=True)
    cuts = [(now, moment) for (before, now), moment in pairs if not now.extends(before)]
    assert len(cuts) >= 3
    copied = []
    for seen, moment in cuts:
        assert [reply.texts for reply in replies(seen.body) if reply.texts] == []
        assert re.search(f"Goal: .*{task}", seen.text)
        field = re.search(r"^Git:((?:\n- .*)+)", seen.text, re.MULTILINE)[1]
        assert field.split("\n- ")[1:] == moment.git_field
        copied.append(check_copies(seen, moment.files))
    assert sum("mod0.py" in names for names in copied) >= 2
    assert any("mod13.py" in names for names in copied)  # it was read by a relative path alone
    if client == "claude":
        assert any(map(asks_for_a_note, provider.seen))
        assert NOTE.split("\n")[1] in cuts[-1][0].text
