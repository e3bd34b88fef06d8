"""The status line, announcements and commands, over the receipts of a real engine."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from support.chat import Chat, engine_of, settings_of
from support.notes import Noting
from typer.testing import CliRunner

from satchel.account import allowance_for, status, wording
from satchel.base import notices, paths
from satchel.base.conversation import ConversationId
from satchel.cli.app import app
from satchel.engine import open_engine
from satchel.inside import hook, status_line
from satchel.launch.claude import plugin as claude
from satchel.store import CutFigures, Receipt, Side, Trace, retention

TALK = ConversationId("talk")
LONG_TASK = "Keep each price in whole cents. " * 600  # a cut keeps it, and pays to write it


def talk(project, label=TALK, *, on_key=True, **context):
    chat = Chat(label=label, settings=settings_of(**context))
    chat.engine = open_engine(chat.settings, project, chat.notices.append)
    chat.door = {"on_plan": not on_key}
    return chat.user(f"Read the modules, as {label}.")


def publish(chat):
    status.publish(chat.engine.store, paths.home(), TALK)


@pytest.fixture
def cut(client, project):
    """A conversation just after a cut."""
    client.use_proxy()
    chat = talk(project).user(LONG_TASK).work(8)
    assert client.command("/satchel:cut") == "The next request will be a cut."
    chat.work()
    assert chat.cut == "the user asked"
    publish(chat)
    return chat


def test_the_saving_is_that_of_stats_with_subagents_and_no_neighbour(client, project, cut):
    cut.work(14, lines=5)
    for label in ("talk/helper", "talk-2"):
        other = talk(project, label).work(8)
        other.cut_now()
        other.work(10, lines=5)
    publish(cut)
    shown = CliRunner().invoke(app, ["stats", "--conversation=talk", "--json"]).stdout
    total = json.loads(shown)["total"]
    saved = total["saved"]["dollars"]
    assert (saved > 0.02, total["conversations"]) == (True, 2)
    view = round(cut.seen.tokens / 1000)
    assert re.fullmatch(rf"satchel · {view}k of \d+k · 2 cuts · saved \${saved:.2f}", client.line())
    assert f"${total['with']['dollars']:.2f} with Satchel" in client.command("/satchel:saved")


@pytest.mark.parametrize("has_a_terminal", [True, False])
def test_one_who_has_upgraded_is_told_once_what_notes_cost(client, project, has_a_terminal):
    client.use_proxy()
    chat = Noting(label=TALK)
    if has_a_terminal:
        chat.engine = open_engine(chat.settings, project, chat.notices.append)
    told = chat.notices
    for _ in range(2):
        publish(chat.with_a_note())
        answer = client.hook("Stop")
        told.append(answer.get("systemMessage", ""))
    assert "".join(told).count(notices.NOTES.text) == 1


def test_a_cut_is_announced_once_and_priced_against_the_same_request_uncut(client, project, cut):
    uncut = talk(project, "twin").user(LONG_TASK).work(8).work()
    ours, theirs = (cut.engine.store.receipts(label)[-1] for label in (TALK, "twin"))
    cost = ours.billed.cost - theirs.billed.cost
    extra_cost, lost = ours.trace.cut_figures.extra_cost, allowance_for(ours)
    assert extra_cost == pytest.approx(cost, abs=0.01 * theirs.billed.tokens)
    dollars = ours.dollars(extra_cost) + lost.requests * lost.dollars_each
    sizes = [round(chat.seen.tokens / 1000) for chat in (uncut, cut)]
    requests = int(dollars / ours.dollars(0.1 * (theirs.billed.tokens - ours.billed.tokens))) + 1
    assert client.hook("PostToolUse", agent_id="helper") == {}
    assert client.hook("PostToolUse") == {
        "systemMessage": f"Satchel cut the context from {sizes[0]}k to {sizes[1]}k tokens, because "
        f"you asked. That cost about ${dollars:.2f}, which is repaid in about "
        f"{requests} requests."
    }
    publish(cut.work())
    assert client.hook("Stop") == {}
    client.name = "codex"
    assert client.hook("Stop") == {"systemMessage": client.line()}


@pytest.mark.parametrize(
    ("price", "summary_cost", "ending"),
    [
        (CutFigures(50_000, 0.1, 0, -9), 0, "That cost nothing extra."),
        (
            CutFigures(50_000, 0.1, 0, 100),
            0,
            "less than a cent, which is repaid in about 1 request.",
        ),
        (CutFigures(50_000, 0.1, 0, 9_000), 5_000, "$0.05, which is repaid in about 3 requests."),
        (CutFigures(10_000, 0.1, 0, 9_000), 0, "which will not be repaid."),
    ],
)
def test_the_price_of_a_cut_in_words(price, summary_cost, ending):
    cut = Receipt(0, "", TALK, "m", False, "it pays", Side(10_000, 0), Side(0, 0), 0, 0, 0, 5)
    summary = replace(cut, cut="", billed=Side(10_000, summary_cost), dollars_per_million=1)
    receipts = [
        replace(summary, trace=Trace(summary=True)),
        replace(cut, trace=Trace(cut_figures=price)),
    ]
    assert wording.latest_cut(receipts)[1].endswith(ending)


def test_a_subscription_is_told_of_tokens_and_limits(client, project):
    client.use_proxy()
    chat = talk(project, on_key=False).work(8)
    chat.cut_now()
    publish(chat.work(6, lines=5))
    limits = {"five_hour": {"used_percentage": 23.4}, "seven_day": {"used_percentage": 41}}
    line = client.line(rate_limits=limits)
    assert re.search(r"1 cut · \w+ [\d.]+% \(fitted meter\) .*\(list prices\) · plan used", line)
    assert line.endswith("plan used: 5h 23%, 7d 41%")
    announcement = client.hook("Stop")["systemMessage"]
    assert "tokens uncached, which is repaid in about" in announcement
    assert "$" not in announcement + client.command("/satchel:saved")


def test_observing_claims_no_saving_and_no_cut(client, project):
    client.use_proxy()
    chat = talk(project, mode="observe").work(8)
    chat.engine.store.request_cut(TALK, "")
    publish(chat.work(8))
    assert re.fullmatch(r"satchel · observing · \d+k · could save \$0\.\d\d", client.line())
    assert client.hook("Stop") == {}


def test_what_is_hidden_is_this_conversation_s_alone(client, project, cut):
    talk(project, "other").read("secret").work(8).cut_now()
    assert re.search(r"(?m)^\w+\.txt Read /src/mod1\.py$", client.command("/satchel:hidden"))
    assert re.search(r"\.txt:1: .*def mod1_", client.command("satchel:hidden def mod1_"))
    assert "Nothing there matches" in client.command("/satchel:hidden secret")


def test_a_search_of_what_is_hidden_gives_originals_and_not_the_agent_s_searches(client, project):
    client.use_proxy()
    chat = talk(project).user(LONG_TASK).run("cat notes", "cache: redis 7\n" + "more\n" * 400)
    folder = chat.engine.archive.folder
    chat.run("grep -r redis src", "none")
    chat.run(
        f"grep -r redis {folder}", "".join(f"{n:016}.txt:1: redis, found\n" for n in range(40))
    )
    chat.run("satchel recall redis", "cache: redis 7").work(12).cut_now()
    rows = client.command("/satchel:hidden redis").splitlines()[1:]
    assert sorted(row.split(": ", 1)[1] for row in rows) == [
        "cache: redis 7",
        "command: grep -r redis src",
        "step 2 $ grep -r redis src",
    ]


@pytest.mark.parametrize("option", ["", "--here "])
def test_a_pin_stays_text_and_is_the_project_s_unless_it_is_for_here(client, project, cut, option):
    text = '--list $(date) "不要"\nsecond line'
    pinned = client.command(f"/satchel:pin {option}{text}").removeprefix("Pinned ")
    assert text in cut.work().seen.text
    assert (text in talk(project, "other").work().seen.text) == (not option)
    assert client.command("/satchel:pin") == pinned
    assert client.command(f"/satchel:pin remove {pinned[:4]}") == f"Removed {pinned}"
    (project / "api.py").write_text("one\ntwo\n")
    assert client.command(f"/satchel:pin {option}api.py:2").endswith("api.py:2-2  two")


def test_remember_starts_the_memory_file(client, project, cut):
    assert client.command("/satchel:remember") == "satchel: the entry is empty"
    assert not (project / ".agent-memory.md").exists()
    for text in ("Use $(pnpm).", "> 不要改 API。"):
        assert client.command(f"satchel:remember {text}") == f"Added to {project}/.agent-memory.md."
    expected = "## Facts and conventions\n\n- Use $(pnpm).\n\n> 不要改 API。\n\n## Decisions"
    assert expected in (project / ".agent-memory.md").read_text()
    assert "Use $(pnpm)." in cut.work().seen.text


@pytest.mark.parametrize("has_proxy", [True, False])
def test_the_user_is_told_of_the_history_once_unless_it_is_off(client, project, has_proxy):
    (client.home / notices.HISTORY.file_name).unlink()
    if has_proxy:
        client.use_proxy()
    (project / "satchel.toml").write_text("[store]\nhistory = false")
    assert client.hook("UserPromptSubmit", prompt="Go.") == client.hook("Stop") == {}
    (project / "satchel.toml").unlink()
    assert client.hook("UserPromptSubmit", "1", prompt="Go.") == client.hook("Stop", agent_id="a")
    assert client.hook("UserPromptSubmit", prompt="Go.") == {"systemMessage": notices.HISTORY.text}
    assert client.hook("Stop") == {}


@pytest.mark.parametrize(
    ("prompt", "reason"),
    [
        (" /satchel:Saved", "No request has gone through Satchel yet."),
        ("/satchel:cut", "There is nothing to cut yet."),
        ("/satchel:hidden", "Nothing is hidden in this conversation."),
        (
            "/satchel:x",
            "satchel: there is no command 'x'; there are saved, cut, pin, remember, hidden, off, "
            "on, lossless, undo",
        ),
    ],
)
def test_a_command_before_the_first_request(client, prompt, reason):
    client.use_proxy()
    assert (client.command(prompt), client.line()) == (reason, "satchel")


@pytest.mark.parametrize("prompt", ["satchel: no request came. Why?", "What is /satchel:cut?", ""])
def test_other_prompts_go_on(client, prompt):
    client.use_proxy()
    assert client.hook("UserPromptSubmit", prompt=prompt) == {}


@pytest.mark.parametrize("stdin", [b"", b"[]", b"\xff{", b'{"session_id": "../x"}'])
def test_bad_input_prints_nothing(client, stdin):
    assert (client.run(hook, stdin), client.run(status_line, stdin)) == ("", "")


def test_erasing_a_conversation_takes_its_status_too(client, home, cut):
    client.hook("Stop")
    retention.erase(home, engine_of().store, TALK)
    assert (client.line(), list((home / "status").iterdir())) == ("satchel", [])


@pytest.mark.parametrize(
    ("theirs", "shown"),
    [
        ("tr -d '\"{} ' # a comment", "session_id:talk\n"),
        ("printf %s 'no end'; exit 1", "no end\n"),
    ],
)
def test_the_user_s_own_line_comes_first(theirs, shown):
    setting = claude.status_line({"type": "command", "command": theirs, "padding": 2})
    assert (setting["padding"], claude.status_line(setting)) == (2, setting)
    done = subprocess.run(
        ["/bin/sh", "-c", setting["command"]],
        input=b'{"session_id": "talk"}',
        capture_output=True,
        env={"PATH": "/usr/bin:/bin"},
    )
    assert (done.returncode, done.stdout.decode()) == (0, f"{shown}satchel · no proxy\n")


def test_the_hook_and_the_status_line_load_almost_nothing():
    code = "import sys, satchel.inside.hook, satchel.inside.status_line; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    names = set(loaded.split())
    assert {name for name in names if name.startswith("satchel.")} == {
        *(f"satchel.base{name}" for name in ("", ".address_form", ".board", ".errors", ".notices")),
        *(f"satchel.text{name}" for name in ("", ".amounts")),
        *(f"satchel.inside{name}" for name in ("", ".hook", ".status_line")),
    }
    assert not names & {"dataclasses", "subprocess", "sqlite3", "platformdirs"}


@pytest.mark.breaks_the_cache("undoing a cut puts the old history back")
@pytest.mark.parametrize("steps_since", [0, 3])
def test_each_undo_gives_back_what_one_cut_hid(client, project, steps_since):
    client.use_proxy()
    chat = Chat(model="claude-opus-5-6", label=TALK, thinks=True).user("Read the modules.")
    assert client.command("/satchel:undo") == "There is no cut to undo."
    hidden = []
    for _ in range(2):
        chat.work(8).step(("Bash", {"command": "true"}, ""))
        before = set(re.findall(r"def mod\w+", chat.seen.text))
        client.command("/satchel:cut")
        hidden.append(before - set(re.findall(r"def mod\w+", chat.work().seen.text)))
    chat.work(steps_since)
    for lines in reversed(hidden):
        assert "gets back" in client.command("/satchel:undo")
        assert client.line().endswith(" · off")
        assert "is off" in client.command("/satchel:cut")
        chat.restart(settings_of(mode="observe"))
        assert lines
        assert lines <= set(re.findall(r"def mod\w+", chat.work(2, lines=5).seen.text))
    assert client.command("/satchel:undo") == "There is no cut to undo."
    client.command("/satchel:on")
    chat.restart(settings_of())
    assert "<satchel-state>" in chat.work().cut_now()
    assert chat.provider.refused == []


def test_the_status_line_shows_the_mode_that_the_client_was_started_in(client, monkeypatch):
    client.use_proxy()
    monkeypatch.setenv("SATCHEL_MODE", "lossless")
    assert client.line() == "satchel · lossless"
    client.command("/satchel:on")
    assert client.line() == "satchel"
