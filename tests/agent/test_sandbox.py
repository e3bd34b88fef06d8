"""The real sandbox, on folders and servers that each test sets up."""

import asyncio
import fcntl
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from satchel.agent.sandbox import Bounds, Run, Sandbox, _systems
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules

pytestmark = pytest.mark.usefixtures("confinable")
PYTHON = os.path.realpath(sys.executable)


@pytest.fixture
def sh(project, tmp_path):
    folder = Path(tempfile.mkdtemp(dir=tmp_path))

    def run(command, root=project, read_only=False, readable=(), confined=True, **rules):
        sandbox = Sandbox(Bounds(root, SandboxRules(**rules), readable), folder, confined)
        done = Run(["bash", "-c", command])
        asyncio.run(sandbox.execute(done, read_only))
        return done

    return run


def git(root, command):
    subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)


def connect(family, address):
    script = f"import socket; socket.socket(socket.{family}).connect({address!r})"
    return f"{PYTHON} -c {shlex.quote(script)}"


def test_the_project_and_a_lasting_temporary_folder_can_be_written(sh, project):
    assert sh("echo 1 > new.txt && echo 2 > /tmp/two && echo 3 > $TMPDIR/three").status == 0
    assert sh("cat new.txt /tmp/two $TMPDIR/three && git log --format=%s").text == "1\n2\n3\na\n"
    assert (project / "new.txt").exists()


def test_a_write_outside_is_refused_until_the_user_widens_the_paths(sh, user, project, tmp_path):
    (other := tmp_path / "other").mkdir()
    (project / "link").symlink_to(other)
    for target in (user / "x", other / "x", tmp_path / "x", project / "link/x"):
        assert sh(f"echo 1 > {target}").status == 1
        assert not target.exists()
    assert sh(f"echo 1 > {other}/x", read_paths=[str(other)]).status == 1
    assert sh(f"echo 1 > {other}/x", write_paths=[str(other)]).status == 0
    assert (other / "x").exists()


