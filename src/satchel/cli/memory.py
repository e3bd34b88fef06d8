"""`satchel memory`."""

import json
import os
import sys
import time
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import present_root, say
from satchel.cli.options import AsJson, Project
from satchel.formats.known_clients import present_sessions
from satchel.text.clip import one_line, printable
from satchel.text.encoding import decode

if TYPE_CHECKING:
    from satchel.memory import Change, Memory

app = typer.Typer(no_args_is_help=True, help="Read and write the memory that agents share.")

# An entry often starts with a dash, as in "- text" or "--force is banned".
_ANY_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}

Section = Annotated[str, typer.Argument(help="A `##` heading, in any case.")]
Text = Annotated[str, typer.Argument(help="The text, in quotes; - reads standard input.")]
Module = Annotated[
    Path | None, typer.Option(metavar="DIR", help="This folder's memory, not the project's.")
]
Scratch = Annotated[bool, typer.Option("--scratch", help="This task's notes, which end with it.")]
Task = Annotated[
    str | None,
    typer.Option(metavar="ID", help="Whose scratch; by default, the client's conversation."),
]


@app.command()
def init(
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Point AGENTS.md and CLAUDE.md at the memory.")
    ] = False,
    module: Module = None,
    project: Project = None,
) -> None:
    """Create the memory file, and offer to point each client's instructions at it."""
    from satchel.memory import point, unpointed

    root = present_root(project)
    change = _memory(project).init(_folder(module, project))
    _report(change, f"Created {change.file}.", f"{change.file} is there already.")
    can_ask = sys.stdin.isatty() and sys.stdout.isatty()
    for name in unpointed(root) if module is None else ():
        offer = f"a line to {name}, so that clients read the memory without the proxy"
        if not yes and not can_ask:
            print(f"`satchel memory init --yes` adds {offer}.")
        elif yes or typer.confirm(f"Add {offer}?"):
            point(root, name)
            print(f"Pointed {name} at the memory.")


@app.command()
def show(
    section: Annotated[str, typer.Argument(help="Print this section only.")] = "",
    module: Module = None,
    scratch: Scratch = False,
    task: Task = None,
    project: Project = None,
) -> None:
    """Print the memory and this task's scratch."""
    memory = _memory(project)
    place = _place(module, scratch, task, project)
    parts = [memory.show(section, **place)]
    if place == {"module": "", "task": None} and not section:
        if notes := memory.tasks.scratch(_own_task()):
            parts.append(f"# Scratch\n\n{notes}")
        parts += map(str, memory.tasks.handovers(time.time()))
        say("`satchel handover --list` lists this repository's conversations")
        for name in memory.files():
            if "/" in name:
                say(f"there is also {name}; --module shows it")
    print(printable("\n".join(filter(None, parts))), end="")
    if not any(parts):
        say("nothing is here yet; `satchel memory add SECTION TEXT` writes an entry")
    for problem in memory.load([place["module"]]).problems if place["task"] is None else ():
        say(problem)


@app.command(context_settings=_ANY_TEXT)
def add(
    section: Section,
    text: Text,
    module: Module = None,
    scratch: Scratch = False,
    task: Task = None,
    project: Project = None,
) -> None:
    """Append an entry to a section. Start it with > if it matters most."""
    change = _memory(project).add(section, _text(text), **_place(module, scratch, task, project))
    _report(change, f"Added to {change.file}.", f"Added to {change.archive}.")
    if change.changed and change.archived:
        say(f"{len(change.archived)} moved to {change.archive}; `memory search` finds them")


@app.command("set", context_settings=_ANY_TEXT)
def set_(
    section: Section,
    text: Text,
    module: Module = None,
    scratch: Scratch = False,
    task: Task = None,
    project: Project = None,
) -> None:
    """Replace a section, its subsections included."""
    change = _memory(project).set(section, _text(text), **_place(module, scratch, task, project))
    _report(change, f"Set {section} in {change.file}.", f"{section} says that already.")


