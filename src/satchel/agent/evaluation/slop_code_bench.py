"""Reads a problem of SlopCodeBench from the user's own checkout, a checkpoint to a turn."""

from pathlib import Path
from shlex import quote

import yaml

from satchel.agent.evaluation.task import Task, Turn
from satchel.base.errors import SatchelError
from satchel.text.clip import one_line

FIRST_PROMPT = "checkpoint_1.md"
# The tests look for the assets beside themselves, and some programs write in the home.
_CHECK = """\
set -eo pipefail
entry="python3 $(printf %q "$PWD"/{entry})"
mkdir "$TMPDIR/home" && cp -R "$TASK/tests" "$TMPDIR" && cd "$TMPDIR/tests" && mkdir -p assets
{links}
HOME="$TMPDIR/home" COLUMNS=240 python3 -m pytest -qqx --tb=no --disable-warnings \\
  --entrypoint "$entry" --checkpoint {name} {tests} 2>&1 | grep -v '^!!'"""
_CLEAR = "git clean -qfdx"  # each checkpoint's solution is the whole program


def read(folder: Path) -> Task:
    file = folder / "config.yaml"
    try:
        config = yaml.safe_load(file.read_bytes())
        entry = f"{config['entry_file']}.py"
        assets = config.get("static_assets") or {}
        files = {f"assets/{name}": folder / asset["path"] for name, asset in assets.items()}
        checkpoints = {str(name): each for name, each in config["checkpoints"].items()}
        names = sorted(checkpoints, key=lambda name: checkpoints[name]["order"])
    except (yaml.YAMLError, KeyError, TypeError, AttributeError) as error:
        cause = one_line(repr(error), 200)
        raise SatchelError(f"{file} is not a problem of SlopCodeBench: {cause}") from None
    if not names:
        raise SatchelError(f"{file} is not a problem of SlopCodeBench: it has no checkpoint")
    links = [f"ln -s {quote(str(source))} {quote(place)}" for place, source in files.items()]
    turns = []
    for at, name in enumerate(names):
        text = (folder / f"{name}.md").read_text(encoding="utf-8-sig")
        text = text.replace("%%%ENTRYPOINT:entry_file%%%", entry)
        text = text.replace("%%%ENTRYPOINT:entry_command%%%", f"python3 {entry}")
        prompt = f"Make {entry} meet this specification. Install no packages.\n\n{text}"
        earlier = names[:at] if checkpoints[name].get("include_prior_tests", True) else []
        tests = " ".join(quote(f"test_{each}.py") for each in (name, *earlier))
        check = _CHECK.format(
            entry=quote(entry), links="\n".join(links), name=quote(name), tests=tests
        )
        solved = folder / "solutions" / name
        solution = f"{_CLEAR} && cp -R {quote(str(solved))}/. ." if solved.is_dir() else ""
        turns.append(Turn(prompt, check, solution=solution))
    return Task(folder.name, folder, turns, files=files)
