import json

import pytest

from satchel.context.items import Act, Change, Range
from satchel.formats.clients.calls import action_of, arguments
from satchel.formats.clients.profile import client_named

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
        ("Bash", {"command": "cat > a.py <<'E'\nrm b.py\nE"}, Act.RUN, (), ""),
        ("Bash", {"command": "sed -i 's/a/b/' a.py"}, Act.RUN, (), ""),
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
        ("F=src/a.py; sed -n '5,$p' \"$F\"", []),
        ("sed -n '5,$p' ~/a.py", [Range("~/a.py", 5, None, False)]),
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
    ("text", "paths"),
    [
        ("cat LICENSE 'a b.py' \"c.py\"", ["LICENSE", "a b.py", "c.py"]),
        ("tail -n 5 a.py; head -c 9 b.py", ["a.py", "b.py"]),
        ("cd web && cat a.py 2>&1 | head", ["web/a.py"]),
        ("(cd web && npm run build); cat a.py", ["a.py"]),
        ("x=$(cd web; pwd); cat a.py", ["a.py"]),
        ("git -C web log; cat a.py", ["a.py"]),
        ("cd $X; cd /w; cat a.py", ["/w/a.py"]),
        ("cd web; cd -; cat a.py", []),
        ("pushd web; popd; cat a.py", []),
        ('cd "$X" && cat a.py', []),
        ("cd; cat a.py", []),
        ("make && cd web; cat a.py", []),
        ("cd web && make & cat a.py", []),
        ("if true; then cd web; fi; cat a.py", []),
        ("test -s a.py || cat b.py", []),
        ("gh api x --jq '.tree[].path' | head", []),
        ("cat AGENTS.md 2>/dev/null", []),
        ('cat *.py $A "$B/c.py" {a,b}.py `pwd`/a.py', []),
        ("cd web && cat a.py > b.py", []),
        ("{ cat a.py; } > b.py", []),
        ("cat a.py | tee b.py", []),
        ("sed -n -i 1p a.py", []),
        ("echo 'cat a.py'", []),
    ],
)
def test_a_read_names_only_paths_that_are_certain(text, paths):
    assert list(command(text).paths) == paths


@pytest.mark.parametrize(
    "text",
    [
        "cat > a.py <<'E'\nx\nE",
        "sed -i s/a/b/ a.py",
        "rm a.py",
        f"cat > t.py <<'E'\napply_patch\n{PATCH}\nE",
    ],
)
def test_a_command_claims_no_change(text):
    action = command(text)
    assert (action.act, action.paths, action.changes) == (Act.RUN, (), ())


@pytest.mark.parametrize(
    ("text", "commands", "folder"),
    [
        ("cd /w && uv  run pytest \\\n -q 2>&1 | tail -5; echo done", ["uv run pytest -q"], "/w"),
        ('CI=1 pytest -k "a b" > out', ['CI=1 pytest -k "a b"'], ""),
        ("(cd web && npm test)", ["npm test"], "web"),
        ("(cd web && npm test); make", ["npm test", "make"], ""),
        ("for f in a b; do sh $f; done", ["sh $f"], ""),
        ("yes | npm init", ["yes", "npm init"], ""),
    ],
)
def test_the_programs_that_a_command_starts(text, commands, folder):
    assert (list(command(text).commands), command(text).folder) == (commands, folder)


@pytest.mark.parametrize(
    "form",
    [
        "python - <<'E'\n{}\nE",
        "cd a && python - <<E && ls\n{}\nE",
        "cat <<E | python\n{}\nE",
        "echo {} | python",
        "python <<< {}",
        "python ( {}",
    ],
)
def test_two_scripts_are_the_same_command_only_if_their_text_is(form):
    one, again, other = (command(form.format(text)).commands for text in "aab")
    assert one == again != other


@pytest.mark.parametrize(
    ("text", "is_check"),
    [
        ("uv run --with x python -m pytest -q", True),
        ("timeout 60 .venv/bin/mypy src", True),
        ("npx -y tsc --noEmit", True),
        ("npm run test:unit", True),
        ("pnpm --filter web typecheck", True),
        ("CI=1 go vet ./...", True),
        ("make", True),
        ("npm run migrate", False),
        ("pip install pytest", False),
        ("pytest --version", False),
        ("ruff format .", False),
        ("go run test.go", False),
    ],
)
def test_checks_are_known_behind_their_runners(text, is_check):
    assert command(text).checks == ((text,) if is_check else ())


@pytest.mark.parametrize("unit", ["( ", "$(", "a|", "a=(", "cd a;", "cat <<E\n", "\0", "\ud800"])
@pytest.mark.parametrize("times", [1_500, 100_000])
def test_a_huge_or_deep_command_is_still_a_run(unit, times):
    assert command(unit * times + "a" + ")" * times).act is Act.RUN


def test_a_check_is_found_after_a_long_here_document():
    body = "une ligne du fichier créé\n" * 5_000
    assert command(f"cat > a.txt <<'E'\n{body}E\npytest").checks == ("pytest",)


def test_a_script_s_patch_is_unescaped_and_a_move_is_followed():
    patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@ class A:\n@@ def f():\n"
    patch += ' keep\n-x = "\\n"\n+x = "é"\n*** Add File: c.py\n+c\n*** End Patch'
    script = f"const p = {json.dumps(patch)};\ntext(await tools.apply_patch(p));"
    assert action_of("exec", {"input": script}, client_named("codex")).changes == (
        Change("a.py", whole=True),
        Change("b.py", 'keep\nx = "\\n"', 'keep\nx = "é"'),
        Change("c.py", new="c\n", whole=True),
    )


@pytest.mark.parametrize(
    ("name", "args", "change"),
    [
        ("write", {"path": "a", "content": "x"}, Change("a", new="x", whole=True)),
        ("write", {"path": "a", "content": "x", "append": True}, Change("a", new="x")),
        ("edit", {"path": "a", "old_str": "x", "new_str": ""}, Change("a", "x")),
        ("notebookedit", {"notebook_path": "a", "new_source": "x"}, Change("a")),
        ("shell", {"command": ["apply_patch", PATCH]}, Change("a.py", "old = 1", "new_value = 2")),
        (
            "shell",
            {"command": f"cd web && apply_patch <<'E'\n{PATCH}\nE"},
            Change("web/a.py", "old = 1", "new_value = 2"),
        ),
    ],
)
def test_the_change_that_an_edit_tool_spells_out(name, args, change):
    assert action_of(name, args, ANY).changes == (change,)
