"""One task in three real clients. With no terminal, a call that needs permission is refused."""

import re
import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api_replies import Reply
from support.clients import RULE, Desk, offered
from support.provider import Provider
from support.services import end_processes_with_home, wait_until
from support.serving import SATCHEL

REASON = "We chose webhooks over Kafka, because nobody here can run a broker."
FACT = "Amounts are whole cents."


def first_day(claude):
    claude.configure({"permissions": {"defaultMode": "default"}})
    (claude.project / ".agent-memory.md").write_text(f"- {FACT}\n")
    claude.call("git", "add", ".")
    claude.call("git", "-c", "user.name=A", "-c", "user.email=a@a.invalid", "commit", "-m", "First")
    enabled = claude.call(*SATCHEL, "enable", "--no-proxy", "--yes")
    assert "search index" in enabled.stderr
    claude.provider.script = lambda seen: Reply(REASON)
    claude.alone("-p", f"Plan the order events. {RULE}")
    assert offered(claude.provider.seen[-1])


def continue_in_codex(codex, worktree):
    def script(seen):
        if RULE in seen.text:
            return Reply("The sender is written.")
        asked = re.search(r"Run `(.* handover .*)` to see", seen.text)[1]
        return Reply(calls=[codex.shell(asked)])

    codex.call("git", "worktree", "add", worktree)
    codex.configure(f'[projects."{codex.project}"]\ntrust_level = "trusted"\n')
    codex.project = worktree
    codex.provider.script = script
    tmux = ["tmux", "-S", codex.home / "tmux"]
    codex.call(*tmux, "new-session", "-d", "-x", "200", shlex.join([*SATCHEL, "continue", "codex"]))

    def screen():
        return codex.call(*tmux, "capture-pane", "-p").stdout

    wait_until(lambda: "The sender is written." in screen(), screen)
    codex.call(*tmux, "kill-server")
    first = next(seen for seen in codex.provider.seen if FACT in seen.text)
    assert offered(first)
    assert "Kafka" not in first.text
    last = next(seen for seen in codex.provider.seen if RULE in seen.text)
    (holder,) = (item for item in last.body["input"] if RULE in str(item))
    assert (holder["type"], REASON in str(holder)) == ("custom_tool_call_output", True)


def ask_why(desk, start):
    """What its model has in the end, after a search, a hand-over and a search of every project."""
    asked = ["recall 'why not Kafka?' 2>/dev/null", "handover sender", "recall --all Kafka"]
    desk.play(lambda seen, words=words: desk.shell(f"{offered(seen)} {words}") for words in asked)
    done = start(*desk.task, "Why did we decide that?")
    before, searched, taken_over, *after = (seen.text for seen in desk.main)
    assert (REASON in before, REASON in searched) == (False, True)
    assert "The sender is written." in taken_over.removeprefix(searched)
    assert all(text.count(REASON) == taken_over.count(REASON) for text in after)
    return done.stderr + "".join(after)


@pytest.mark.client("claude")
@pytest.mark.client("codex")
@pytest.mark.client("opencode")
def test_a_task_goes_from_claude_code_to_codex_and_opencode_finds_the_reason(tmp_path):
    with Provider() as one, Provider() as two, Provider() as three:
        claude = Desk(tmp_path, "claude", one)
        codex = Desk(tmp_path, "codex", two)
        opencode = Desk(tmp_path, "opencode", three)
        opencode.configure({"permission": {"bash": "ask"}})
        try:
            first_day(claude)
            continue_in_codex(codex, tmp_path / "events")
            with ThreadPoolExecutor() as pool:
                in_claude = pool.submit(ask_why, claude, claude.alone)
                printed = ask_why(opencode, opencode.through_satchel)
                assert "rejected permission" in printed
                assert printed.count("auto-rejecting") == 1  # it never saw the other questions
                assert "requires approval" in in_claude.result()
        finally:
            end_processes_with_home(claude.home)
    assert one.refused + two.refused + three.refused == []
