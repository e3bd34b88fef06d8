"""Real calls show how the work stands, and room goes to prose and reports before copies."""

import json
import re
from pathlib import Path

import pytest
from support.chat import Chat, settings_of, source
from support.notes import Noting
from support.view_rules import replies

RUNNING = "Chunk ID: 1\nWall time: 1 s\nProcess running with session ID 7\nOutput:\n"
EXITED = "Chunk ID: 2\nWall time: 1 s\nProcess exited with code {}\nOutput:\n{}"
LAUNCHED = "Async agent launched successfully.\nagentId: a7f3 (internal)"
NOTICE = "<task-notification>\n<task-id>a7f3</task-id>\n<status>completed</status>\n{}\n</task-notification>"  # noqa: E501
NEXT_TASK = "Now something else: make the downloader resume after a break."


def begun(wire="messages", **options):
    return Chat(wire, label="session", **options).user("Make the ledger balance again.")


def commands_after_a_cut(chat):
    """The shell's calls that stay, each with its result, once other work has followed."""
    chat.work(12).cut_now()
    return {
        call.split("\n")[1]: reply.results[id_]
        for reply in replies(chat.seen.body)
        for id_, call in reply.calls.items()
        if call.startswith("Bash")
    }


@pytest.mark.parametrize(
    ("failing", "passing"),
    [("npm run migrate", "npm run test"), ("sh a.sh", "sh b.sh"), ("pytest a.py", "pytest b.py")],
)
def test_a_failure_stays_until_that_command_passes(failing, passing):
    chat = begun().run(failing, "Exit code 1\nno such table", failed=True).run(passing, "3 passed")
    chat.edit("a", "x", "y").answer().user(NEXT_TASK)
    assert commands_after_a_cut(chat)[failing].startswith("Exit code 1\nno such table")
    commands_after_a_cut(chat.run(f"{failing} 2>&1 | tail -3", "fine"))
    assert "no such table" not in chat.seen.text


@pytest.mark.parametrize("ending", [" 2>&1 | tail -30", " || true", "; echo done"])
def test_a_rerun_whose_status_is_hidden_stands_in_the_failure_s_place(ending):
    error = "no such table\n" + source("frame", 9)
    chat = begun().run("./migrate", f"Exit code 1\n{error}", failed=True)
    chat.run(f"./migrate{ending}", error).run("date", "today")
    assert error in commands_after_a_cut(chat)[f"./migrate{ending}"]
    assert "no such table" not in chat.run("./migrate", "done").work(12).cut_now()


@pytest.mark.parametrize("client", ["claude-code", "opencode"])
def test_a_status_that_a_command_echoes_is_not_the_client_s(client):
    chat = begun(client=client).run('./app --bad; echo "Exit code: $?"', "Exit code: 2")
    assert not chat.prepare().state.log.steps[1].exchanges[0].outcome.failed


def test_a_pass_in_another_folder_does_not_end_a_failure():
    chat = begun().run("cd /web && make", "Exit code 2\nno rule", failed=True)
    assert "no rule" in chat.run("cd /api && make", "built").work(12).cut_now()


@pytest.mark.parametrize("cure", ["uv run lint-it src", "lint-it src --offline"])
def test_a_failure_stays_once_beside_the_call_that_cured_it(cure):
    chat = begun()
    for _ in range(3):
        chat.run("lint-it src", "Exit code 127\nlint-it: command not found", failed=True)
    shown = commands_after_a_cut(chat.run(cure, "All is well.").run("pytest", "3 passed"))
    assert shown[cure] == "All is well."
    assert chat.seen.text.count("command not found") == 1


def test_the_latest_check_stays_with_its_own_lines_and_no_verdict():
    dots = "\n".join(f"tests/test_{n}.py {'.' * 40} [{n}%]" for n in range(100))
    error = "app/db.py:12: error: Incompatible return value type  [return-value]"
    command = "pytest | tail -200; mypy app | tail -3"
    chat = begun().run("pytest -x", "1 passed in 0.1s")
    chat.run(command, f"{dots}\n1469 passed in 9.1s\n{error}\nFound 1 error in 1 file")
    result = commands_after_a_cut(chat)[command]
    assert {"1469 passed in 9.1s", error} <= set(result.split("\n"))
    assert not re.search("FAILED|failed|printed an error", chat.seen.text)


def test_a_rerun_that_is_still_running_has_not_passed_and_a_poll_can_fail_it():
    chat = begun("responses", client="codex")
    chat.step(("exec_command", {"cmd": "./migrate.sh"}, EXITED.format(1, "error: no table")))
    chat.step(("exec_command", {"cmd": "./migrate.sh"}, RUNNING))
    assert "error: no table" in chat.work(8).cut_now()
    assert "Process running with session ID 7" in chat.seen.text
    chat.step(("write_stdin", {"session_id": 7}, EXITED.format(1, "error: lock timeout")))
    text = chat.work(8).cut_now()
    assert ("error: lock timeout" in text, "no table" in text) == (True, False)


def test_commands_that_no_note_covers_keep_a_line_each():
    chat = begun().run("make site", source("long")).run("./count", "42 pages").run("true", "")
    text = chat.run("pytest", "3 passed").work(12).cut_now()
    assert "\n$ make site\n$ ./count → 42 pages" in text
    noted = Noting().run("make site", source("long")).run("true", "").with_a_note()
    assert "$ make site" not in noted.cut_now()


