"""Speed and memory of `distill_stream`, beside one regular expression run over the same lines.

    uv run python benchmarks/distill_speed.py SHARED

SHARED is the folder that holds `data/logs.jsonl.xz`. Each input is written to a temporary file and
measured in a process of its own, so that the peak memory is that input's. Times are CPU times.
"""

import argparse
import json
import lzma
import random
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from typing import TextIO

from satchel.distill import distill_stream

MB = 1_000_000
ALARM = re.compile("error|fail|fatal|exception|traceback|panic", re.IGNORECASE)


def real_logs(shared: Path) -> Iterator[bytes]:
    with lzma.open(shared / "data/logs.jsonl.xz", "rt", encoding="utf-8") as records:
        for record in records:
            yield json.loads(record)["log"].encode(errors="replace")


def server_log() -> Iterator[bytes]:
    rng = random.Random(0)
    while True:
        page = rng.choice(["cart", "pay", "items"])
        request = f"{rng.getrandbits(64):016x} GET /api/{page} 200 {rng.randrange(900)}ms"
        yield f"2030-01-02 03:04:{rng.randrange(60):02} INFO request {request}\n".encode()


def junk() -> Iterator[bytes]:
    rng = random.Random(0)
    while True:
        yield rng.randbytes(MB)


def write(path: Path, pieces: Iterator[bytes], size: int) -> None:
    with path.open("wb") as file:
        while size > 0:
            size -= file.write(next(pieces)[:size])


def seconds(work: Callable[[TextIO], object], path: Path) -> float:
    with path.open(encoding="utf-8", errors="replace", newline="") as stream:
        start = time.process_time()
        work(stream)
        return time.process_time() - start


def grep(stream: TextIO) -> int:
    return sum(1 for line in stream if ALARM.search(line))


def peak_megabytes() -> str:
    """This program's own peak, which Linux reports apart from that of the process that began it."""
    status = Path("/proc/self/status")
    match = re.search(r"VmHWM:\s+(\d+)", status.read_text()) if status.exists() else None
    return str(int(match[1]) * 1024 // MB) if match else "?"


def measure(path: Path) -> None:
    size = path.stat().st_size / MB
    took = seconds(distill_stream, path)
    peak = peak_megabytes()
    print(f"{size:6.0f}{took:9.2f}{size / took:8.1f}{size / seconds(grep, path):12.1f}{peak:>9}")


def measure_each(shared: Path, path: Path) -> None:
    """The real logs one at a time, as they come in use."""
    size = took = baseline = 0.0
    for log in real_logs(shared):
        size += path.write_bytes(log) / MB
        took += seconds(distill_stream, path)
        baseline += seconds(grep, path)
    print(
        f"{'CI logs, one by one':22}{size:6.0f}{took:9.2f}{size / took:8.1f}{size / baseline:12.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Speed and memory of distill_stream.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("--one", type=Path, help="measure this file alone")
    args = parser.parse_args()
    if args.one:
        measure(args.one)
        return

    inputs: list[tuple[str, Callable[[], Iterator[bytes]], list[int]]] = [
        ("CI logs, joined", lambda: cycle(real_logs(args.shared)), [100, 200]),
        ("server log", server_log, [20, 200]),
        ("one line", lambda: cycle([b"tick 1 tock " * 1000]), [10, 100]),
        ("binary junk", junk, [10, 100]),
    ]
    print(f"{'input':22}{'MB':>6}{'seconds':>9}{'MB/s':>8}{'regex MB/s':>12}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "input"
        measure_each(args.shared, path)
        for name, pieces, sizes in inputs:
            for size in sizes:
                write(path, pieces(), size * MB)
                print(f"{name:22}", end="", flush=True)
                subprocess.run([sys.executable, __file__, args.shared, "--one", path], check=True)


if __name__ == "__main__":
    main()
