"""What a shell command does to files, as far as its text shows."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from posixpath import join

from satchel.context.items import Act

_MAX_CHARS = 20_000
_WORD = re.compile(
    r"""&&|\|\||[;|\n]|\d?>>?&?|<<-?|(?:"(?:\\.|[^"\\])*"|'[^']*'|\\.|[^\s;|&<>"'\\])+"""
)
_HEREDOC = re.compile(r"""<<-?\s*["']?(\w+)["']?([^\n]*)\n.*?(?:\n\s*\1[ \t]*(?=\n|\Z)|\Z)""", re.S)
_PATH = re.compile(r"(?=.*[A-Za-z])[\w~.@/\\:\[\]()+ -]*[./][\w.@/\[\]()+-]+|[A-Z][a-z]+file")
_RANGE = re.compile(r"(\d+),\s*(\d+|\$)p")
_NOT_SOURCE = (".log", ".out", ".output", ".jsonl", ".ndjson", ".lock", ".csv", ".tsv")
_READERS = {"cat", "nl", "sed", "head", "tail", "bat", "less", "more", "get-content"}
_SEARCHERS = {"rg", "grep", "egrep", "ag", "find", "fd", "ls", "tree", "wc"}
_NEUTRAL = {"echo", "printf", "pwd", "true", "export", "set"}


@dataclass
class Effect:
    act: Act = Act.RUN
    paths: list[str] = field(default_factory=list)
    span: str = ""
    named: list[str] = field(default_factory=list)  # every word that looks like a path


def effect(command: str) -> Effect:
    """A command that runs anything else is a run, whatever it also reads or writes."""
    found, acts, written, folder = Effect(), set(), [], ""
    for pipeline in _pipelines(command):
        program, *args = pipeline[0]
        program = program.rpartition("/")[2].lower()
        words = [word for stage in pipeline for word in stage]
        targets = [b for a, b in pairwise(words) if a in (">", ">>", "tee")]
        targets = [
            target for target in targets if _is_path(target) and not target.startswith("/dev/")
        ]
        targets = [join(folder, target) for target in targets]
        files = [join(folder, arg) for arg in args if _is_path(arg) and not _RANGE.search(arg)]
        found.named += files
        if program == "cd":
            folder = join(folder, *args[:1])
        elif program in ("sed", "perl") and any(re.match(r"-\w?i", arg) for arg in args):
            acts.add(Act.EDIT)
            written += files[-1:]
        elif targets and program in ("cat", "echo", "printf", "tee"):
            acts.add(Act.WRITE)
            written += targets
        elif program in _READERS and files and not any(s[0] in _SEARCHERS for s in pipeline):
            files = files[-1:] if program == "sed" and "-n" not in args else files
            found.span = _span(pipeline) or found.span
            routine = not found.span and all(path.lower().endswith(_NOT_SOURCE) for path in files)
            acts.add(Act.RUN if routine else Act.READ)
            found.paths += files
        elif program == "diff" or (program in ("git", "gh") and {"diff", "show"} & set(args[:4])):
            acts.add(Act.DIFF)
        elif program in _SEARCHERS | _READERS or words[:2] in (
            ["git", "grep"],
            ["git", "ls-files"],
        ):
            acts.add(Act.SEARCH)
        elif program not in _NEUTRAL:
            acts.add(Act.RUN)
    if written:
        act = Act.RUN if Act.RUN in acts else Act.EDIT if Act.EDIT in acts else Act.WRITE
        return Effect(act, written, "written")
    # What the agent asked to read must not be shortened as if it were a log.
    found.act = next((a for a in (Act.READ, Act.DIFF, Act.RUN, Act.SEARCH) if a in acts), Act.RUN)
    return found if found.act is Act.READ else Effect(found.act, named=found.named)


def _pipelines(command: str) -> list[list[list[str]]]:
    """Each pipeline's stages, each as its words. This reads commands; it never runs one."""
    pipelines: list[list[list[str]]] = [[[]]]
    for word in _WORD.findall(_HEREDOC.sub(r"\2", command[:_MAX_CHARS])):
        if word in ("&&", "||", ";", "\n"):
            pipelines.append([[]])
        elif word == "|":
            pipelines[-1].append([])
        elif pipelines[-1][-1] or not re.match(r"\w+=", word):
            pipelines[-1][-1].append(word.strip("\"'"))
    return [stages for pipeline in pipelines if (stages := [s for s in pipeline if s])]


def _is_path(word: str) -> bool:
    return len(word) < 300 and not word.startswith("-") and bool(_PATH.fullmatch(word))


def _span(pipeline: list[list[str]]) -> str:
    for program, *args in pipeline:
        if program == "sed":
            ranges = _RANGE.findall(" ".join(args))
            return ", ".join(f"{first}-{last}" for first, last in ranges) or "matching a pattern"
        if program in ("head", "tail"):
            return f"at the {'start' if program == 'head' else 'end'}"
    return ""
