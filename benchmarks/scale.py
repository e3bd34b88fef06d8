"""The commands on a large store: uv run benchmarks/scale.py SHARED HOME

It fills HOME, unless it exists, with a million receipts and 1,000 transcripts, which are copies of
the sample's under new ids. Then it times each command. Peak memory is true only on a second run.
"""

import argparse
import lzma
import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from urllib.parse import urlsplit

from satchel.base.conversation import ConversationId
from satchel.store import Database, Receipt, Side, Trace
from satchel.store.trace import Arrival

CONVERSATIONS, REQUESTS, TRANSCRIPTS = 10_000, 100, 1_000
YEAR = 365 * 86_400
IDS = re.compile(rb"\b(?:(?:msg|req|toolu|call|resp)_\w{3}|[0-9a-f]{8}(?=-[0-9a-f]{4}-))")


def fill_receipts(home):
    """One conversation, then copies of it over the last year and over 20 projects."""
    with closing(Database(home)) as store:
        for step in range(REQUESTS):
            size = 20_000 + 700 * step
            trace = Trace(
                step,
                {"head": 20_000, "history": 200 * step, "files": 300 * step, "results": 200 * step},
                (Arrival("Read", 600, 600),),
                user_spoke=step % 10 == 0,
                first_token_seconds=1 + step / 50,
                head="a" * 24,
                page=f"{step:024}",
                client="claude-code",
                added=700,
                split=(1_500, 1_000, size / 8 - 3_375, 875, 0, 0, 0),
                unmanaged_split=(1_500, 1_000, size / 5 - 3_375, 875, 0, 0, 0),
            )
            names = "p0", ConversationId("c0"), "claude-opus-5-6"
            sizes = Side(size, size / 8), Side(2 * size, size / 5), size - 700, 700, 300
            receipt = Receipt(
                time.time() - 9 * (REQUESTS - step), *names, False, "", *sizes, 5, trace
            )
            store.add_receipt(receipt, {})
    with closing(sqlite3.connect(store.path)) as db, db:
        others = ", ".join(
            row[1] for row in db.execute("PRAGMA table_info(receipts)").fetchall()[3:]
        )
        db.executemany(
            f"INSERT INTO receipts SELECT time - ?, ?, ?, {others} FROM receipts WHERE rowid <= ?",
            [
                (n * YEAR / CONVERSATIONS, f"p{n % 20}", f"c{n}", REQUESTS)
                for n in range(1, CONVERSATIONS)
            ],
        )


def fill_transcripts(folder, shared):
    folder.mkdir()
    files = sorted((shared / "data" / "sample" / "raw").glob("*.jsonl.xz"))
    originals = [lzma.decompress(file.read_bytes()) for file in files]
    for n, text in enumerate(islice(cycle(originals), TRANSCRIPTS)):
        (folder / f"{n}.jsonl").write_bytes(IDS.sub(rb"\g<0>%03d" % n, text))


def start(home, *words):
    command, environment = [sys.executable, "-m", "satchel", *words], {"SATCHEL_HOME": str(home)}
    return subprocess.Popen(command, cwd=home, env=environment, stdout=subprocess.PIPE, text=True)


def report(name, process, began):
    process.stdout.read()
    _, _, usage = os.wait4(process.pid, 0)
    seconds, on_processor = time.monotonic() - began, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss // 1024
    print(f"{name}: {seconds:.1f} s, {on_processor:.1f} s of CPU, {megabytes} MB", flush=True)


def time_the_dashboard(home):
    began, process = time.monotonic(), start(home, "dashboard")
    url = urlsplit(process.stdout.readline().strip())
    for page in (*["conversations?period=30d"] * 2, "conversation?id=c7"):
        asked, connection = time.monotonic(), HTTPConnection(url.netloc)
        connection.request("GET", url.path + page)
        size = len(connection.getresponse().read())
        print(f"dashboard, {page}: {time.monotonic() - asked:.2f} s, {size:,} bytes", flush=True)
    process.terminate()
    report("dashboard", process, began)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("--only", nargs="*", default=["stats", "dashboard", "replay"])
    args = parser.parse_args()
    home = args.home.absolute()
    if not home.exists():
        fill_receipts(home)
        fill_transcripts(home / "transcripts", args.shared)
    for command in ("stats", "stats --since 7d", "replay transcripts"):
        if command.split()[0] in args.only:
            report(command, start(home, *command.split()), time.monotonic())
    if "dashboard" in args.only:
        time_the_dashboard(home)


if __name__ == "__main__":
    main()
