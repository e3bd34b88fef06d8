"""Line recall of `distill` on failed CI builds, beside two baselines.

    uv run python benchmarks/log_recall.py SHARED [--max-chars N] [--split tuning] [--projects]

SHARED is the folder that holds `data/logs.jsonl.xz`: logs from LogChunks (Brandt, Panichella,
Zaidman and Beller, MSR 2020), in which the lines that explain each failure are marked. A third of
the projects, chosen by a hash of their names, are held out from tuning.
"""

import argparse
import hashlib
import json
import lzma
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import mean

from satchel.distill import distill

ALARM = re.compile("error|fail|fatal|exception|traceback|panic", re.IGNORECASE)


def grep_and_tail(log: str, max_chars: int) -> str:
    hits = "\n".join(filter(ALARM.search, log.split("\n")))[: max_chars // 2]
    return hits + log[len(hits) - max_chars :]


METHODS: dict[str, Callable[[str, int], str]] = {
    "distill": lambda log, max_chars: distill(log, max_chars).text,
    "tail": lambda log, max_chars: log[-max_chars:],
    "grep+tail": grep_and_tail,
}


def split_of(project: str) -> str:
    return "held-out" if hashlib.sha256(project.encode()).digest()[0] % 3 == 0 else "tuning"


def main() -> None:
    parser = argparse.ArgumentParser(description="Line recall on failed CI builds.")
    parser.add_argument("shared", type=Path)
    parser.add_argument("--max-chars", type=int, default=7000)
    parser.add_argument("--split", choices=["tuning", "held-out"], help="score this part only")
    parser.add_argument("--projects", action="store_true", help="add a row for each project")
    args = parser.parse_args()

    rows = defaultdict(list)
    with lzma.open(args.shared / "data/logs.jsonl.xz", "rt", encoding="utf-8") as records:
        for record in map(json.loads, records):
            split = split_of(record["project"])
            if args.split not in (None, split):
                continue
            outputs = [method(record["log"], args.max_chars) for method in METHODS.values()]
            recalls = [mean(line in output for line in record["lines"]) for output in outputs]
            for name in ["all", split, *([record["project"]] if args.projects else [])]:
                rows[name].append(recalls)

    print(f"{'':32}{'logs':>6}" + "".join(f"{name:>11}" for name in METHODS))
    for name, scores in sorted(rows.items(), key=lambda row: len(row[1])):
        means = "".join(f"{mean(column):11.3f}" for column in zip(*scores, strict=True))
        print(f"{name:32}{len(scores):6}{means}")


if __name__ == "__main__":
    main()
