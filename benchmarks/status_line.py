"""Times the status line and the hooks, through the commands that `enable` gives Claude Code.

Run as `uv run python benchmarks/status_line.py`. Each round runs every command once, so all of them
meet the same load. It also times what the service does beforehand, away from any request.
"""

import json
import os
import resource
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from satchel.account.status import publish
from satchel.base.conversation import ConversationId
from satchel.launch.claude import plugin as claude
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


def timed(command: str, event: dict, base_url: str) -> tuple[float, float]:
    """Seconds by the clock, and seconds of CPU."""
    variables = {"PATH": os.defpath, "ANTHROPIC_BASE_URL": base_url}
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(
        command, shell=True, input=json.dumps(event).encode(), env=variables, capture_output=True
    )
    seconds, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(home: Path) -> None:
    os.environ["SATCHEL_HOME"] = str(home)
    beforehand, service = fill(home), "http://127.0.0.1:1/claude"
    hook = claude.hooks()["PostToolUse"][0]["hooks"][0]["command"]
    cases = {
        "python -c pass": (shlex.join([sys.executable, "-c", "pass"]), service),
        "status line": (claude.status_line(None)["command"], service),
        "status line, joined": (claude.status_line({"command": "echo mine"})["command"], service),
        "hook after a call": (hook, service),
        "hook that shortens, no proxy": (hook, ""),
    }
    times = {name: [] for name in cases}
    for number in range(ROUNDS):
        event = {"session_id": TALK, "hook_event_name": "PostToolUse", "cwd": str(home)}
        call = {"tool_name": "Bash", "tool_input": {"command": f"make {number}"}}
        for name, (command, url) in cases.items():
            result = {"tool_response": {"stdout": LOG}} if command == hook else {}
            times[name].append(timed(command, event | call | result, url))
    print(f"{'Medians, in ms':<30}{'clock':>7}{'CPU':>7}")
    for name, pairs in times.items():
        clock, cpu = (1e3 * statistics.median(column) for column in zip(*pairs, strict=True))
        print(f"{name:<30}{clock:>7.0f}{cpu:>7.0f}")
    print(f"Working out the line for {REQUESTS:,} requests: {1e3 * beforehand:.0f} ms of CPU")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
