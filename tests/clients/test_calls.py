import json

import pytest

from satchel.clients.calls import action_of, arguments
from satchel.clients.profile import client_named
from satchel.context.items import Act, How, Range, Risk

ANY = client_named("generic")
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-old = 1\n+new_value = 2\n*** End Patch"


@pytest.mark.parametrize(
    ("name", "args", "act", "paths", "span"),
    [
        ("Read", {"file_path": "/a.py", "offset": 5, "limit": 10}, Act.READ, ("/a.py",), "5-14"),
        ("read", '{"filePath": "/a.py"}', Act.READ, ("/a.py",), ""),
        (
            "edit",
            {"filePath": "/a.py", "oldString": "a", "newString": "b"},
            Act.EDIT,
            ("/a.py",),
            "",
        ),
        ("apply_patch", PATCH, Act.EDIT, ("a.py",), ""),
        ("exec", f"await tools.apply_patch({PATCH!r})", Act.EDIT, ("a.py",), ""),
        ("exec", "tools.exec_command({cmd: \"sed -n '1,9p' a.py\"})", Act.READ, ("a.py",), "1-9"),
        (
            "exec_command",
            {"cmd": "nl -ba a.go | sed -n 3,4p", "workdir": "/w"},
            Act.READ,
            ("/w/a.go",),
            "3-4",
        ),
        (
            "shell",
            {"command": ["bash", "-lc", "cd src && cat 说明.md"]},
            Act.READ,
            ("src/说明.md",),
            "",
        ),
        ("Bash", {"command": "cat > a.py <<'E'\nrm b.py\nE"}, Act.WRITE, ("a.py",), ""),
        ("Bash", {"command": "sed -i 's/a/b/' a.py"}, Act.EDIT, ("a.py",), ""),
        ("Bash", {"command": "git -C x diff --stat"}, Act.DIFF, (), ""),
        ("Bash", {"command": "cat a.py | grep x"}, Act.SEARCH, (), ""),
        ("Bash", {"command": "cat build.log"}, Act.RUN, (), ""),
        ("Bash", {"command": "CI=1 pytest -q 2>&1 | tail -5"}, Act.RUN, (), ""),
        ("Bash", {"command": "echo 'unclosed"}, Act.RUN, (), ""),
        ("mcp__fs__read_text", {"path": "/a.py"}, Act.READ, ("/a.py",), ""),
        ("change", {"path": "/a.py", "old_text": "a", "new_text": "b"}, Act.EDIT, ("/a.py",), ""),
        ("terminal", {"command": "make"}, Act.RUN, (), ""),
        ("weather", "{not json", Act.OTHER, (), ""),
    ],
)
def test_a_call_is_known_by_its_name_or_its_shape(name, args, act, paths, span):
    action = action_of(name, arguments(args), ANY)
    assert (action.act, action.paths, action.span) == (act, paths, span)


def command(text):
    return action_of("bash", {"command": text}, ANY)


@pytest.mark.parametrize(
    ("text", "ranges"),
    [
        ("cat a.py", [Range("a.py", 1, None, False)]),
        ("cd /w && cat -n a.py", [Range("/w/a.py", 1, None, True)]),
        ("head -n 20 a.py", [Range("a.py", 1, 20, False)]),
        ("F=src/a.py; sed -n '5,$p' \"$F\"", [Range("src/a.py", 5, None, False)]),
        (
            "nl -ba a.py | sed -n '1,5p;9,12p'",
            [Range("a.py", 1, 5, True), Range("a.py", 9, 12, True)],
        ),
        ("sed -n '9,12p;1,5p' a.py", []),
        ("tail -20 a.py", []),
        ("cat a.py b.py", []),
        ("cat -A a.py", []),
        ("cat a.py | sort", []),
        ("echo '--- a'; cat a.py", []),
        ("sed 's/a/b/' a.py", []),
    ],
)
def test_a_command_s_lines_are_placed_only_where_it_prints_nothing_else(text, ranges):
    assert list(command(text).ranges) == ranges


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        ("cat > a.py <<'E'\nx = $1\nE", [("a.py", How.WRITE, "x = $1\n")]),
        ("cat > a.py <<E\nx = $1\nE", [("a.py", How.WRITE_UNSEEN, "")]),
        ("cat <<'E' >> a.py\ny\nE\npytest", [("a.py", How.APPEND, "y\n")]),
        (
            "sed -i 's/a/b/' a.py b.py",
            [("a.py", How.EDIT_UNSEEN, ""), ("b.py", How.EDIT_UNSEEN, "")],
        ),
        ("python gen.py > out.json", [("out.json", How.WRITE_UNSEEN, "")]),
        ("git rm -q old.py", [("old.py", How.DELETE, "")]),
        ("git rm --cached old.py", []),
        ("make > /dev/null 2>&1", []),
        ("echo 'rm a.py > b.py'", []),
    ],
)
def test_the_changes_that_a_command_spells_out(text, changes):
    assert [(c.path, c.how, c.new) for c in command(text).changes] == changes


@pytest.mark.parametrize(
    ("text", "risk", "files"),
    [
        ("pytest -q | tail", Risk.NONE, ()),
        ("git add -A && git commit -m 'fix format'", Risk.NONE, ()),
        ("git checkout -b work", Risk.NONE, ()),
        ("ruff format --check", Risk.NONE, ()),
        ("python scripts/rename.py", Risk.POSSIBLE, ()),
        ("gofmt -w a.go", Risk.LIKELY, ("a.go",)),
        ("uv run ruff format .", Risk.LIKELY, ()),
        ("npm run lint:fix", Risk.LIKELY, ()),
        ("npx prettier --write 'src/**/*.ts'", Risk.LIKELY, ()),
        ("git stash", Risk.LIKELY, ()),
        ("git checkout v1.2", Risk.LIKELY, ()),
        ("git checkout -- a.py", Risk.LIKELY, ("a.py",)),
    ],
)
def test_commands_that_may_change_files_unseen(text, risk, files):
    assert (command(text).risk, command(text).at_risk) == (risk, files)


def test_a_script_s_patch_is_unescaped_and_a_move_is_followed():
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@ def f():\n"
    patch += '-    x = "\\n"\n+    x = "é"\n*** End Patch'
    script = f"const p = {json.dumps(patch)};\ntext(await tools.apply_patch(p));"
    (change,) = action_of("exec", {"input": script}, client_named("codex")).changes
    assert (change.moved_from, change.path) == ("a.py", "b.py")
    assert change.hunks == ((('    x = "\\n"',), ('    x = "é"',), "def f():"),)
