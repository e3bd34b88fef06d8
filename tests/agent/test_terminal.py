"""The command, as a process."""

import os
import pty
import signal
import subprocess
import time

import pytest
from support.api_replies import Call
from support.serving import SATCHEL
from typer.testing import CliRunner

from satchel.base.errors import SatchelError
from satchel.cli.app import app


def command(bench, *args):
    url = f"{bench.provider.url}/v1"
    return [*SATCHEL, "agent", "--model", "deepseek-v4-pro", "--base-url", url, *args]


def run(project, args):
    return subprocess.run(
        args, cwd=project, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def test_a_task_prints_its_reply_without_control_codes(bench, project):
    bench.play(Call("bash", {"command": "echo '\x1b[2J'"}), "All \x1b[31mdone.")
    done = run(project, command(bench, "Tidy", "up."))
    assert (done.returncode, done.stdout) == (0, "All [31mdone.\n")
    assert "\x1b" not in done.stderr and "agent: 2 requests" in done.stderr


def test_a_conversation_asks_and_outlives_ctrl_c(bench, project):
    bench.play(Call("bash", {"command": "touch begun; sleep 600"}), "Still here.")
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(
        command(bench, "--set", "ask_commands=touch"),
        cwd=project,
        stdin=terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        os.write(keyboard, b"Wait \\\nhere.\ny\n")
        while not (project / "begun").exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        os.write(keyboard, b"/nonsense\n/pin Use tabs.\nAre you there?\n/context\n/exit\n")
        screen = process.communicate(timeout=60)[0]
    os.close(keyboard), os.close(terminal)
    assert process.returncode == 0, screen
    for text in ("Run this?", "stopped", "no command /nonsense", "Still here.", "last request"):
        assert text in screen
    assert "Wait \nhere." in bench.last() and "Use tabs." in bench.last()


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ([], "name a model"),
        (["--model", "m", "--api", "soap"], "unknown API"),
        (["--model", "m", "--base-url", "nowhere"], "must be a URL"),
        (["--resume", "nothing"], "no agent conversations"),
        (["--continue"], "ran on --base-url"),
        (["--continue", "--api", "responses"], "in the form of --api chat"),
        (["--continue", "--max-steps", "0"], "max_steps"),
    ],
)
def test_a_mistake_is_named(bench, project, args, cause):
    bench.run("Go.")
    done = CliRunner().invoke(app, ["agent", "--project", str(project), *args, "Go on."])
    assert isinstance(done.exception, SatchelError) and cause in str(done.exception)
    assert len(bench.provider.seen) == 1
