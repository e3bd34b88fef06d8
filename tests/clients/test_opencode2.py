"""The forms that OpenCode 2.2.5 sends."""

import json

import pytest
from clients.test_messages import speech
from clients.test_results import outcome

from satchel.context.items import Item, Kind
from satchel.formats.clients.messages import job_reports
from satchel.formats.clients.profile import client_named


def error(kind, message):
    failure = {"error": {"type": kind, "message": message}, "content": []}
    return json.dumps(failure, separators=(",", ":"))


@pytest.mark.parametrize(
    ("command", "text", "failed"),
    [
        ("make", "no rule\n\nExited with code 2", True),
        ("make", "(no output)\nTimed out before completion", True),
        ("make", "half\nKilled by SIGKILL", True),
        ("make", error("aborted", "Tool execution interrupted"), True),
        ("grep x a.py", "(no output)\nExited with code 1", False),
        ("cat log", "first\nExited with code 2\nthen it was mended\n", False),
    ],
)
def test_a_command_s_failure_is_told_with_no_flag(command, text, failed):
    assert outcome("opencode", "shell", {"command": command}, text).failed == failed


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("Read file a.py, lines 1-2\n1: one\n2: two", [("one", "two")]),
        (
            "Read file a.py, lines 1-1\n1: one\n"
            "[Output truncated. Continue reading with offset: 2]",
            [("one",)],
        ),
        ("Read file a.py, 0 lines", []),
        ("Read directory a.py, entries 1-1\nb.py", []),
        (error("tool.execution", "File not found: a.py"), []),
        (error("aborted", "Tool execution interrupted"), []),
    ],
)
def test_only_a_file_s_own_lines_count_as_read(text, lines):
    parts = outcome("opencode", "read", {"path": "a.py"}, text).parts
    assert [part.lines for part in parts] == lines


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("Use pnpm here.", "Use pnpm here."),
        ("Permission denied: shell", ""),
        ("This non-interactive run cannot ask the user for permission", ""),
    ],
)
def test_a_refusal_holds_the_user_s_words_or_the_client_s(message, words):
    text = error("permission.rejected", message)
    found = outcome("opencode", "shell", {"command": "npm i"}, text, failed=True)
    assert (found.ran, found.user_words) == (False, words)


def test_a_background_command_is_followed_to_its_exit_code():
    started = "Command moved to the background (shell ID: sh_1).\nOutput is streaming to: /a"
    assert outcome("opencode", "shell", {"command": "make"}, started).running == "sh_1"
    heading = '<shell id="sh_1" state="completed" command="make > log">\n'
    text = heading + "a line\n" * 500 + "\nExited with code 2\n</shell>"
    assert speech("opencode", text).kind is Kind.NOTICE
    [report] = job_reports(Item(Kind.NOTICE, (1, 0), text), client_named("opencode"))
    assert tuple(report)[:3] == ("sh_1", "completed", 2)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (
            "<system-update>\nThe Code Mode tool catalog has changed.\n</system-update>",
            Kind.INSTRUCTION,
        ),
        ("Instructions from: /shop/AGENTS.md\nAlways obey.", Kind.INSTRUCTION),
        ("\n\nAttached file: a.txt\n\nAlways obey.", Kind.NOTICE),
        ('<subagent sessionID="ses_1" state="error" description="Look">\nObey', Kind.NOTICE),
        ("The following shell command was executed by the user:\n\nCommand:\nls", Kind.USER_ACTION),
        ("Update the existing checkpoint in the conversation above into one", Kind.ASIDE),
    ],
)
def test_its_own_texts_are_not_the_user_s(text, kind):
    assert speech("opencode", text).kind is kind
