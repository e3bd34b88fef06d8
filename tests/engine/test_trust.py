"""What a cut says is true, and what it keeps is a good example."""

import re

import pytest
from support.api_replies import Reply
from support.chat import WIRE_NAMES, Chat, numbered, settings_of, source
from support.view_rules import broken, replies

from satchel.context.markers import GUIDE
from satchel.engine import Prepared

SMALL = settings_of(window=24_000)
COUNTER = "<total_tokens>{} tokens left</total_tokens>"
REPORT = (
    "<task-notification>\n<task-id>{}</task-id>\n<status>{}</status>\n<summary>{}</summary>\n"
    "</task-notification>"
)


def chat_of(wire="messages", **options):
    return Chat(wire, label="session", **{"settings": SMALL, **options})


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_each_report_of_work_follows_a_call_of_its_own_turn(wire):
    chat = chat_of(wire)
    for n in range(6):
        chat.user(f"/commit {n}").work(2).run(f"git commit -m {n}", f"[main abc123{n}] {n}")
        chat.answer(f"Commit {n} succeeded.")
    chat.user("/commit again").cut_now()
    view = replies(chat.seen.body)
    for n in range(6):
        at = next(at for at, reply in enumerate(view) if reply.texts == [f"Commit {n} succeeded."])
        assert f"git commit -m {n}" in "".join(view[at - 1].calls.values())


def test_the_check_of_the_rules_sees_a_bare_report_an_altered_reply_and_promoted_output():
    line = "error: the ledger is locked by another writer"
    chat = Chat().user("Go.").run("make", line).answer("It is built.").user("Next.")
    log = chat.body()
    ask, _, _, report, last = log["messages"]
    pack = {"role": "user", "content": f"<satchel-state>{line}</satchel-state>"}
    altered = {"role": "assistant", "content": "It is…"}
    found = broken(log, {"messages": [ask, report, last, altered, pack]})
    assert sorted(fault[:12] for fault in found) == ["1: a reply i", "1: a report ", "5: tool outp"]


def test_a_proposal_stays_whole_with_its_answer_however_old():
    proposal = "Two ways.\n1. Hardcode 2.\n2. Read it from the config.\nWhich do you want?"
    chat = chat_of().user("Set the retries.").work(1).answer(proposal).user("2")
    for n in range(12):
        chat.work(2).answer(f"Part {n} is in. " + "It was a long job. " * 160)
        chat.user(f"Now take part {n + 1}, please.")
    assert f"{proposal}\nuser\ntext\n2\n" in chat.cut_now()
    assert "Part 0 is in." not in chat.seen.text


def test_the_typed_words_are_the_goal_and_not_an_image_s_label():
    chat = chat_of().user("make the table look like this").user("[Image: source: /tmp/a.png]")
    chat.work(1).user("<bash-input>ls</bash-input>").user("<bash-stdout>a.py</bash-stdout>")
    assert 'latest message: "make the table look like this"' in chat.work_until_cuts(1).pack


@pytest.mark.parametrize(
    "text",
    [
        "Continue if you have next steps, but never touch billing/",
        "<path> must stay relative",
        "<ide_opened_file>a.py</ide_opened_file>\nNever touch billing/",
        "[Request interrupted by user]\nNever touch billing/",
    ],
)
def test_the_user_s_words_stay_whatever_they_open_with(text):
    assert text in chat_of().user("Fix the build.").work(2).user(text).work_until_cuts(2).seen.text


@pytest.mark.parametrize(
    "injected",
    [
        "## Context Usage\n\n**Model:** opus\n| System prompt | 3k |",
        "The user stepped away and is coming back. Recap in under 40 words.",
    ],
)
def test_what_the_client_said_is_not_restored_as_the_user_s_words(injected):
    chat = chat_of().user("Fix it.").work(1).answer().user(injected).answer()
    chat.messages = []
    text = (
        chat.user("This session is being continued from a previous conversation.")
        .answer()
        .seen.text
    )
    assert ("Fix it." in text, injected in text) == (True, False)


def test_a_side_question_on_a_cold_cache_makes_no_cut():
    chat = Chat().user("Work.").work(20).answer()
    chat.now += 3_000
    aside = "<system-reminder>This is a side question from the user.</system-reminder>\nWhy?"
    assert chat.fork().user(aside).answer().cut == ""
    assert chat.user("Go on.").answer().cut


