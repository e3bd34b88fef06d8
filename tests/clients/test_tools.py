import pytest

from satchel.clients.messages import kind_of, split_reminders
from satchel.clients.results import outcome_of
from satchel.clients.tools import action_of, arguments
from satchel.context.items import Act, Item, Kind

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
    action = action_of(name, arguments(args))
    assert (action.act, action.paths, action.span) == (act, paths, span)


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("make", "Chunk ID: 1\nProcess exited with code 2\nOutput:\nno rule", True),
        ("make", "<returncode>1</returncode>\n<output>\n</output>", True),
        ("pytest | tail", "1 failed, 3 passed in 0.1s", True),
        ("pytest", "4 passed in 0.1s", False),
        ("rg nothing", "Process exited with code 1\nOutput:\n", False),
        ("git diff --no-index a b", "Exit code 1\n+new line", False),
        ("ls gone", "Exit code 1\nls: gone: No such file or directory", True),
        ("cat a.py", "raise ValueError('error: failed')", False),
    ],
)
def test_failure_is_told_from_success(command, output, failed):
    call, result = Item(Kind.CALL, (0, 0), name="Bash"), Item(Kind.RESULT, (1, 0), output)
    assert outcome_of(call, action_of("Bash", {"command": command}), result).failed == failed


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("<system-reminder>Rules</system-reminder>\nFix it", Kind.TYPED),
        ("What is a <system-reminder> tag?", Kind.TYPED),
        ("<system-reminder>Rules</system-reminder>", Kind.INSTRUCTION),
        (
            "<system-reminder>\n[SYSTEM NOTIFICATION - NOT USER INPUT]</system-reminder>",
            Kind.NOTICE,
        ),
        ("Another language model started to solve this problem and…", Kind.SUMMARY),
    ],
)
def test_typed_text_is_told_from_injected_text(text, kind):
    assert kind_of(*split_reminders(text)) is kind
