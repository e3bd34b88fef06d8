"""A soak of the real proxy process, with faults from a seed: uv run benchmarks/soak.py

Fifty conversations on three wires run at once against the tests' strict provider. Every request
must be valid, every marker must have its file, a retry must get the same view, and every result
must end up in view or in the archive. The exit status says whether all of that held.
"""

import argparse
import json
import os
import random
import re
import resource
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

import httpx2
import zstandard
from support import api_replies, api_rules
from support.chat import PATHS, WIRE_NAMES, broken_pointers, numbered, source
from support.provider import Provider
from support.serving import HTTP, Caller, Process, reads_a_file

FLAGS = ("--set=max_context_tokens=9000", "--set=models.claude-small.context_window=7000")
# The proxy, with a bug in its engine for as long as a certain file exists.
WITH_A_BUG = """
import os
from satchel.cli import main
from satchel.context.cut import plan as cut

sound, switch = cut.expected_size, os.path.join(os.environ["SATCHEL_HOME"], "bug")
cut.expected_size = lambda *args: 1 / 0 if os.path.exists(switch) else sound(*args)
main()
"""
PROCESS_FAULTS = ("kill -9", "disk full", "store locked", "engine bug", "store damaged")
COMPACTS_AFTER = 60  # steps; so requests stop growing, and any growth in memory is the proxy's
FAULT_RATE = 0.04
PROCESS_FAULT_RATE = 0.005


def status(code):
    return lambda handler, seen, _: handler.send_json(code, api_replies.error(seen.wire, "busy"))


def refusal(make):
    return lambda handler, seen, _: handler.send_json(400, make(seen.wire))


UPSTREAM_FAULTS = {
    "429": status(429),
    "500": status(500),
    "cut stream": lambda handler, _, events: handler.send_events(events[:1], finish=False),
    "stream error": lambda handler, seen, _: handler.send_events(
        [api_replies.error(seen.wire, "x")]
    ),
    "upstream drops": lambda handler, *_: setattr(handler, "close_connection", True),
    "client hangs up": lambda handler, *_: (time.sleep(0.5), status(500)(handler, *_)),
    "too long": refusal(lambda wire: api_replies.error(wire, "prompt is too long")),
    "void thinking": refusal(lambda wire: api_replies.error(wire, api_rules.BOUND)),
}
BAD_BODIES = {
    "not JSON": b"{",
    "too deep": b"[" * 999,
    "too large": zstandard.compress(b" " * 129 * 2**20),
}
CHANGES_VIEW = ("too long", "void thinking")


