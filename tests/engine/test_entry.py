import json
import re
from pathlib import Path

import pytest
from support.chat import POINTER, WIRE_NAMES, Chat, numbered, settings_of, source

INSTALL = "\n".join(f"Downloading package-{n}-1.{n}.whl ({n * 7} kB)" for n in range(400))
FATAL = "FATAL: could not write to /var/cache: No space left on device"


def shown(name, args, output, wire="messages", **context):
    chat = Chat(wire, settings=settings_of(**context), client="generic")
    chat.user(f"Work. {name} {args} {context}")
    chat.step((name, args, output)).send()
    last = chat.seen.body["input" if wire == "responses" else "messages"][-1]
    return (
        last["content"][0]["content"]
        if wire == "messages"
        else last.get("output") or last["content"]
    )


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_routine_output_is_archived_and_sampled_verbatim(wire):
    output = f"{INSTALL}\n{FATAL}\n{INSTALL}"
    text = shown("Bash", {"command": "pip install ."}, output, wire)
    path, lines, size = POINTER.search(text).groups()
    assert (Path(path).read_text(), int(lines), int(size)) == (output, 801, len(output))
    assert FATAL in text.split("\n")
    assert "FAILED" not in text  # the client has not said so
    assert len(text) < len(output) / 10


def test_numbered_lines_of_a_file_stay_whatever_program_prints_them():
    lines = "\n".join(f"{n}: {line}" for n, line in enumerate(source("a", 500).split("\n"), 2553))
    assert shown("Bash", {"command": "awk 'NR > 2552 {print NR\": \"$0}' a.py"}, lines) == lines


def test_120_lines_of_progress_go_and_120_search_hits_stay():
    progress = "\n".join(INSTALL.split("\n")[:120])
    hits = "\n".join(f"src/m{n}.py:{n}:{line}" for n, line in enumerate(source("hit").split("\n")))
    assert len(shown("Bash", {"command": "pip download ."}, progress)) < len(progress) / 2
    assert shown("Bash", {"command": "rg -n load_"}, hits) == hits
    assert shown("Grep", {"pattern": "load_"}, hits) == hits


@pytest.mark.parametrize(
    ("tool", "args", "form"),
    [
        ("Read", {"file_path": "/src/long.py"}, numbered),
        ("Bash", {"command": "cat src/long.py"}, str),
        ("exec_command", {"cmd": "cat src/long.py"}, "Chunk ID: 1\nOutput:\n{}".format),
    ],
)
def test_a_long_file_gets_its_first_part_whole_and_an_outline_of_the_rest(tool, args, form):
    lines = source("long", 1_200).split("\n")
    text = shown(tool, args, form("\n".join(lines)), max_file_lines=500)
    assert text.startswith(
        form("\n".join(lines[:500])) + "\n[Satchel: lines 501-1200 are NOT shown"
    )
    assert f"\n601: {lines[600]}\n" in text
    assert lines[601] not in text


def test_a_600_line_file_is_real_content():
    assert numbered(source("six", 500)) in shown(
        "Read", {"file_path": "/six.py"}, numbered(source("six", 600))
    )


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("Read", {"file_path": "/src/long.py", "offset": 1, "limit": 3_000}),
        ("Bash", {"command": "sed -n '1,3000p' src/long.py"}),
        ("Bash", {"command": "cd src && head -3000 long.py"}),
        ("exec", {"input": 'text(await tools.exec_command({cmd: "sed -n 1,3000p long.py"}))'}),
    ],
)
def test_a_range_that_the_agent_names_is_never_shortened(tool, args):
    text = numbered(source("long", 3_000))
    assert shown(tool, args, text) == text


def test_a_read_of_the_archive_is_never_shortened():
    path = POINTER.search(shown("Bash", {"command": "pip install ."}, INSTALL * 4))[1]
    for tool, args in (("Read", {"file_path": path}), ("Bash", {"command": f"grep Down {path}"})):
        assert shown(tool, args, INSTALL * 4) == INSTALL * 4


