"""`enable`, `disable`, `status` and `uninstall`, with a stand-in client and systemctl."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest
from support.serving import SATCHEL

from satchel import service
from satchel.account.status import publish
from satchel.base import notices, paths
from satchel.base.conversation import ConversationId
from satchel.launch import leaving, programs
from satchel.store import Database, FileArchive, Receipt, Side, Trace

SETTINGS = '{\n  "env": {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1/gateway"}\n}\n'


@pytest.fixture
def file(tmp_path):
    (tmp_path / "user/.claude").mkdir(parents=True)
    (path := tmp_path / "user/.claude/settings.json").write_text(SETTINGS)
    return path


@pytest.fixture
def run(satchel, tmp_path, file, home):
    scripts = {
        "claude": """echo '{"authMethod": "'${LOGIN:-api_key}'", "subscriptionType": "'$PLAN'"}'""",
        "systemctl": f'echo "$@" >> {tmp_path}/asked',
    }
    (tmp_path / "bin").mkdir()
    for name, script in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    yield lambda *args, **variables: satchel(*args, PATH=str(tmp_path / "bin"), **variables)
    (home / "service/service.json").unlink(missing_ok=True)  # which ends the service


def test_on_and_off_under_systemd_each_twice(run, file, home, tmp_path):
    session = {"XDG_RUNTIME_DIR": str(tmp_path), "LOGIN": "claude.ai"}
    units = tmp_path / "user/.config/systemd/user"
    first = run("enable", "--proxy", "--yes", **session)
    assert all(str(path) in first.stdout for path in (file, units / "satchel.socket"))
    assert (notices.NOTES.text in first.stdout, notices.NOTES.take(home)) == (True, "")
    enabled, port = file.read_text(), service.Instance.read(home / "service").port
    assert f"ListenStream=127.0.0.1:{port}\n" in (units / "satchel.socket").read_text()
    assert "--user enable --now satchel.socket" in (tmp_path / "asked").read_text()
    assert (run("enable", "Claude", **session).returncode, file.read_text()) == (0, enabled)
    status = json.loads(run("status", "--json", **session).stdout)
    assert status["clients"]["claude"] == "on, for http://127.0.0.1:1/gateway"
    assert (status["service"], status["problems"]) == ("running, started by systemd", [])
    assert "team" in run("status", **session, PLAN="team").stdout.lower()

    assert "is off for claude" in run("disable", **session).stdout
    assert run("disable", **session).stdout == "Satchel is already off.\n"
    assert (file.read_text(), units.exists(), (home / "service").exists()) == (
        SETTINGS,
        False,
        False,
    )
    assert "--user disable satchel.socket" in (tmp_path / "asked").read_text()
    assert service.is_port_free(port)


def test_a_taken_port_is_reported_and_left(run, file, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        service.Instance(home / "service", port).save()
        assert "so it moves" in run("enable", "--yes").stderr
    assert str(port) not in file.read_text()
    assert str(service.Instance.read(home / "service").port) in file.read_text()


@pytest.mark.parametrize(
    ("args", "variables", "cause"),
    [
        ([], {}, "add --yes"),
        (["--yes"], {"PLAN": "team"}, "deny rules"),
        (["--yes"], {"LOGIN": "none"}, "not logged in"),
        (["--yes"], {"LOGIN": "claude.ai"}, "you have not chosen the proxy"),
        (["--yes", "--proxy"], {"LOGIN": "claude.ai"}, "use `satchel run claude`"),
        (["--yes", "vim"], {}, "unknown client"),
        (["--yes", "codex"], {}, "not on PATH"),
    ],
)
def test_when_no_base_url_is_set(run, file, home, args, variables, cause):
    assert cause in run("enable", *args, **variables).stderr
    assert json.loads(file.read_text())["env"] == json.loads(SETTINGS)["env"]
    assert service.Instance.read(home / "service") is None


def test_a_file_that_cannot_be_parsed_is_named_and_left_alone(run, file):
    file.write_text(SETTINGS[:-3])
    done = run("enable", "--yes")
    assert (done.returncode, str(file) in done.stderr, file.read_text()) == (2, True, SETTINGS[:-3])


def test_uninstall_takes_out_what_memory_init_wrote_in_any_project(run, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    (other / "CLAUDE.md").write_bytes(b"# Mine\r\nNo newline at the end")
    run("memory", "init", "--yes", f"--project={other}")
    run("memory", "init", "--yes")
    run("memory", "add", "Decisions", "Keep this.")
    assert "add --yes" in run("uninstall").stderr
    done = run("uninstall", "--yes")
    assert [path.name for path in other.iterdir()] == ["CLAUDE.md"]
    assert (other / "CLAUDE.md").read_bytes() == b"# Mine\r\nNo newline at the end"
    assert sorted(path.name for path in project.iterdir()) == [".agent-memory.md", ".git"]
    assert f"{project}/.agent-memory.md: the project's memory" in done.stdout


def test_commands_act_on_the_conversation_that_they_are_run_from(satchel, project, tmp_path, home):
    (worktree := tmp_path / "hotfix").mkdir()
    (project / ".git/worktrees/hotfix").mkdir(parents=True)
    (project / ".git/worktrees/hotfix/commondir").write_text("../..")
    (worktree / ".git").write_text(f"gitdir: {project}/.git/worktrees/hotfix")
    with closing(Database(home)) as db:
        db.save_project_root("mine", str(worktree))
        for name, root in (("mine", worktree), ("other", worktree), ("third", project)):
            trace = Trace(history=235_000)
            sizes = (Side(63_000, 1), Side(63_000, 1), 0, 0, 0, 5)
            receipt = Receipt(
                time.time(), paths.project_id(root), name, "m", False, "", *sizes, trace
            )
            db.add_receipt(receipt, {})
    FileArchive(home, paths.project_id(worktree)).keep({f"{'a' * 16}.txt": b"a needle"})
    inside = {"CLAUDE_CODE_SESSION_ID": "mine"}
    assert "next request of mine" in satchel("compact", **inside).stdout
    assert "a needle" in satchel("recall", "needle", **inside).stdout
    assert "hotfix" in satchel("stats", "--project", ".", "--json", **inside).stdout
    satchel("memory", "add", "Decisions", "Here.", **inside)
    assert [(root / ".agent-memory.md").exists() for root in (project, worktree)] == [False, True]


def test_the_cost_of_leaving_is_told_where_the_history_is_far_longer_than_the_view():
    def receipt(name, history):
        sizes = (Side(63_000, 1), Side(63_000, 1), 0, 0, 0, 5)
        trace = Trace(history=history, client="claude-code")
        return Receipt(0, "p", ConversationId(name), "m", False, "", *sizes, trace)

    receipts = [receipt("a", 235_000), receipt("b", 70_000), receipt("a/x", 10**6)]
    (told,) = leaving.warnings(receipts, ["claude", "codex"])
    assert all(figure in told for figure in ("235,000", "$1.18", "63,000"))
    assert told.endswith("satchel run claude --resume a -p /compact")
    assert not list(leaving.warnings(receipts, ["codex"]))


def test_the_list_of_changes_is_short_and_names_every_place(run, file):
    lines = run("enable", "--yes").stdout.splitlines()
    assert {str(file), str(file.parent / "skills/satchel-plugin")} <= set(lines)
    assert any(line.startswith("  hooks.SessionStart += {…}: starts") for line in lines)
    assert len(lines) < 20


@pytest.mark.parametrize(("option", "plan"), [("claude", "team"), ("--no-proxy", "")])
def test_with_no_proxy_only_the_plugin_is_added(run, file, home, option, plan):
    assert "as a plugin only" in run("enable", option, "--yes", PLAN=plan).stdout
    settings = json.loads(file.read_text())
    assert (settings["env"], "hooks" in settings) == (json.loads(SETTINGS)["env"], False)
    assert (file.parent / "skills/satchel-plugin/hooks/hooks.json").exists()
    assert not service.Instance.read(home / "service")
    assert "on, without the proxy" in run("status", PLAN=plan).stdout
    run("uninstall", "--yes")
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], SETTINGS)


def test_the_user_s_status_line_comes_back_with_what_they_changed_since(run, file):
    theirs = {"type": "command", "command": "~/line.sh", "padding": 1}
    file.write_text(json.dumps({"statusLine": theirs}))
    run("enable", "--no-proxy", "--yes")
    assert "satchel.inside.status_line" in file.read_text()
    file.write_text(file.read_text().replace('"padding": 1', '"padding": 2'))
    run("disable")
    assert json.loads(file.read_text()) == {"statusLine": theirs | {"padding": 2}}


def test_a_subscriber_gets_the_plugin_alone_unless_they_choose_the_proxy(run, file, home, tmp_path):
    session = {"XDG_RUNTIME_DIR": str(tmp_path), "LOGIN": "claude.ai"}
    told = run("enable", "--yes", **session).stdout
    assert all(fact in told for fact in ("5 to 8%", "Remote Control", "terms", "plugin only"))
    assert "/satchel/claude/" not in file.read_text()
    assert "Remote Control" in run("enable", "--proxy", "--yes", **session).stdout
    proxied = file.read_text()
    assert "/satchel/claude/" in proxied
    (home / notices.SUBSCRIPTION.file_name).unlink()  # as after an upgrade
    again = [run("enable", "--yes", **session) for _ in range(2)]
    assert ["Remote Control" in done.stdout + done.stderr for done in again] == [True, False]
    assert file.read_text() == proxied


def test_a_file_that_cannot_be_written_leaves_nothing_changed_and_no_service(run, file, home):
    (blocker := paths.partial_of(file)).mkdir()  # unlike a folder's mode, this stops root too
    done = run("enable", "--yes")
    assert (done.returncode, f"cannot write {file}" in done.stderr) == (2, True)
    assert (sorted(file.parent.iterdir()), file.read_text()) == ([blocker, file], SETTINGS)
    assert not (home / "service").exists()


def guard_of(file, **variables):
    """Runs the prompt's hook as Claude Code would, from a shell with these variables."""
    settings = json.loads(file.read_text())
    command = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]
    given = [f"{name}={value}" for name, value in settings["env"].items()]
    return subprocess.run(
        ["sh", "-c", 'env CLAUDE_PID=$$ "$@"; exit $?', "-", *given, "sh", "-c", command],
        env={"PATH": os.defpath, **variables},
        input='{"hook_event_name": "UserPromptSubmit", "session_id": "a"}',
        capture_output=True,
        text=True,
    )


