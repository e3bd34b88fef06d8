"""Four processes on one PostgreSQL database: uv run benchmarks/replicas.py

Scripted conversations take turns, and each request goes to a process chosen at random. That process
prepares and records it twice, in random order: on PostgreSQL, and on a SQLite file that all four
share. One request is under way at a time. Halfway, the database is crashed and started again.
"""

import argparse
import hashlib
import json
import multiprocessing
import random
import signal
import statistics
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.api_replies import Call
from support.chat import History, numbered, source
from support.postgres import Postgres

from satchel import Satchel, TryAgainError
from satchel.context.originals import ARCHIVE_FILE
from satchel.store.postgres_server import Server

SETTINGS = {"model": {"context_window": 24_000, "max_output_tokens": 500}}
PROCESSES = 4
SECONDS_BETWEEN_REQUESTS = 10  # of one busy agent


def exchange(name: str, step: int) -> tuple[Call, str]:
    """A read of 120 lines, or at one step in ten a long log."""
    if step % 10 == 4:
        log = "".join(f"Compiling {name} part {n}\n" for n in range(600))
        return Call("Bash", {"command": "make"}, f"call_{name}_{step}"), f"{log}error: step {step}"
    call = Call("Read", {"file_path": f"/src/{name}_{step}.py"}, f"call_{name}_{step}")
    return call, numbered(source(f"{name}_{step}"))


def reply_to(name: str, step: int, tokens: int = 0) -> dict:
    call, _ = exchange(name, step)
    block = {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}
    usage = {"input_tokens": tokens, "output_tokens": 30}
    return {"type": "message", "content": [block], "stop_reason": "tool_use", "usage": usage}


def request_of(name: str, step: int) -> dict:
    history = History().user(f"Work on {name}.")
    for earlier in range(step):
        call, output = exchange(name, earlier)
        history.take(reply_to(name, earlier))
        history.results([call], [output])
    return history.body()


def work(pipe, url: str, home: str) -> None:
    """One replica. It answers each request with what it measured."""
    trips, run = [], Server.run
    Server.run = lambda *args, **options: (
        trips.append(threading.get_ident()) or run(*args, **options)
    )
    stores = {
        "postgres": Satchel(SETTINGS, store=url, notify=[].append),
        "sqlite": Satchel(SETTINGS, home=home, notify=[].append),
    }
    while task := pipe.recv():
        name, step, order = task
        body, measured = request_of(name, step), {}
        for kind in order:
            satchel, failures = stores[kind].conversation(name), stores[kind].savings.failures
            trips.clear()
            began = time.perf_counter()
            try:
                prepared = satchel.prepare(body, api="messages")
            except TryAgainError:
                continue
            before, view = time.perf_counter() - began, json.dumps(prepared.body)
            reply, began = reply_to(name, step, len(view) // 3), time.perf_counter()
            satchel.record(prepared, reply)
            decision = prepared._state.decision
            measured[kind] = {
                "before": before,
                "whole": before + time.perf_counter() - began,
                "trips": trips.count(threading.get_ident()),  # not those of the daily `gc`
                "failed": satchel.savings.failures > failures,
                "ordinary": step > 0 and not (decision.files or prepared.cut),
                "cut": bool(prepared.cut),
                "files": ARCHIVE_FILE.findall(view),
            }
        pipe.send(measured)


def cpu_seconds(server: Postgres) -> float:
    main, total = psutil.Process(server.process.pid), 0.0
    for process in (main, *main.children()):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])  # with the children that have ended
    return total


def play(server: Postgres, pipes: list, conversations: int, steps: int) -> tuple[list, int, float]:
    """What each request measured, how often one had to be sent again, and the server's CPU time."""
    chance, rows, retries, cpu = random.Random(1), [], 0, -cpu_seconds(server)
    turns = [(f"c{n}", step) for step in range(steps) for n in range(conversations)]
    restart = threading.Thread(target=lambda: (server.stop(signal.SIGQUIT), server.start()))
    for number, (name, step) in enumerate(turns):
        if number == (len(turns) + conversations) // 2:
            cpu += cpu_seconds(server)
            restart.start()
        row: dict = {}
        while missing := [kind for kind in ("postgres", "sqlite") if kind not in row]:
            if row:
                retries += 1
                time.sleep(0.1)
            pipe = chance.choice(pipes)
            pipe.send((name, step, chance.sample(missing, len(missing))))
            row |= pipe.recv()
        rows.append(row)
    restart.join()
    return rows, retries, cpu + cpu_seconds(server)


def lost_originals(server: Postgres, named: set[str]) -> tuple[int, int]:
    """Of the files that a view named, and those that they list: how many, and how many are lost."""
    files, unread = dict(server.query("SELECT name, content FROM satchel.all_files")), list(named)
    while unread:
        listed = set(ARCHIVE_FILE.findall(files.get(unread.pop(), b"").decode())) - named
        named |= listed
        unread += listed
    whole = [n for n in named if hashlib.sha256(files.get(n, b"")).hexdigest()[:16] == n[:16]]
    return len(named), len(named) - len(whole)


def report(server: Postgres, rows: list, retries: int, cpu: float, size_before: int) -> None:
    shared = [row["postgres"] for row in rows]
    failed, cuts = (len([row for row in shared if row[name]]) for name in ("failed", "cut"))
    print(f"{len(rows)} requests, {cuts} cuts; {failed} met the restart, {retries} were sent again")
    named = {name for row in shared for name in row["files"]}
    print("originals: {}, of which lost: {}".format(*lost_originals(server, named)))
    for is_ordinary, kind in ((True, "ordinary"), (False, "other")):
        trips = [r["trips"] for r in shared if r["ordinary"] == is_ordinary and not r["failed"]]
        print(f"round trips, {kind}:", {count: trips.count(count) for count in sorted(set(trips))})
    for part in ("before", "whole"):
        ours, theirs = (
            1000 * statistics.median(row[kind][part] for row in rows)
            for kind in ("postgres", "sqlite")
        )
        print(f"median, {part}: {ours:.1f} ms, SQLite {theirs:.1f} ms, ratio {ours / theirs:.2f}")
    grown, each = (size_of(server) - size_before) / len(rows), cpu / len(rows)
    print(f"a request takes {1000 * each:.2f} ms of the server's CPU, and {grown / 1000:.1f} kB")
    print(f"half of one core carries {0.5 * SECONDS_BETWEEN_REQUESTS / each:,.0f} busy agents")


def size_of(server: Postgres) -> int:
    return server.query("SELECT pg_database_size('postgres')")[0][0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=200)
    parser.add_argument("--steps", type=int, default=20)
    options = parser.parse_args()
    with Postgres() as server, tempfile.TemporaryDirectory() as home:
        spawning, size = multiprocessing.get_context("spawn"), size_of(server)
        ends = [spawning.Pipe() for _ in range(PROCESSES)]
        for _, theirs in ends:
            spawning.Process(target=work, args=(theirs, server.url, home), daemon=True).start()
        measured = play(server, [ours for ours, _ in ends], options.conversations, options.steps)
        report(server, *measured, size)
        for ours, _ in ends:
            ours.send(None)


if __name__ == "__main__":
    main()