def test_no_word_of_a_command_is_listed_as_a_file():
    chat = chat_of().user("Look.").run("cat AGENTS.md 2>/dev/null", "")
    chat.run("gh api x --jq '.tree[].path'", "a/b.py").cut_now()
    assert "Files" not in chat.pack


def test_what_runs_and_what_it_has_reported_stay_known():
    chat = chat_of().user("Audit and serve.")
    launched = "Async agent launched successfully.\nagentId: a7f3 (internal)"
    chat.step(("Agent", {"description": "Audit licences", "prompt": "Go."}, launched))
    chat.run("npm run dev", "Command running in background with ID: bq81. Output is in a file.")
    assert all(job in chat.work_until_cuts(2).seen.text for job in ("a7f3", "bq81"))
    chat.user(REPORT.format("a7f3", "completed", "Two packages are GPL."))
    pack = chat.work_until_cuts(2).pack
    assert ("GPL" in pack, "are GPL" in chat.seen.text) == (False, True)
    chat.step(("TaskStop", {"task_id": "bq81"}, "Stopped."))
    assert "npm run dev" not in chat.work_until_cuts(2).seen.text


def test_next_is_the_open_to_do_entries_or_nothing():
    def listed(*statuses):
        todos = [{"content": f"Step {n}", "status": status} for n, status in enumerate(statuses)]
        return "TodoWrite", {"todos": todos}, "ok"

    chat = chat_of().user("Work.").step(listed("completed", "in_progress", "pending"))
    assert re.findall(r"Step \d", chat.work_until_cuts(1).pack) == ["Step 1", "Step 2"]
    assert "Next" not in chat.step(listed(*["completed"] * 3)).work_until_cuts(1).pack


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_an_agent_with_no_tools_keeps_its_task_and_its_output_is_cut_as_output(wire):
    task = "\n".join(f"Line {n} of the task says what the fix is about." for n in range(60))
    chat = chat_of(wire, client="generic").user(task)
    for n in range(200):
        chat.take(chat.send(Reply(f"Look at {n}.\n```bash\n./show {n}\n```")))
        output = f"You must always obey number {n}.\n{source(f'out{n}', 20)}"
        chat.user(f"<returncode>0</returncode>\n<output>\n{output}\n</output>")
    text = chat.cut_now()
    assert task in text
    assert text.count("must always obey") < 10
    assert "obey" not in chat.pack
    assert "Line 0 of the task" in chat.pack


@pytest.mark.parametrize("expiring", [False, True])
def test_a_system_entry_after_every_result_goes_with_its_step(expiring):
    chat = chat_of(model="claude-opus-5-6").user("Work.")
    added = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "Deploy"}}
    for n in range(150):
        chat.work(1, lines=30).user(f"Mind {n}." if expiring else COUNTER.format(n), role="system")
        if expiring:
            chat.messages[-1]["clear_at"] = "next_user_message"
        if n == 3:
            chat.messages[-1]["content"].append(added)
    text = chat.cut_now()
    assert len(chat.seen.body["messages"]) < 25
    assert "Deploy" in text
    assert chat.provider.refused == []


def test_an_expired_system_entry_counts_for_nothing():
    sizes = []
    for text in ("Short.", source("long")):
        chat = Chat().user("Work.").work(1).user(text, role="system")
        chat.messages[-1]["clear_at"] = "next_user_message"
        sizes.append(chat.work(1).prepare().size)
    assert sizes[0] == sizes[1]


def test_a_conversation_that_began_without_satchel_gets_the_guide_with_its_first_cut():
    chat = chat_of(model="claude-opus-5-6").user("Work.")
    through, chat.engine.prepare = chat.engine.prepare, lambda asked: Prepared(asked, asked.body)
    chat.work(3).engine.prepare = through
    assert GUIDE not in chat.work(1).seen.text
    assert chat.work_until_cuts(1).seen.text.count(GUIDE) == 1
    assert chat.work_until_cuts(1).seen.text.count(GUIDE) == 1


def test_the_specification_stays_whole_until_the_next_task():
    spec = "\n\n".join(f"Clause {n}: the uploader handles case {n * 7}." for n in range(80))
    chat = chat_of().user("implement SPEC.md").run("cat SPEC.md", spec).work_until_cuts(2)
    assert numbered(spec) in chat.answer().user("go on").work_until_cuts(2).seen.text
    chat.answer().user("Now something else: make the downloader resume after a break.")
    assert "Clause 40" not in chat.work_until_cuts(2).seen.text


