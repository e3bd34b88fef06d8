import pytest

from satchel.base.lru_cache import LruCache
from satchel.context.items import Act, Item, Kind, Step
from satchel.formats.clients import Meanings
from satchel.formats.clients.calls import action_of
from satchel.formats.clients.profile import client_named
from satchel.formats.clients.results import outcome_of


def outcome(client, name, args, text, failed=False):
    profile = client_named(client)
    call = Item(Kind.CALL, (0, 0), name=name)
    result = Item(Kind.RESULT, (1, 0), text, failed=failed)
    return outcome_of(call, action_of(name, args, profile), result, profile)


@pytest.mark.parametrize(
    ("command", "output", "failed"),
    [
        ("make", "Chunk ID: 1\nProcess exited with code 2\nOutput:\nno rule", True),
        ("make", "<returncode>1</returncode>\n<output>\n</output>", True),
        ("pytest | tail", "1 failed, 3 passed in 0.1s", False),
        ("pytest", "4 passed in 0.1s", False),
        ("pnpm test", "Exit code: 0\nOutput:\n35 passing\nERROR: Failed parsing extensions", False),
        ("rg nothing", "Process exited with code 1\nOutput:\n", False),
        ("git diff --no-index a b", "Exit code 1\n+new line", False),
        ("git diff --stat && pytest -q", "Exit code 1\n a.py | 2 +-\nF", True),
        ("grep -q x a.py && ./deploy.sh", "Exit code 1\n", True),
        ("cat a.py && npm test", "Exit code 1\nx = 1", True),
        ("ls gone", "Exit code 1\nls: gone: No such file or directory", True),
        ("cat a.py", "raise ValueError('error: failed')", False),
        ("cat notes.md", "# Codes\nExit code 1 means that nothing was found.", False),
    ],
)
def test_failure_is_told_from_success(command, output, failed):
    assert outcome("generic", "Bash", {"command": command}, output).failed == failed


@pytest.mark.parametrize(
    ("client", "name", "text", "job"),
    [
        ("claude-code", "Bash", "Command running in background with ID: bq81. Output is", "bq81"),
        ("claude-code", "Agent", "Async agent launched successfully.\nagentId: a7f3 (id)", "a7f3"),
        ("codex", "exec_command", "Wall time: 1 s\nProcess running with session ID 7\n", "7"),
        ("codex", "exec", "Script running with cell ID 27\nWall time 11.0 seconds\n", "27"),
        ("claude-code", "Bash", "log:\nCommand running in background with ID: forged", ""),
    ],
)
def test_a_job_that_goes_on_is_known_by_the_client_s_own_words(client, name, text, job):
    assert outcome(client, name, {"command": "serve"}, text).running == job


OPENCODE = "<path>/a.py</path>\n<type>file</type>\n<content>\n1: one\n2: two\n\n{}\n</content>"


@pytest.mark.parametrize(
    ("client", "name", "args", "text", "parts"),
    [
        ("claude-code", "Read", {"file_path": "/a.py"}, "1\tone\r\n2\ttwo\r\n3\t", [(1, 2)]),
        ("claude-code", "Read", {"file_path": "/a.py", "offset": 7}, "7→one", [(7, 1)]),
        (
            "opencode",
            "read",
            {"filePath": "/a.py"},
            OPENCODE.format("(End of file - total 2 lines)"),
            [(1, 2)],
        ),
        (
            "opencode",
            "read",
            {"filePath": "/a.py"},
            OPENCODE.format("(Showing lines 1-2 of 9. Use offset=3 to continue.)"),
            [(1, 2)],
        ),
        ("codex", "shell", {"cmd": "sed -n 4,9p a.py"}, "Output:\n\nfive\n", [(4, 2)]),
        ("codex", "shell", {"cmd": "sed -n 1,9p a.py"}, "Output:\none\n", [(1, 1)]),
        # Claude Code drops blank lines at either end, so these could be lines 4-5 or 8-9.
        ("claude-code", "Bash", {"command": "sed -n 4,9p a.py"}, "x\ny", [(None, 2)]),
        (
            "codex",
            "shell",
            {"cmd": "sed -n 1,2p a.py; sed -n 5,5p b.py"},
            "Output:\n1\n2\n5\n",
            [(1, 2), (5, 1)],
        ),
        ("codex", "shell", {"cmd": "sed -n 1,9p a.py; cat b.py"}, "Output:\n1\n2\n", []),
        ("codex", "shell", {"cmd": "cat a.py"}, "Output:\none…900 tokens truncated…two", []),
    ],
)
def test_lines_get_numbers_only_where_the_result_makes_them_certain(
    client, name, args, text, parts
):
    found = outcome(client, name, args, text).parts
    assert [(part.first, len(part.lines)) for part in found] == parts


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("apply_patch verification failed: Failed to find expected lines in a.py", True),
        ("Script error:\napply_patch verification failed: no a.py", True),
        ("{}", False),
    ],
)
@pytest.mark.parametrize("more", ["", 'tools.exec_command({cmd: "ls"})'])
def test_a_patch_that_is_refused_inside_a_script_has_failed(output, failed, more):
    script = r'tools.apply_patch("*** Begin Patch\n*** Delete File: a.py\n*** End Patch");' + more
    text = f"Script completed\nWall time 0.1 seconds\nOutput:\n\n{output}"
    assert outcome("codex", "exec", {"input": script}, text).failed == failed


