"""Times the status line and the hooks, through the commands that `enable` gives Claude Code.

Run as `uv run python benchmarks/status_line.py [PYTHON]`, where PYTHON is that of another Satchel,
whose hook is timed too. Each round runs every command once, so all of them meet the same load. It
also times what the service does beforehand, away from any request.
"""

import json
import os
import re
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from satchel.account.status import publish
from satchel.base.board import Board
from satchel.base.conversation import ConversationId
from satchel.launch.claude import plugin as claude
from satchel.service import Address
from satchel.store import Database, Receipt, Side, Trace

ROUNDS, REQUESTS = 30, 1_000
TALK = ConversationId("talk")
LOG = "\n".join(f"12:00:{n % 60:02} INFO compiled module {n} in 3 ms" for n in range(600))


def fill(home: Path) -> float:
    """Gives the seconds of CPU that working out the line takes."""
    db = Database(home)
    for step in range(REQUESTS):
        trace = Trace(step=step, categories={"head": 20_000}, history=234_000)
        figures = (Side(63_000, 10_750), Side(234_000, 28_000), 60_000, 3_000, 200, 5)
        db.add_receipt(Receipt(step, "project", TALK, "model", False, "", *figures, trace), {})
    began = time.process_time()
    publish(db, home, TALK)
    return time.process_time() - began


def timed(command: str, event: dict, base_url: str, user: Path) -> tuple[float, float]:
    """Seconds by the clock, and seconds of CPU."""
    variables = {"PATH": os.defpath, "HOME": str(user), "ANTHROPIC_BASE_URL": base_url}
    variables["ANTHROPIC_API_KEY"] = "sk-dummy-4f9a1c7e2b8d4e6f"
    command = re.sub(r"SATCHEL_HOME=\S+ ", "", command)  # most users do not set it
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        command, shell=True, input=json.dumps(event).encode(), env=variables, capture_output=True
    )
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(home: Path, other: str = "") -> None:
    os.environ["SATCHEL_HOME"] = str(home)
    beforehand, service = fill(home), Address("claude").at(1)
    hook = claude.hooks()["PostToolUse"][0]["hooks"][0]["command"]
    cases = {
        "python -c pass": (shlex.join([sys.executable, "-c", "pass"]), service),
        "status line": (claude.status_line(None)["command"], service),
        "status line, joined": (claude.status_line({"command": "echo mine"})["command"], service),
        "hook after a call": (hook, service),
        "hook that shortens, no proxy": (hook, ""),
    }
    if other:
        command = [other, "-P", "-m", "satchel.inside.hook", str(home / "other"), "claude"]
        cases["the same, in the other Satchel"] = (shlex.join(command), "")
    times = {name: [] for name in cases}
    for number in range(ROUNDS):
        event = {"session_id": TALK, "hook_event_name": "PostToolUse", "cwd": str(home)}
        call = {"tool_name": "Bash", "tool_input": {"command": f"make {number}"}}
        for name, (command, url) in cases.items():
            result = {"tool_response": {"stdout": LOG}} if "inside.hook" in command else {}
            times[name].append(timed(command, event | call | result, url, home))
    medians = {
        name: [1e3 * statistics.median(column) for column in zip(*pairs, strict=True)]
        for name, pairs in times.items()
    }
    print(f"{'Medians, in ms':<32}{'clock':>7}{'CPU':>7}{'x pass':>8}")
    for name, (clock, cpu) in medians.items():
        print(f"{name:<32}{clock:>7.0f}{cpu:>7.0f}{cpu / medians['python -c pass'][1]:>8.1f}")
    if other:
        ours, theirs = (cpu for _, cpu in list(medians.values())[-2:])
        print(f"The hook that shortens takes {ours / theirs:.2f} of the other's CPU")
    assert len(Board(home, TALK).shortened()) == ROUNDS, "the hook did not shorten each result"
    print(f"Working out the line for {REQUESTS:,} requests: {1e3 * beforehand:.0f} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