def test_secrets_are_out_of_sight_and_toolchains_are_not(sh, user, project, home, monkeypatch):
    for name in (".cargo/credentials.toml", ".cargo/bin/tool", "project/.env"):
        (user / name).parent.mkdir(parents=True, exist_ok=True)
        (user / name).write_text("a tool" if "bin" in name else "planted-secret")
    for name in ("archive/ours/a.txt", "archive/theirs/a.txt", "satchel.db"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("our archive" if "ours" in name else "planted-secret")
    (project / "link").symlink_to(user / ".ssh/id")
    monkeypatch.setenv("OPENAI_API_KEY", "planted-secret")
    monkeypatch.setenv("PASSED", "passed on")
    monkeypatch.setenv("PATH", f"{user}:{os.environ['PATH']}")
    seen = sh(
        f"env; cat /proc/*/environ link .env ~/.ssh/id; grep -r . ~/.cargo {home}",
        readable=[home / "archive/ours"],
        pass_variables=["PASSED"],
        hide_paths=[".env"],
    ).text
    assert "planted-secret" not in seen
    assert all(text in seen for text in ("a tool", "our archive", "passed on"))


def test_state_that_lies_in_the_project_is_hidden_too(sh, project, monkeypatch):
    monkeypatch.setenv("SATCHEL_HOME", str(state := project / "deep/state"))
    (state / "archive/ours").mkdir(parents=True)
    (state / "satchel.toml").write_text("planted-secret")
    (state / "archive/ours/a.txt").write_text("our archive")
    command = "grep -r . deep; echo 1 > deep/state/satchel.toml; mv deep moved"
    seen = sh(command, readable=[state / "archive/ours"]).text
    assert "our archive" in seen and "planted-secret" not in seen
    assert (state / "satchel.toml").read_text() == "planted-secret"


def test_a_loopback_port_is_refused_unless_the_network_is_opened(sh):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = connect("AF_INET", server.getsockname())
        assert "ConnectionRefusedError" in sh(command).text
        assert sh(command, network=True, read_only=True).status == 1
        assert sh(command, network=True).status == 0


@pytest.mark.parametrize("name", ["s", "../s"])
def test_a_unix_socket_is_refused(sh, project, monkeypatch, name):
    monkeypatch.chdir(project)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(name)
        server.listen()
        assert sh(connect("AF_UNIX", name), confined=False).status == 0
        assert sh(connect("AF_UNIX", name)).status == 1


def test_a_command_has_no_terminal_no_privilege_and_no_sight_of_other_processes(sh):
    assert sh(": < /dev/tty").status == 1
    assert sh("grep -E '^CapEff:\\s0+$' /proc/self/status").status == 0
    assert sh("test -w /proc/sys/kernel/hostname").status == 1
    assert sh(f"test -e /proc/{os.getpid()}").status == 1


@pytest.mark.parametrize("git_writes", [False, True])
@pytest.mark.parametrize(
    "command",
    [
        "echo 1 > .git/hooks/pre-commit",
        "git config core.fsmonitor 1",
        "mv .git moved",
        "echo 1 > scripts/linked-hook",
        "echo 1 > tools/hooks/pre-commit",
        "mv tools moved",
        "echo 1 >> shared.config",
        "git -C vendor/lib config core.fsmonitor 1",
        "mv vendor moved",
        "echo 1 >> satchel.toml",
        "rm satchel.toml",
        "ln .git/config alias",
        "echo 1 > .claude/hooks/new",
        "echo 1 > scripts/agent-hook",
    ],
)
def test_hooks_and_settings_cannot_be_changed(sh, project, command, git_writes):
    for name in ("scripts/linked-hook", "tools/hooks/x", "shared.config", "satchel.toml"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).touch()
    (project / ".git/hooks/post-commit").symlink_to("../../scripts/linked-hook")
    (project / ".claude/hooks").mkdir(parents=True)
    (project / "scripts/agent-hook").touch()
    (project / ".claude/hooks/x").symlink_to("../../scripts/agent-hook")
    git(project, "config core.hooksPath tools/hooks")
    git(project, "config include.path ../shared.config")
    git(project, "init vendor/lib")
    assert sh(command, git_writes=git_writes).status != 0


def test_a_commit_needs_git_writes(sh):
    command = "echo 1 > b && git add b && git commit -qm b && git log -1 --format=%an"
    assert "Read-only file system" in sh(command).text
    assert sh(command, git_writes=True).text == "Ada\n"


@pytest.mark.parametrize(
    ("command", "planted"),
    [
        ("mkdir .git/hooks && touch .git/hooks/pre-commit", ".git/hooks"),
        ("echo ../elsewhere > .git/commondir", ".git/commondir"),
        ("git init -q sub", "sub/.git"),
        ("touch satchel.toml", "satchel.toml"),
        ("ln -s ~/theirs .claude", ".claude"),
    ],
)
def test_hooks_and_settings_that_were_missing_are_set_aside(sh, project, user, command, planted):
    shutil.rmtree(project / ".git/hooks")
    (user / "theirs").mkdir()
    (user / "theirs/settings.json").touch()
    *_, moved = sh(command, git_writes=True).set_aside
    assert str(moved).startswith(f"{project / planted}.refused-")
    assert not os.path.lexists(project / planted)
    assert (user / "theirs/settings.json").exists()


@pytest.mark.parametrize(
    "name",
    [
        ".opencode/plugin/x.js",
        ".codex/hooks.json",
        ".pi/extensions/x.js",
        ".claude/hooks/x",
        "pkg/.mcp.json",
        "pkg/.claude/settings.json",
        ".vscode/tasks.json",
        ".github/hooks/x.json",
    ],
)
def test_what_another_program_would_run_is_not_left_in_force(sh, project, tmp_path, name):
    assert sh(f"mkdir -p $(dirname {name}) && echo 1 > {name}").set_aside
    assert not (project / name).exists()
    with pytest.raises(SatchelError, match="outside what"):
        Sandbox(Bounds(project, SandboxRules()), tmp_path).writable(name)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("echo 1 > later.json", "linked/.mcp.json"),
        ("mkdir node_modules; touch node_modules/.mcp.json; ln -s node_modules p", "p/.mcp.json"),
        ("mkdir p; touch p/opencode.json; ln -s p/opencode.json .mcp.json", "p/opencode.json"),
        ("git init -q --bare p", "p/config"),
    ],
)
def test_nor_is_what_it_would_find_by_another_way(sh, project, command, name):
    (project / "linked").mkdir()
    (project / "linked/.mcp.json").symlink_to("../later.json")
    assert sh(command).set_aside
    assert not (project / name).exists()


