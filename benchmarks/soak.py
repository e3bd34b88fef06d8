"""A soak of the real proxy process, with faults from a seed: uv run benchmarks/soak.py

Conversations on three wires run at once against the tests' strict provider, with pictures,
subagents, forks and the clients' own compactions. The provider fails and refuses, the disk fills
and the proxy is killed. The exit status is 1 if any of `PROBLEMS` is found. The seed fixes what
each conversation does, but not how their requests interleave.
"""

import argparse
import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from soak_client import Client
from soak_gateway import Gateway
from soak_proxy import Proxy, plan_faults
from support.api_replies import Call
from support.chat import WIRE_NAMES

PROBLEMS = (
    "invalid requests",
    "lost originals",
    "lost typed words",
    "stuck conversations",
    "broken view rules",
    "changed retries",
    "failures not injected",
    "rising memory",
)
# What a conversation does next, and in how many of 200 steps.
MOVES = {
    "read": 160,
    "next turn": 14,
    "read a picture": 12,
    "paste a picture": 6,
    "long output": 3,
    "subagent": 2,
    "fork": 2,
    "lone surrogate": 1,
}
FAULT_RATE = 0.04
LIMIT_RATE = 0.03
# Clients compact and sessions end, so requests stop growing and any growth is the proxy's own.
STEPS_TO_COMPACTION = (25, 60)
HISTORIES_IN_A_SESSION = 3
# The proxy's caches are bounded, and take so many requests to fill.
LEVEL_AFTER_REQUESTS = 30_000
MOST_LATE_GROWTH = 1.1


class Soak:
    def __init__(self, gateway, proxy, requests, seed):
        self.gateway, self.proxy, self.requests, self.seed = gateway, proxy, requests, seed
        self.counts, self.problems = Counter(), {kind: [] for kind in PROBLEMS}
        self.memory = {}  # resident MB, by the number of requests done
        self._faults, self._lock = plan_faults(requests, seed), threading.Lock()

    @property
    def is_over(self):
        return self.counts["requests"] >= self.requests

    def count(self, event):
        with self._lock:
            self.counts[event] += 1
            return self.counts[event]

    def report(self, kind, detail):
        self.problems[kind].append(detail)

    def request_done(self):
        done = self.count("requests")
        if done % (self.requests // 10) == 0:
            self.memory[done] = self.proxy.resident_mb()
            print(f"{done} requests, {self.memory[done]} MB", file=sys.stderr)
        if fault := self._faults.get(done):
            self.count(fault)
            print(f"{done} requests: {fault}", file=sys.stderr)
            self.proxy.suffer(fault)

    def be_a_user(self, number):
        sessions = 0
        while not self.is_over:
            sessions += 1
            client = Client(self, WIRE_NAMES[number % 3], f"u{number}s{sessions}")
            try:
                self._hold_a_session(client, random.Random(f"{self.seed}/{client.name}"))
            except TimeoutError as error:
                self.report("stuck conversations", f"{client.name}: {error}")
                return

    def _hold_a_session(self, client, chance):
        for history in range(HISTORIES_IN_A_SESSION):
            if history:
                self.count("client's compaction")
                client.compact()
            for step in range(chance.randint(*STEPS_TO_COMPACTION)):
                if step == 20 and client.wire == "messages" and chance.random() < 0.2:
                    self.count("smaller window")
                    client.model = "claude-small"
                self._move(client, chance)
                if self.is_over:
                    client.finish()
                    return
        client.finish()

    def _move(self, client, chance):
        [move] = chance.choices(list(MOVES), list(MOVES.values()))
        self.count(move)
        # What a limit is depends on the view, so it draws on a chance of its own.
        if (draw := chance.random()) < LIMIT_RATE:
            client.meet_a_limit(random.Random(draw))
        if chance.random() < FAULT_RATE:
            client.meet_a_fault(chance)
        name = f"{client.name}x{client.steps}"
        match move:
            case "read":
                client.read(chance.randint(6, 40))
            case "next turn":
                client.next_turn()
            case "read a picture":
                client.read_a_picture()
            case "paste a picture":
                client.paste_a_picture()
            case "long output":
                log = "\n".join(f"Compiling part {n} of {name}" for n in range(600))
                client.work(Call("Bash", {"command": f"make {name}"}), log)
            case "subagent":
                self._branch(Client(self, client.wire, name, parent=client), chance)
                client.work(Call("Task", {"prompt": f"Work on {name}."}), f"{name} is in order.")
            case "fork":
                self._branch(client.fork(name), chance)
                client.read(10)
            case "lone surrogate":
                client.answer()
                client.user("Half an emoji: \ud83d")

    def _branch(self, client, chance):
        for _ in range(chance.randint(3, 14)):
            client.read(chance.randint(20, 50))
        client.finish()

    def conclude(self):
        invalid = self.problems["invalid requests"]
        invalid += self.gateway.refused[len(invalid) :]  # those that no client waited for
        self.problems["failures not injected"] += self.proxy.failures_not_injected()
        if not self.counts["cuts checked"]:
            self.report("broken view rules", "no cut came, so no view was checked")
        late = [mb for done, mb in sorted(self.memory.items()) if done >= LEVEL_AFTER_REQUESTS]
        if late and late[-1] > MOST_LATE_GROWTH * late[0]:
            self.report("rising memory", f"from {late[0]} to {late[-1]} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=50_000, help="at least 100")
    parser.add_argument("--conversations", type=int, help="at once; by default 6 to 48, by length")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    if args.requests < 100:
        parser.error("--requests must be at least 100")
    users = args.conversations or min(48, max(6, args.requests // 200))
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as home, Gateway() as gateway:
        soak = Soak(gateway, Proxy(gateway.url, Path(home)), args.requests, args.seed)
        try:
            with ThreadPoolExecutor(users) as pool:
                list(pool.map(soak.be_a_user, range(users)))
        finally:
            soak.proxy.kill()
        soak.conclude()
    result = {
        "problems": {kind: len(found) for kind, found in soak.problems.items()},
        "examples": {kind: found[:8] for kind, found in soak.problems.items() if found},
        "resident_mb_by_requests": soak.memory,
        "seconds": round(time.monotonic() - began),
        "counts": dict(sorted(soak.counts.items())),
    }
    print(json.dumps(result, indent=1))
    sys.exit(1 if result["examples"] else 0)


if __name__ == "__main__":
    main()