class Soak(Provider):
    def __init__(self, home, seed):
        super().__init__(reads_a_file, binds_thinking=True, keep=1)
        self.home, self.seed = home, seed
        self.counts, self.problems, self.views, self.due, self.memory = Counter(), [], {}, {}, []
        self.lock, self.faulty_process, self.kills = threading.Lock(), None, 0

    def next_fault(self, seen):
        name, step = seen.headers["x-session-id"], seen.headers["x-next"]
        self.problems += [f"{step}: {path} is missing" for path in broken_pointers(seen.text)]
        step += f" of {seen.headers['x-length']}"
        before = self.views.get(name)
        # A request with no reply before it is decided anew each time, to get today's memory.
        if before and before[0] == step and not step.endswith(" of 1") and before[1] != seen.pieces:
            # A view that the store could not take lives in memory, and is lost with the process.
            unstored, kills = before[3:]
            if unstored and kills < self.kills:
                self.counts["retries decided anew after a store fault and a kill"] += 1
            else:
                self.problems.append(f"{step}: a retry got another view")
        fault = self.due.pop(name, None)
        unstored, kills = self.faulty_process == self.process.popen.pid, self.kills
        self.views[name] = (
            None if fault in CHANGES_VIEW else step,
            seen.pieces,
            seen.text,
            unstored,
            kills,
        )
        return UPSTREAM_FAULTS.get(fault)

    def start(self):
        return Process(self.url, *FLAGS, program=[sys.executable, "-c", WITH_A_BUG])

    def disturb_process(self, fault):
        with self.lock:
            # After the first third the process is left alive, so that a leak would show. Only
            # then is the store damaged: no view outlives the loss of both store and process.
            late = 3 * self.counts["requests"] > self.total
            if fault == ("kill -9" if late else "store damaged"):
                return
            self.counts[fault] += 1
            pid = self.process.popen.pid
            if fault == "kill -9":
                self.process.kill()
                self.process = self.start()
                self.kills += 1
                return
            self.faulty_process = pid
            if fault == "disk full":
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
                time.sleep(0.5)
                resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
            elif fault == "engine bug":
                (self.home / "bug").touch()
                time.sleep(0.2)
                (self.home / "bug").unlink()
            elif fault == "store damaged":
                (self.home / "junk").write_bytes(b"\xa5" * 8_192)
                for suffix in ("-wal", "-shm"):
                    (self.home / f"satchel.db{suffix}").unlink(missing_ok=True)
                (self.home / "junk").replace(self.home / "satchel.db")
                time.sleep(1)
            else:
                with closing(sqlite3.connect(self.home / "satchel.db", timeout=30)) as db:
                    db.execute("BEGIN EXCLUSIVE")
                    time.sleep(2.5)

    def disturb_request(self, caller, fault):
        self.counts[fault] += 1
        url, body = (
            self.process.url + PATHS[caller.wire],
            json.dumps(caller.body() | {"stream": True}),
        )
        packed = {"content-encoding": "zstd"}
        with suppress(httpx2.TransportError):
            if fault in BAD_BODIES:
                response = HTTP.post(
                    url, content=BAD_BODIES[fault], headers=packed if fault == "too large" else {}
                )
                self.problems += [f"{fault}: answered 500"] * (response.status_code == 500)
            elif fault == "compressed":
                HTTP.post(
                    url,
                    content=zstandard.compress(json.dumps(caller.body()).encode()),
                    headers=caller.headers | packed,
                )
            else:
                self.due[caller.name] = fault
                HTTP.post(
                    url,
                    content=body,
                    headers=caller.headers,
                    timeout=0.3 if "hangs" in fault else 120,
                )
        self.due.pop(caller.name, None)

    def converse(self, number, steps):
        chance, wire = random.Random(f"{self.seed}/{number}"), WIRE_NAMES[number % 3]
        caller = Caller(
            "", wire, "claude-opus-5-6" if wire == "messages" else None, f"talk{number}"
        )
        outputs, unseen = [], []
        for step in range(steps):
            if chance.random() < FAULT_RATE / 10:
                self.counts["lone surrogate"] += 1
                caller.user("Half an emoji: \ud83d")
            if step == 40 and number % 5 == 0:
                self.counts["smaller window"] += 1
                caller.model = "claude-small"
            if chance.random() < PROCESS_FAULT_RATE:
                self.disturb_process(chance.choice(PROCESS_FAULTS))
            if chance.random() < FAULT_RATE:
                self.disturb_request(
                    caller, chance.choice([*UPSTREAM_FAULTS, *BAD_BODIES, "compressed"])
                )
            outputs.append(numbered(source(f"{caller.name}_{step}", chance.randint(6, 40))))
            caller.advance(self.insist(caller), outputs[-1])
            self.counts["requests"] += 1
            self.watch_memory()
            if step == steps - 1 or len(outputs) == COMPACTS_AFTER:
                self.insist(caller)
                unseen += [text for text in outputs if text not in self.views[caller.name][2]]
                self.views.pop(caller.name)
                caller.messages, outputs = [], []
                caller.user(f"This session is being continued from a previous conversation: {step}")
        return unseen

    def insist(self, caller):
        for _ in range(100):
            caller.url = self.process.url
            with suppress(httpx2.TransportError):
                response = caller.post()
                if response.status_code == 200:
                    return response.json()
                self.problems.append(f"{caller.name}: {response.status_code} {response.text[:120]}")
            time.sleep(0.3)
        raise SystemExit(f"{caller.name} got no answer: {self.problems[-3:]}")

    def watch_memory(self):
        done = self.counts["requests"]
        if done % (self.total // 10) == 0:
            with suppress(OSError, TypeError):
                text = Path(f"/proc/{self.process.popen.pid}/status").read_text()
                self.memory.append(int(re.search(r"VmRSS:\s*(\d+)", text)[1]) // 1024)
            print(f"{done} requests, {self.memory[-1:]} MB", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--conversations", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Soak(Path(home), args.seed) as soak:
        os.environ["SATCHEL_HOME"] = home
        soak.total, soak.process = args.requests, soak.start()
        steps = args.requests // args.conversations
        try:
            with ThreadPoolExecutor(args.conversations) as pool:
                talks = list(
                    pool.map(soak.converse, range(args.conversations), [steps] * args.conversations)
                )
        finally:
            soak.process.kill()
        stored = {file.read_text() for file in Path(home).glob("archive/*/*.txt")}
        lost = sum(text not in stored for unseen in talks for text in unseen)
        log = "".join(file.read_text() for file in Path(home).glob("satchel.log*"))
        bugs = len(re.findall(r"^(?!ZeroDivision)[\w.]+(?:Error|Exception)\b", log, re.MULTILINE))
    found = {
        "invalid_requests": len(soak.refused),
        "lost_originals": lost,
        "failures_not_injected": bugs,
        "problems": soak.problems[:10],
    }
    print(
        json.dumps({**found, "resident_mb_by_tenth": soak.memory, "counts": soak.counts}, indent=1)
    )
    sys.exit(any(found.values()))


if __name__ == "__main__":
    main()