def test_a_refused_edit_stays_until_its_file_is_edited():
    args = {"file_path": "/src/a.py", "old_string": "x", "new_string": "y"}
    refusal = "<tool_use_error>String to replace not found.</tool_use_error>"
    chat = begun().step(("Edit", args, refusal), failed=True)
    assert refusal in chat.work(12).cut_now()
    assert refusal not in chat.edit("a", "z", "y").work(12).cut_now()


def test_a_remark_in_mid_turn_stays_word_for_word_however_large_its_call():
    remark = "The pool is seven times slower, so I am reverting it."
    chat = begun().work(2).edit("pool", source("old", 90), source("new", 90), said=remark)
    assert remark in chat.work(12).answer().user(NEXT_TASK).work(12).cut_now()
    assert source("old", 90) not in chat.seen.text


@pytest.mark.parametrize("turns", [4, 40])
def test_on_a_small_window_no_prose_or_report_goes_while_a_copy_stays(turns):
    chat, said = begun(settings=settings_of(window=32_000)), []
    for n in range(turns):
        said += [f"Remark {n}: " + "it matters. " * 30, f"Reply {n}: " + "it is done. " * 40]
        chat.read("ledger", 30, said=said[-2]).edit("ledger", f"x{n}", f"changed_{n} = True")
        chat.answer(said[-1]).user(f"Now go on to part {n + 1} of the ledger, as we agreed before.")
    said.append("Report: " + "two packages are GPL. " * 30)
    chat.step(("Agent", {"description": "Audit", "prompt": "Go."}, said[-1]))
    text = chat.read("ledger", 30).run("true", "").cut_now()
    has_all = all(words.strip() in text for words in said)
    assert (has_all, "[Satchel: here is" in text) == (
        (True, True) if turns == 4 else (False, False)
    )


@pytest.mark.parametrize("place", ["its result", "user", "system", "another result"])
def test_a_subagent_s_report_stays_during_its_task_and_is_pointed_to_after_it(place):
    report = "Two packages are GPL.\n" + source("finding", 30)
    call = "Agent", {"description": "Audit licences", "prompt": "Go."}
    chat = begun(model="claude-opus-5-6").work(1)
    chat.step((*call, report if place == "its result" else LAUNCHED)).work(1)
    if place == "another result":
        chat.run("ls", f"a.py\n<system-reminder>\n{NOTICE.format(report)}\n</system-reminder>")
        chat.run("ls", "a.py")
    elif place != "its result":
        chat.user(NOTICE.format(report), role=place)
    assert report in chat.work(12).cut_now()
    for _ in range(2):
        chat.answer().user(NEXT_TASK).work(6)
    assert report not in chat.cut_now()
    pointer = re.search(r"Subagents' reports: step \d+, Agent Audit licences: (\S+)", chat.pack)
    assert report in Path(pointer[1]).read_text()


@pytest.mark.parametrize(
    ("client", "call"),
    [
        ("codex", ("wait_agent", {"targets": ["a7f3"]}, '{"status":{},"timed_out":true}')),
        ("codex", ("list_agents", {}, '{"agents":[{"agent_status":"running"}]}')),
        ("codex", ("wait_agent", {}, "timeout_ms must be at least 10000")),
        ("codex", ("spawn_agent", {"message": "Go."}, '{"task_name":"/root/review"}')),
        ("claude-code", ("Agent", {"prompt": "Go."}, "Spawned successfully.\nagent_id: a@b")),
        ("claude-code", ("TaskOutput", {"task_id": "a7f3"}, "<retrieval_status>timeout</")),
        ("claude-code", ("TaskStop", {"task_id": "a7f3"}, "Successfully stopped task: a7f3")),
    ],
)
def test_a_wait_that_brought_nothing_is_not_called_a_report(client, call):
    chat = begun(client=client).step(("Agent", {"prompt": "Go."}, LAUNCHED)).step(call)
    chat.run("date", "today").answer().user(NEXT_TASK).work(12).cut_now()
    assert "reports" not in chat.pack


def test_a_result_that_is_about_as_short_as_its_marker_stays():
    result = source("short", 7)
    chat = begun(settings=settings_of(never_clear=["notes"]))
    chat.step(("Notes", {}, "n"), ("Bash", {"command": "./show"}, result))
    assert result in chat.work(12).cut_now()


def test_another_program_s_recall_tool_is_shortened_like_any_other():
    chat = begun().step(("recall", {"query": "ledger"}, "the same line again\n" * 9_000))
    assert len(json.dumps(chat.answer().seen.body)) < 10_000
    assert chat.engine.totals.savings.unmanaged_tokens > 10 * chat.engine.totals.savings.tokens


def test_the_records_that_a_command_prints_stay_as_a_table_would():
    records = [{"id": n, "name": f"customer-{n * 7}", "owed": n * 13 % 97} for n in range(150)]
    text = json.dumps(records, indent=1)
    assert text in begun().run("./owed --json", text).answer().seen.text


def test_a_cut_shows_the_model_s_note_in_a_tool_result_and_marks_it():
    chat = Noting().with_a_note()
    chat.cut_now()
    [text] = [t for r in replies(chat.seen.body) for t in r.results.values() if "one ledger" in t]
    assert "a note that the model wrote" in text
    assert chat.seen.text.count("one ledger") == 1
