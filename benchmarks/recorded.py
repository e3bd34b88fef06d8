"""The recorded runs that the benchmarks share, split by project."""

import json
import lzma
from pathlib import Path

# The token estimate was not fitted on these projects.
HELD_OUT = ("entireio-skills", "lumintime", "session-bridge", "session-share", "charming")


def run_files(shared: Path, part: str = "all") -> list[Path]:
    """`part` is "tuning", "held-out" or "all"."""
    files = sorted((shared / "data" / "runs").glob("*.json.xz"))
    if not files:
        raise SystemExit(f"no recorded runs under {shared}/data/runs")
    held = {file for file in files if any(project in file.name for project in HELD_OUT)}
    return [file for file in files if part == "all" or (file in held) == (part == "held-out")]


def messages_of(file: Path) -> list[dict]:
    return json.loads(lzma.decompress(file.read_bytes()))["messages"]