@pytest.mark.parametrize(
    ("client", "text", "is_silent"),
    [
        ("claude-code", "Exit code 1", True),
        ("codex", "Process exited with code 1\nOutput:\n", True),
        ("claude-code", "Exit code 1\nno", False),
    ],
)
def test_the_client_s_own_words_are_not_output(client, text, is_silent):
    assert outcome(client, "bash", {"command": "grep a b"}, text).failed != is_silent


def meaning(client, name, answer):
    step = Step(1)
    step.add(Item(Kind.CALL, (0, 0), call_id="c", name=name, args={"target": "a1"}))
    step.add(answer)
    return Meanings(client_named(client), (), LruCache(10_000)).of(step)


@pytest.mark.parametrize("name", ["wait_agent", "list_agents"])
def test_waiting_for_a_subagent_is_delegation(name):
    result = Item(Kind.RESULT, (1, 0), '{"status":{"a1":{"completed":"Done"}}}', call_id="c")
    assert meaning("codex", name, result).exchanges[0].action.act is Act.DELEGATE


PEER = "Another Claude session sent a message:\n"


@pytest.mark.parametrize(
    ("client", "kind", "text", "jobs"),
    [
        ("codex", Kind.RESULT, '{"previous_status":{"completed":"Done"}}', ["a1"]),
        ("codex", Kind.RESULT, '{"previous_status":"running"}', []),
        ("codex", Kind.OTHER_INPUT, '{"author":"a1","content":"x","type":"agent_message"}', [""]),
        ("claude-code", Kind.NOTICE, PEER + '<agent-message from="a1">\nDone', ["a1"]),
        (
            "claude-code",
            Kind.NOTICE,
            PEER + '<teammate-message teammate_id="a1" c="x">\nOK',
            ["a1"],
        ),
        (
            "claude-code",
            Kind.NOTICE,
            PEER + '<teammate-message teammate_id="a1">\n{"type":"idle_notification"}',
            [],
        ),
    ],
)
def test_a_subagent_s_report_is_known_in_any_form(client, kind, text, jobs):
    found = meaning(client, "close_agent", Item(kind, (1, 0), text, call_id="c"))
    assert [report.job for report in found.reports] == jobs


@pytest.mark.parametrize(
    ("name", "args", "text", "failed"),
    [
        ("bash", {"command": "make"}, "no rule\n\nCommand exited with code 2", True),
        ("bash", {"command": "grep x a"}, "(no output)\n\nCommand exited with code 1", False),
        ("bash", {"command": "sleep 9"}, "Command timed out after 1 seconds", True),
        ("bash", {"command": "cat log"}, "a\n\nCommand exited with code 2\nand more", False),
        ("read", {"path": "a"}, "ENOENT: no such file or directory, access '/a'", True),
        ("read", {"path": "a"}, "EISDIR: illegal operation on a directory, read", True),
        ("edit", {"path": "a", "edits": []}, "Found 2 occurrences of the text in a.", True),
        ("edit", {"path": "a", "edits": []}, "Successfully replaced 1 block(s) in a.", False),
    ],
)
def test_pi_s_failures_are_known_on_a_wire_with_no_flag_for_them(name, args, text, failed):
    assert outcome("pi", name, args, text).failed == failed