@app.command(context_settings=_ANY_TEXT)
def forget(
    text: Annotated[str, typer.Argument(help="Some of the entry's text, in quotes.")],
    every: Annotated[bool, typer.Option("--all", help="Every entry that holds it.")] = False,
    module: Module = None,
    scratch: Scratch = False,
    task: Task = None,
    project: Project = None,
) -> None:
    """Remove an entry. Earlier versions keep it."""
    change = _memory(project).forget(text, every=every, **_place(module, scratch, task, project))
    _report(change, "\n".join(f"Forgot: {one_line(entry, 200)}" for entry in change.removed), "")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(help="Words or a phrase, in any language.")],
    limit: Annotated[int, typer.Option(min=1, help="The most entries to print.")] = 20,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Search every memory file and archive. Prints PATH:LINE: [SECTION] TEXT, best first."""
    hits = _memory(project).search(" ".join(query), limit)
    rows = (f"{hit.file}:{hit.line}: [{hit.section}] {one_line(hit.text, 1000)}" for hit in hits)
    print_list(hits, rows, as_json)
    if not hits:
        say(f"no entry matches {' '.join(query)!r}")
        raise typer.Exit(1)


@app.command()
def log(
    limit: Annotated[int, typer.Option(min=1, help="The most versions to print.")] = 50,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """List the versions, hand edits included, newest first."""
    versions = _memory(project).versions.log()[:limit]
    rows = (f"{v.number:>4}  {_date(v.time)}  {v.file}  {v.action}" for v in versions)
    print_list(versions, rows, as_json)
    if not versions:
        say("this project's memory has no versions yet")


@app.command()
def diff(
    version: Annotated[int | None, typer.Argument(help="By default, the last.")] = None,
    other: Annotated[int | None, typer.Argument(help="A version to compare it with.")] = None,
    project: Project = None,
) -> None:
    """Print what a version changed, or the difference between two."""
    changes = _memory(project).versions.diff(version, other)
    print(printable(changes), end="")
    if not changes:
        say("the text is the same, line endings aside")


@app.command()
def revert(
    version: Annotated[int | None, typer.Argument(help="By default, undo the last.")] = None,
    project: Project = None,
) -> None:
    """Put a file back as it was at a version. That makes a new version."""
    print(printable(f"Restored {_memory(project).versions.revert(version)}."))


@app.command()
def tidy(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would move.")] = False,
    module: Module = None,
    project: Project = None,
) -> None:
    """Merge duplicates, and archive entries untouched for 30 days. Rules stay."""
    change = _memory(project).tidy(_folder(module, project), dry_run)
    for text, reason in change.archived:
        verb = "Would archive" if dry_run else "Archived"
        print(printable(f"{verb} ({reason}): {one_line(text, 100)}"))
    if not change.archived:
        print(printable(f"Nothing to tidy in {change.file}."))
    for note in change.notes:
        say(note)


def print_list(found: Iterable[Any], rows: Iterable[str], as_json: bool) -> None:
    """Prints the rows, or as JSON the dataclasses that they tell of."""
    for row in [json.dumps(list(map(asdict, found)), indent=2)] if as_json else rows:
        print(printable(row))


def _memory(project: Path | None) -> "Memory":
    from satchel.base import paths
    from satchel.memory import Memory

    return Memory(present_root(project), paths.home())


def _folder(module: Path | None, project: Path | None) -> str:
    """A module is given from the working folder, or else from the project's root."""
    if module is None:
        return ""
    return str(module.absolute() if module.is_dir() and project is None else module)


def _place(
    module: Path | None, scratch: bool, task: str | None, project: Path | None
) -> dict[str, Any]:
    if scratch and task is None:
        task = _own_task()
    if task == "":
        raise SatchelError("scratch notes belong to a task; name one with --task")
    if module is not None and task is not None:
        raise SatchelError("give either --module or --scratch")
    return {"module": _folder(module, project), "task": task}


def _own_task() -> str:
    return next(iter(present_sessions()), os.environ.get("SATCHEL_TASK", ""))


def _text(given: str) -> str:
    try:
        return decode(sys.stdin.buffer.read()) if given == "-" else given
    except UnicodeDecodeError:
        raise SatchelError("standard input is not UTF-8 text") from None


def _date(when: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(when))


def _report(change: "Change", changed: str, unchanged: str) -> None:
    print(printable(changed if change.changed else unchanged))
    for note in change.notes:
        say(note)
