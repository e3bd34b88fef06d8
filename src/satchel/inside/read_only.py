"""Tells a call that does nothing but read the archive. In any doubt, it is not one."""

import re
import shlex
from pathlib import Path
from typing import Any

from satchel.base.board import Board, project_of

# A pipeline of plain words and quoted text, in which a shell expands nothing but a `*`.
_WORD = r"""(?:[\w./=,:+@%*-]|'[^']*'|"(?:[^"$`\\!]|\\[^"$`\\!\n])*")++"""
_COMMAND = rf" *{_WORD}(?: +{_WORD})* *"
# By program, the options that name no other file and write none.
_OPTIONS = {
    "grep": r"-[EFHIPachilnorsvwx]*(?:[ABCm]\d*|\d+)?",
    "head": r"-[nc]?\d*",
    "tail": r"-[nc]?\+?\d*",
    "cat": r"-n",
    "wc": r"-[clw]+",
}
_PLAIN_GLOB = r"/[^*]*/\w*\*[^/]*"  # in the last name only, which cannot match ".."
_TAKES_A_NUMBER = {"grep": "ABCm", "head": "nc", "tail": "nc"}


def reads_own_archive(own: Board, event: dict[str, Any]) -> bool:
    """Whether Claude Code's call of Read, Grep, Glob or Bash only reads this project's archive."""
    given = event["tool_input"]
    if event["tool_name"] == "Bash":
        places = files_read_by(given.get("command", ""))
    else:
        places = [given.get("file_path") or given.get("path") or ""]
    if not places or not all(Path(place).is_relative_to(own.home) for place in places):
        return False
    from satchel.base import paths
    from satchel.service import present_conversation

    present = present_conversation(own.conversation, own.home)
    root = present.root if present else project_of(Path(event["cwd"]))
    archive = (own.home / "archive" / paths.project_id(root)).resolve()
    return all(Path(place).resolve().is_relative_to(archive) for place in places)


def files_read_by(command: str) -> list[str]:
    """The files and folders that it reads. Empty if it might do anything else."""
    if not re.fullmatch(rf"{_COMMAND}(?:\|{_COMMAND})*", command):
        return []
    stages = [_files_of_stage(stage) for stage in re.findall(_COMMAND, command)]
    if any(files is None for files in stages) or not stages[0]:
        return []
    return [file for files in stages for file in files or ()]


def _files_of_stage(stage: str) -> list[str] | None:
    """None if the program or an option is not known, or it would read the working folder."""
    program, *rest = re.findall(_WORD, stage)
    if program not in _OPTIONS:
        return None
    operands = []
    is_recursive = False
    words = iter(rest)
    for written in words:
        (word,) = shlex.split(written)
        is_glob = "*" in re.sub(r"""'[^']*'|"[^"]*\"""", "", written)
        if is_glob and not re.fullmatch(_PLAIN_GLOB, word):
            return None
        if not word.startswith("-"):
            operands.append(written)
            continue
        if not re.fullmatch(_OPTIONS[program], word):
            return None
        if word[-1] in _TAKES_A_NUMBER.get(program, "") and not next(words, "").isdecimal():
            return None
        is_recursive = is_recursive or "r" in word
    if program == "grep":
        is_pattern_a_glob = operands and operands[0].startswith("/") and "*" in operands[0]
        if is_pattern_a_glob or not operands:
            return None
        operands = operands[1:]
    return None if is_recursive and not operands else [shlex.split(word)[0] for word in operands]
