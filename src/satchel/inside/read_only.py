"""Tells a call that only reads this repository's archives or history. In any doubt, it is not."""

import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

from satchel.base import paths
from satchel.base.board import Board, project_of
from satchel.base.own_command import own_command

# A pipeline of plain words and quoted text, in which a shell expands nothing but a `*`.
_WORD = r"""(?:[\w./=,:+@%*-]|'[^']*'|"(?:[^"$`\\!]|\\[^"$`\\!\n])*")++"""
_STAGE = rf" *({_WORD}(?: +{_WORD}(?!>))*)(?: +2> ?/dev/null| +2>&1)? *"
# By program, the options that name no other file, write none and reach no other repository.
_OPTIONS = {
    "grep": r"-[EFHIPachilnorsvwx]*(?:[ABCm]\d*|\d+)?",
    "rg": r"-[FHINPSacilnosvwx]*(?:[ABCMm]\d*)?|--no-heading",
    "sed": r"-n",
    "head": r"-[nc]?\d*",
    "tail": r"-[nc]?\+?\d*",
    "cat": r"-n",
    "wc": r"-[clw]+",
    "satchel": r"--(?:conversation|since|limit|read)(?:=.*)?|--json|--list",
}
_TAKES_A_NUMBER = {"grep": "ABCm", "rg": "ABCMm", "head": "nc", "tail": "nc"}
# What the first operand must be, for a program whose first is no file.
_FIRST_OPERAND = {
    "grep": r"(?s).*",
    "rg": r"(?s).*",
    "sed": r"\d+(?:,(?:\d+|\$))?p",
    "satchel": r"recall|handover",
}
_PLAIN_GLOB = r"/[^*]*/\w*\*[^/]*"  # in the last name only, which cannot match ".."


def reads_own_archive(own: Board, event: dict[str, Any]) -> bool:
    """Whether a call of Read, Grep, Glob or Bash reads only what its repository has left here."""
    given = event["tool_input"]
    folder = Path(event["cwd"])
    if event["tool_name"] != "Bash":
        places = [given.get("file_path") or given.get("path") or ""]
    elif reads_history(given["command"]):
        return paths.project_root(folder) in _worktrees(own, folder)
    else:
        places = files_read_by(given["command"])
    if not places or not all(Path(place).is_relative_to(own.home) for place in places):
        return False
    names = map(paths.project_id, _worktrees(own, folder))
    archives = [(own.home / "archive" / name).resolve() for name in names]
    return all(any(map(Path(place).resolve().is_relative_to, archives)) for place in places)


def reads_history(command: str) -> bool:
    """Whether it is `satchel recall` or `handover` for the folder at hand, with filters at most."""
    if command.startswith(f"{own_command()} "):
        command = "satchel" + command.removeprefix(own_command())
    stages = _stages(command)
    return command.startswith("satchel ") and set(map(_files_of, stages)) == {()}


def files_read_by(command: str) -> list[str]:
    """The files and folders that it reads. Empty if it might do anything else."""
    stages = _stages(command)
    found = list(map(_files_of, stages))
    runs_satchel = any(program == "satchel" for program, *_ in stages)
    if runs_satchel or None in found or not any(found[:1]):
        return []
    return [file for files in found for file in files or ()]


def _worktrees(own: Board, folder: Path) -> list[Path]:
    """The root of the conversation's project, and the other worktrees of its repository."""
    from satchel.service import present_conversation

    present = present_conversation(own.conversation, own.home)
    root = present.root if present else project_of(folder)
    if not (root / ".git").exists():
        return [root]
    command = ["git", "worktree", "list", "--porcelain"]
    listed = subprocess.run(command, cwd=root, capture_output=True, errors="surrogateescape").stdout
    return [root, *(Path(path).resolve() for path in re.findall(r"(?m)^worktree (.*)", listed))]


def _stages(command: str) -> list[list[str]]:
    """The words of each command in a pipeline, as written. Empty if it is anything else."""
    if not re.fullmatch(rf"{_STAGE}(?:\|{_STAGE})*", command):
        return []
    return [re.findall(_WORD, stage) for stage in re.findall(_STAGE, command)]


def _files_of(stage: list[str]) -> tuple[str, ...] | None:
    """None if the program or an option is not known, or it would read the working folder."""
    program, *rest = stage
    if program not in _OPTIONS:
        return None
    operands: list[str] = []
    is_recursive = False
    words = iter(rest)
    for written in words:
        (word,) = shlex.split(written)
        is_glob = "*" in re.sub(r"""'[^']*'|"[^"]*\"""", "", written)
        may_be_a_file = operands or program not in _FIRST_OPERAND
        if is_glob and not (may_be_a_file and re.fullmatch(_PLAIN_GLOB, word)):
            return None
        if not word.startswith("-"):
            operands.append(word)
            continue
        if not re.fullmatch(_OPTIONS[program], word):
            return None
        if word[-1] in _TAKES_A_NUMBER.get(program, "") and not next(words, "").isdecimal():
            return None
        is_recursive |= program == "grep" and "r" in word
    if program in _FIRST_OPERAND:
        is_known = operands and re.fullmatch(_FIRST_OPERAND[program], operands.pop(0))
        if not is_known:
            return None
    if program == "satchel":
        return ()
    return None if is_recursive and not operands else tuple(operands)
