"""Runs the `satchel` command in a process of its own, without paying for its start each time.

One process loads the modules, which takes about a second, and forks for each
command. A test of what the command imports, or of a real pipe or terminal, needs `subprocess`.
"""

import atexit
import gc
import importlib
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

PRELOADED = (
    "cli.app",
    "agent.evaluation",
    "launch.run",
    "memory",
    "report.replay.player",
    "report.stats",
)
STREAMS = ("stdin", "stdout", "stderr")


def run(args, cwd, environment, stdin=b""):
    """Like `subprocess.run`, with the output as text."""
    parent, args = _parent(), [str(arg) for arg in args]
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, name) for name in STREAMS]
        files[0].write_bytes(stdin)
        print(json.dumps([args, cwd, environment, folder], default=str), file=parent.stdin)
        status = int(parent.stdout.readline())
        printed = [file.read_bytes().decode() for file in files[1:]]
    return subprocess.CompletedProcess(args, status, *printed)


@cache
def _parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = [sys.executable, "-P", __file__]
    parent = subprocess.Popen(command, env={}, text=True, bufsize=1, **pipes)
    atexit.register(parent.communicate)
    return parent


def _serve():
    for name in PRELOADED:
        importlib.import_module(f"satchel.{name}")
    gc.freeze()
    while line := sys.stdin.readline():
        if not (child := os.fork()):
            _be_the_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def _be_the_command(args, cwd, environment, folder):
    from satchel.cli import main

    for number, name in enumerate(STREAMS):
        with Path(folder, name).open("wb" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.update(environment)
    sys.argv = ["satchel", *args]
    main()
    sys.exit()


if __name__ == "__main__":
    _serve()