def test_a_session_with_another_provider_is_never_held_back(run, file):
    file.write_text("{}")
    run("enable", "--yes")
    written = json.loads(file.read_text())["env"].keys()
    assert written == {"ANTHROPIC_BASE_URL", "CLAUDE_CODE_GATEWAY_HINT_HEADERS", "NO_PROXY"}
    for other in ({"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}, {"CLAUDE_CODE_USE_VERTEX": "1"}):
        assert guard_of(file, **other).returncode == 0


def test_no_proxy_gets_satchel_s_address_and_no_password_is_stored(run, file, home, tmp_path):
    proxy = {"HTTPS_PROXY": "http://ann:hunter2@127.0.0.1:1"}
    run("enable", "--yes", **proxy)
    written = json.loads(file.read_text())["env"]
    assert guard_of(file, **proxy, **written).returncode == 0
    stored = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"hunter2" in content for content in stored)

    # Claude Code prefers this spelling, so the list that was written no longer counts.
    held = guard_of(file, **proxy, **written, no_proxy="corp.test")
    assert (held.returncode, "add 127.0.0.1 to no_proxy" in held.stderr) == (2, True)
    for later in ({"no_proxy": "corp.test"}, {"NO_PROXY": "other.test"}):
        assert "run `satchel enable claude`" in run("doctor", "--json", **proxy, **later).stdout
        run("enable", "--yes", **proxy, **later)
        assert "no conflict" in run("doctor", "--json", **proxy, **later).stdout
    run("disable")
    assert file.read_text() == SETTINGS


def test_a_gateway_with_the_form_of_0_2_s_address_is_the_user_s_own(run, file):
    file.write_text(theirs := SETTINGS.replace("gateway", "claude"))
    run("enable", "--yes")
    assert "on, for http://127.0.0.1:1/claude" in run("status").stdout
    assert guard_of(file).returncode == 0
    file.write_text(json.dumps(json.loads(file.read_text()) | json.loads(theirs)))
    assert guard_of(file).returncode == 0
    run("disable")
    assert json.loads(file.read_text()) == json.loads(theirs)


@pytest.mark.parametrize(("typed", "has_proxy"), [("y\ny\n", True), ("\ny\n", False)])
def test_a_subscriber_is_asked_in_a_terminal(run, file, home, tmp_path, typed, has_proxy):
    variables = {"PATH": tmp_path / "bin", "HOME": tmp_path / "user", "SATCHEL_HOME": home}
    variables |= {"XDG_RUNTIME_DIR": tmp_path, "LOGIN": "claude.ai"}
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard, "wb", 0) as keys, os.fdopen(terminal) as stdin:
        keys.write(typed.encode())
        shown = subprocess.check_output([*SATCHEL, "enable"], stdin=stdin, env=variables, text=True)
    order = ["Remote Control", "Use the proxy all the same? [y/N]", "Make these changes?"]
    assert sorted(order, key=shown.index) == order
    assert ("/satchel/claude/" in file.read_text()) == has_proxy
    assert ("as a plugin only" in shown) != has_proxy