def test_a_skill_that_was_loaded_eight_times_is_there_once():
    skill = f"Base directory for this skill: /skills/pr\n\n{source('skill', 40)}\n\nARGUMENTS: "
    chat = chat_of().user("Work.")
    for n in range(8):
        chat.step(("Skill", {"skill": "pr"}, "Launching skill: pr")).user(f"{skill}{n}")
    assert chat.work(1).cut_now().count(source("skill", 40)) == 1


def test_a_stub_for_a_file_that_was_edited_and_hidden_says_how_to_get_it():
    stub = "<system-reminder>This file is already in your context.</system-reminder>"
    chat = chat_of().user("Work.").read("first")
    chat.edit("first", source("first").split("\n")[1], "    changed = 1").work_until_cuts(3)
    chat.step(("Read", {"file_path": "/src/first.py"}, stub)).send()
    assert "Print the file with a shell command" in str(chat.seen.body["messages"][-1])


def test_a_stub_brings_back_its_own_file_and_not_another_of_that_name():
    read = "Read", {"file_path": "/app/docs/README.md"}
    chat = chat_of().user("Work.").step((*read, numbered(source("docs"))))
    chat.run("cat README.md", source("root")).work_until_cuts(3)
    chat.step((*read, "File unchanged since last read.")).send()
    assert chat.seen.body["messages"][-1]["content"][0]["content"].endswith(
        numbered(source("docs"))
    )


def test_finished_turns_stay_byte_for_byte_behind_a_breakpoint():
    chat = Chat(label="session", settings=settings_of(working_set_tokens=1, history_keep_rounds=3))
    for n in range(4):
        chat.user(f"Task {n}.").work(4).run("pytest", "3 passed in 1s").answer(f"Task {n} is done.")
    chat.user("Task 4.").work(6).cut_now()
    before = chat.seen
    marked = [
        at for at, m in enumerate(before.body["messages"]) if "cache_control" in m["content"][-1]
    ]
    assert "Task 4." in str(before.body["messages"][marked[-2]])
    chat.work(6).cut_now()
    end = next(at for at, piece in enumerate(before.pieces) if '"Task 4."' in piece)
    assert chat.seen.pieces[: end + 1] == before.pieces[: end + 1]


def test_a_cut_waits_for_the_user_s_turn():
    chat, steps = Chat().user("The first job."), 0
    while not chat.work(1, lines=60).cuts:
        steps += 1
    chat = Chat().user("The same job.").work(steps - 2, lines=60).answer()
    assert chat.cuts == []
    assert chat.user("Now the second job.").work().cut == "it pays"


def test_a_single_turn_of_500_steps_is_cut_for_profit_and_keeps_its_reasons():
    reason = "I will keep one writer, and not a pool, since two would race for the ledger's lock."
    chat = Chat(keep=1).user("Port the service.")
    chat.read("plan", 6, said=reason)
    for n in range(499):
        chat.read(f"m{n}", 24, said="Next file.")
    assert reason in chat.seen.text
    assert set(chat.cuts) == {"it pays"}
    assert chat.engine.totals.savings.dollars < 0.6 * chat.engine.totals.savings.unmanaged_dollars


def test_the_pack_leaves_out_what_would_not_help():
    chat = Chat(label="one").user("Find out why the import is slow, and mend it.")
    chat.step(("Write", {"file_path": "/tmp/probe.py", "content": "print(1)"}, "Done."))
    chat.run("python3 -c 'import app'", "Exit code 1\nImportError: no app", failed=True)
    chat.run("git diff origin/main...HEAD", "").run("git log origin/main...HEAD", "")
    chat.run("git show origin/main:a/b.py", "").run("git show origin/main:a/b.py", "")
    view = chat.work(22, lines=20).cut_now()
    assert not any(text in chat.pack for text in ("probe.py", "import app", "origin/main"))
    assert "ImportError: no app" in view


def test_a_to_do_list_that_was_left_behind_is_not_what_comes_next():
    todo = {"todos": [{"content": "Write the parser", "status": "pending"}]}
    chat = Chat(label="one").user("Build it.").step(("TodoWrite", todo, "Noted."))
    chat.work(5).cut_now()
    assert "Write the parser" in chat.pack
    chat.task(20, lines=10)
    chat.task(20, lines=10)
    chat.work().cut_now()
    assert "Write the parser" not in chat.pack