def test_a_file_that_is_asked_for_twice_is_shown_whole():
    chat = Chat().user("Work.").read("long", 2_000).read("long", 2_000)
    chat.send()
    assert chat.seen.text.count(numbered(source("long", 2_000))) == 1


def test_a_diff_loses_no_changed_line_as_routine():
    changes = "\n".join(f"-version = {n}\n+version = {n + 1}" for n in range(220))
    diff = (
        f"diff --git a/x.lock b/x.lock\n--- a/x.lock\n+++ b/x.lock\n@@ -1,220 +1,220 @@\n{changes}"
    )
    assert shown("Bash", {"command": "git diff"}, diff) == diff
    assert shown("Bash", {"command": "./show-changes"}, diff) == diff


def test_a_very_long_diff_says_which_files_it_does_not_show():
    files = [
        f"diff --git a/m{n}.py b/m{n}.py\n@@ -0,0 +1,200 @@\n"
        + re.sub("(?m)^", "+", source(f"m{n}", 200))
        for n in range(12)
    ]
    text = shown("Bash", {"command": "git diff main"}, "\n".join(files))
    assert text.startswith(files[0])
    assert "NOT shown" in text
    assert f"{11 * 202 + 1}: diff --git a/m11.py b/m11.py" in text


def test_output_that_codex_wraps_in_json_is_archived_as_lines():
    wrapped = json.dumps(
        {"chunk_id": "a", "exit_code": 3, "output": INSTALL}, separators=(",", ":")
    )
    text = shown(
        "exec",
        {"input": 'tools.exec_command({cmd:"make"})'},
        f"Script completed\nOutput:\n{wrapped}",
    )
    assert "FAILED" in text
    assert INSTALL in Path(POINTER.search(text)[1]).read_text()


def test_entry_can_be_turned_off_and_spares_exempt_tools():
    assert shown("Bash", {"command": "pip install ."}, INSTALL, shrink_on_entry=False) == INSTALL
    assert shown("Bash", {"command": "pip install ."}, INSTALL, never_clear=["bash"]) == INSTALL


def test_a_saving_counts_against_what_reached_the_proxy():
    arrived = INSTALL[:15_000] + "\n[5,000,000 characters truncated]"
    chat = Chat().user("Work.").run("pip install .", arrived)
    chat.send()
    tally = chat.engine.totals.savings
    assert 0 < tally.unmanaged_tokens - tally.tokens < len(arrived) / 2


def test_a_look_up_counts_against_the_saving():
    chat = Chat().user("Work.").run("pip install .", INSTALL)
    chat.step(("Read", {"file_path": "/x"}, ""))
    path = POINTER.search(chat.seen.text)[1]
    tally = chat.engine.totals.savings
    saved = tally.unmanaged_dollars - tally.dollars
    chat.step(("Read", {"file_path": path}, INSTALL)).send()
    assert chat.engine.totals.savings.dollars_saved < saved / 4


def table(odd):
    rows = [f" {n:4} | customer_{n:<4} | {odd if n == 57 else '19.99':>8}" for n in range(110)]
    return "\n".join(
        ["   id | name          |   amount", "------+---------------+---------", *rows]
    )


def test_a_table_that_the_agent_asked_for_comes_whole():
    rows = table("-9999.00") + "\n(110 rows)"
    assert shown("Bash", {"command": "psql -c 'select * from orders'"}, rows) == rows


def test_a_command_that_is_repeated_at_once_comes_whole_but_not_after_an_edit():
    chat = Chat().user("Work.").run("make", INSTALL).run("make", INSTALL + "\nagain")
    chat.edit("a", "x", "y").run("make", INSTALL + "\nanew").send()
    assert (INSTALL + "\nagain" in chat.seen.text, chat.seen.text.count(INSTALL)) == (True, 1)


def test_a_log_printed_through_the_shell_is_distilled_whatever_its_name():
    log = f"{INSTALL}\n{INSTALL}\n{INSTALL}\n{FATAL}\n{INSTALL}"
    text = shown("Bash", {"command": "cat out.txt"}, log)
    assert FATAL in text
    assert len(text) < len(log) / 10