def test_with_satchel_gone_the_client_is_stopped_until_the_told_step_is_taken(run, file):
    run("enable", "--yes")
    file.write_text(file.read_text().replace(sys.executable, "/gone/python"))
    stopped = guard_of(file)
    assert stopped.returncode == 2
    assert "set env.ANTHROPIC_BASE_URL to http://127.0.0.1:1/gateway" in stopped.stderr
    file.write_text(json.dumps(json.loads(file.read_text()) | json.loads(SETTINGS)))
    assert guard_of(file).returncode == 0


def test_status_notices_a_restored_file(run, file):
    run("enable", "--yes")
    saved = file.read_text()
    file.write_text(SETTINGS.replace("gateway", "other"))
    run("enable", "--yes")
    file.write_text(saved)
    shown = run("status").stdout
    assert "on, for http://127.0.0.1:1/gateway" in shown and "restored" in shown


def test_a_subscriber_who_has_the_proxy_is_told_once_inside_the_client(home):
    with closing(Database(home)) as db:
        sizes = (Side(100, 1), Side(100, 1), 0, 0, 0, 5)
        db.add_receipt(Receipt(0, "p", "mine", "m", False, "", *sizes, Trace(on_plan=True)), {})
        publish(db, home, ConversationId("mine"))
    answers = [
        subprocess.check_output(
            programs.hook("claude"),
            env={"ANTHROPIC_BASE_URL": service.Address("claude").at(1)},
            input=b'{"hook_event_name": "Stop", "session_id": "mine"}',
        )
        for _ in range(2)
    ]
    assert [b"Remote Control" in answer for answer in answers] == [True, False]
