"""Code search on a real project: the first index, an update, and the tokens to see a function.

    uv run python benchmarks/code_search.py FOLDER

FOLDER holds a project's source, such as Django's source distribution. It is copied to a temporary
folder, with a temporary SATCHEL_HOME, and only the copy is edited.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from satchel.catalog.code import Codebase, render
from satchel.text import syntax, tokens

EDITS = 9
FUNCTIONS = 300


def seconds(work, *args) -> float:
    """CPU time, children included, which other work on the machine disturbs least."""
    start = sum(os.times()[:4])
    work(*args)
    return sum(os.times()[:4]) - start


def time_updates(label: str, ask, edited: list[Path], home: Path) -> None:
    """`ask` finds a name, so each time includes the answer, and fails if the index is stale."""
    os.environ["SATCHEL_HOME"] = str(home)
    times = []
    for number, path in enumerate([edited[0], *edited]):
        name = f"added_{home.name}_{number}"
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n\ndef {name}():\n    pass\n")
        times.append(seconds(ask, name))
    first, update = times[0], median(times[1:])
    ratio = first / max(update, 0.01)  # the clock ticks in hundredths
    print(f"{label}: first index {first:.2f} s, update {update:.2f} s, 1/{ratio:.0f} of it")


def compare_tokens(code: Codebase, sources: dict[str, str], chance: random.Random) -> None:
    functions = [
        (path, found)
        for path, text in sources.items()
        for found in syntax.structure(path, text).definitions
        if found.symbol.kind in ("function", "method")
    ]
    shown, files, whole = [], [], 0
    for path, found in chance.sample(functions, min(FUNCTIONS, len(functions))):
        answer = render(code.find(found.qualified))
        lines = sources[path].split("\n")[found.symbol.line - 1 : found.symbol.end_line]
        whole += "\n".join(lines) in answer
        shown.append(tokens.count(answer))
        files.append(tokens.count(sources[path]))
    print(
        f"tokens to see a function, median of {len(shown)}: find {median(shown):,.0f}, its file "
        f"{median(files):,.0f}; in sum {sum(shown) / sum(files):.1%}; shown whole {whole}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Code search on a real project.")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(shutil.copytree(args.folder, Path(scratch, "project"), symlinks=True))
        files = sorted(p for p in root.rglob("*.py") if p.is_file() and not p.is_symlink())
        sources = {p.relative_to(root).as_posix(): p.read_text("utf-8", "replace") for p in files}
        lines = sum(text.count("\n") for text in sources.values())
        print(f"{len(sources):,} Python files, {lines:,} lines")
        chance = random.Random(0)
        edited = chance.choices(files, [len(text) for text in sources.values()], k=EDITS)
        time.sleep(3)  # the index compares files younger than this by their text

        def by_api(name):
            assert Codebase(root).find(name).pieces

        def by_command(name):
            command = [sys.executable, "-m", "satchel", "code", "find", name]
            subprocess.run(command, cwd=root, check=True, stdout=subprocess.DEVNULL)

        time_updates("the command, with its start-up", by_command, edited, Path(scratch, "command"))
        time_updates("in one process", by_api, edited, Path(scratch, "api"))
        size = sum(path.stat().st_size for path in Path(scratch, "api").rglob("*.sqlite"))
        print(f"the index takes {size / 1e6:.0f} MB")
        compare_tokens(Codebase(root), sources, chance)


if __name__ == "__main__":
    main()
