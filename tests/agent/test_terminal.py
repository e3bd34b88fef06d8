"""The command, as a process."""

import os
import pty
import signal
import subprocess
import time

import pytest
from support.api_replies import Call
from support.serving import SATCHEL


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
    elsewhere = run(project, [*SATCHEL, "agent", "-c", "Go on."])
    assert elsewhere.returncode == 2 and f"--base-url {bench.provider.url}" in elsewhere.stderr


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
        (["--model", "m", "--api", "soap", "Go."], "unknown API"),
        (["--resume", "nothing", "Go."], "no agent conversations"),
    ],
)
def test_a_mistake_is_one_line(bench, project, args, cause):
    done = run(project, [*SATCHEL, "agent", *args])
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1
