"""Runs the real clients in each set-up of `tests/support/networks.txt`, and prints what differs.

    benchmarks/networks.py [--client claude] [--door enable] [--rows NO_PROXY]

Each runs alone, under `satchel run`, and after `satchel enable`, in a network namespace.
"""

import argparse
import os
import shutil
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import networks

DOORS = ("alone", "run", "enable")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--client", action="append", help="a column of the table")
    parser.add_argument("--door", action="append", choices=DOORS)
    parser.add_argument("--rows", default="", help="only those with this text")
    parser.add_argument("--jobs", type=int, default=3)
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        again = [*networks.NAMESPACE, sys.executable, *sys.argv, "--inside"]
        os.execvpe(again[0], again, {"PATH": os.environ["PATH"]})
    trials = [
        (column, row, door)
        for row in networks.rows()
        for column in options.client or row.cells
        for door in options.door or DOORS
        if options.rows in row.text and row.cells[column] != "-"
    ]
    with tempfile.TemporaryDirectory() as top, ThreadPoolExecutor(options.jobs) as pool:
        networks.enter_company(Path(top))

        def agrees(trial: tuple[str, networks.Row, str]) -> bool:
            column, row, door = trial
            folder = Path(tempfile.mkdtemp(dir=top))
            way = networks.way_of(column, row, Path(top), folder, door)
            shutil.rmtree(folder, ignore_errors=True)
            expected = row.expected(column, door)
            if way != expected:
                print(f"{column}, {door}: {way}, not {expected}, with {row.text}", flush=True)
            return way == expected

        agreed = 0
        for done, has_agreed in enumerate(pool.map(agrees, trials), 1):
            agreed += has_agreed
            print(f"{done} of {len(trials)}", end="\r", file=sys.stderr)
    print(f"{agreed} of {len(trials)} runs went as the table says")
    sys.exit(agreed != len(trials))


if __name__ == "__main__":
    main()