def agent(project, folder, command):
    """A process that runs one command. Even as root, it is bound by the modes of files."""
    script = (
        "import asyncio, pathlib, sys\n"
        "from satchel.agent.sandbox import Bounds, Run, Sandbox\n"
        "from satchel.base.settings import SandboxRules\n"
        "root, folder = map(pathlib.Path, sys.argv[1:3])\n"
        "sandbox = Sandbox(Bounds(root, SandboxRules()), folder)\n"
        "asyncio.run(sandbox.execute(Run(['bash', '-c', sys.argv[3]])))"
    )
    plain = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
    return subprocess.Popen([*plain, sys.executable, "-c", script, project, folder, command])


def test_a_folder_that_is_locked_afterwards_shields_nothing(project, tmp_path):
    names = [".claude/settings.json", "a/.mcp.json", "b/c/.mcp.json"]
    locks = "chmod 555 .claude a; chmod 0 b/c; chmod 111 b; chmod 555 ."
    command = f"mkdir -p .claude a b/c; touch {' '.join(names)}; {locks}"
    assert agent(project, tmp_path, command).wait() == 0
    assert [name for name in names if (project / name).exists()] == []
    assert len(list(project.rglob("*.refused-*"))) == len(names)


def test_what_a_command_made_is_set_aside_though_the_agent_is_killed(project, tmp_path):
    def wait_until(condition):
        for _ in range(3_000):
            if condition():
                return
            time.sleep(0.02)
        pytest.fail("it never happened")

    with agent(project, tmp_path, "touch .mcp.json; sleep 600") as process:
        try:
            wait_until((project / ".mcp.json").exists)
        finally:
            process.kill()
    wait_until(lambda: not (project / ".mcp.json").exists())
    assert (project / ".git").exists()


def test_a_worktree_s_history_can_be_read_and_its_link_cannot_be_moved(sh, project, user):
    git(project, "worktree add ../tree")
    tree = user / "tree"
    assert sh("git log --format=%s", root=tree).text == "a\n"
    for command in ("echo 1 > .git", "rm .git", "git config a.b 1", f"cat {project}/a.py"):
        assert sh(command, root=tree, git_writes=True).status != 0


def test_a_read_only_command_changes_nothing_but_its_own_temporary_folder(sh, project):
    assert sh("cat a.py && touch /tmp/note", read_only=True).status == 0
    assert sh("rm a.py", read_only=True).status == 1
    assert sh("test -e /tmp/note").status == 1
    with pytest.raises(SatchelError, match="without a sandbox"):
        sh("true", read_only=True, confined=False)


@pytest.mark.parametrize(("confined", "start"), [(True, "setsid"), (False, "")])
def test_the_time_limit_ends_the_whole_tree(sh, project, confined, start):
    command = f"exec 9> lock; flock 9; {start} sleep 600 & echo started; sleep 600"
    done = sh(command, confined=confined, command_seconds=1)
    assert (done.text, done.status, "time limit" in done.ended) == ("started\n", 137, True)
    with (project / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # waits for as long as any of them lives


@pytest.mark.parametrize("confined", [True, False])
def test_a_job_left_in_the_background_does_not_hold_the_command_up(sh, confined):
    done = sh("sleep 600 & echo done", confined=confined)
    assert (done.text, done.status, done.ended) == ("done\n", 0, "")


def test_endless_output_is_bounded(sh):
    done = sh("yes", output_megabytes=0.1)
    assert len(done.output) == 100_000
    assert "0.1 MB" in done.ended


def test_a_whole_home_is_not_taken_for_a_project(sh, user):
    with pytest.raises(SatchelError, match="whole home"):
        sh("true", root=user)


def test_the_macos_profile_puts_a_deeper_rule_after_the_one_that_it_narrows(project, user):
    bounds = Bounds(project, SandboxRules())
    table = bounds.table(user / "tmp", bounds.guards.watchlist.survey().guarded, read_only=False)
    profile = _systems.seatbelt(table, network=False)[1]
    rules = [
        f'(deny file-read-data file-write* (subpath "{user}"))',
        f'file-write* (subpath "{project}"))',
        f'(deny file-write* (subpath "{project}/.git"))',
    ]
    assert sorted(rules, key=profile.index) == rules
    assert "network" not in profile
