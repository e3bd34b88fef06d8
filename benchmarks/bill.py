"""The referee's score through a real proxy: uv run benchmarks/bill.py SHARED [--set KEY=VALUE]…"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from recorded import run_files


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--model", default="claude-opus-4-5")
    parser.add_argument("--part", choices=["all", "tuning", "held-out"], default="all")
    parser.add_argument("--baseline", help="score one of the referee's baselines instead")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    proxy = [sys.executable, "-m", "satchel", "proxy", *(f"--set={flag}" for flag in args.set)]
    with tempfile.TemporaryDirectory() as home:
        subject = ["--proxy", shlex.join(proxy) + " --port {port} --upstream {upstream}"]
        subject += ["--archive", f"{home}/archive"]
        command = [args.shared / "referee" / "referee", "--model", args.model]
        command += ["--baseline", args.baseline] if args.baseline else subject
        command += run_files(args.shared, args.part)
        sys.exit(subprocess.run(command, env=os.environ | {"SATCHEL_HOME": home}).returncode)


if __name__ == "__main__":
    main()
