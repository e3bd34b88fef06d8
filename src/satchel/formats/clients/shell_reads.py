"""The files and lines that a pipeline prints."""

import re
from itertools import pairwise

from satchel.context.items import Range
from satchel.formats.clients.shell_syntax import Pipeline, Stage, Word
from satchel.text.file_paths import joined

READERS = {"cat", "nl", "sed", "head", "tail", "bat", "less", "more", "get-content"}
_WHOLE_OPTION = re.compile(r"-[nc]?\+?\d+|-ba|--|--[\w-]+=.*|-Path|-Raw")  # takes no next word
_SED_PRINTS = re.compile(r"-[Er]?n[Er]?e?")
_SED_IN_PLACE = re.compile(r"-\w*i|--in-place")
_SED_RANGE = re.compile(r"(\d{1,9})(?:, ?(\d{1,9}|\$))?p")
_HEAD_COUNT = re.compile(r"(?:-n ?|-)(\d{1,9})")


def operands(stage: Stage) -> list[Word]:
    """The files that a reader is given. A word that may be an option's value is not one."""
    if stage.program not in READERS or (stage.program == "sed" and not _only_prints(stage.args)):
        return []
    found = []
    for before, word in pairwise(stage.words):
        takes_value = before.text.startswith("-") and not _WHOLE_OPTION.fullmatch(before.text)
        is_value = takes_value and stage.program != "cat"
        if word.text and not word.text.startswith("-") and not is_value:
            found.append(word)
    return found


def paths(pipeline: Pipeline) -> list[str]:
    """The files that it is certain to read. With its errors hidden, they may well not exist."""
    reader = pipeline.stages[0]
    if pipeline.folder is None or not pipeline.is_plain or reader.hides_errors:
        return []
    return [joined(pipeline.folder, word.text) for word in operands(reader) if word.is_literal]


def ranges(pipeline: Pipeline) -> list[Range]:
    """The lines that it prints. Empty if it prints anything else, or alters them."""
    reader, *filters = pipeline.stages
    files = operands(reader)
    if len(files) != 1 or not paths(pipeline):
        return []
    [path] = paths(pipeline)
    words = [word.text for word in reader.words[1:] if word is not files[0]]
    opening = " ".join([reader.program, *words])
    numbered = opening in ("nl -ba", "cat -n")
    selections = [] if numbered or opening == "cat" else [opening]
    selections += [" ".join([stage.program, *stage.args]) for stage in filters]
    if len(selections) > 1:
        return []
    bounds = _bounds(selections[0]) if selections else [(1, None)]
    return [Range(path, first, last, numbered) for first, last in bounds]


def span(pipeline: Pipeline) -> str:
    """The lines that it names, in words; empty if it names none."""
    for stage in pipeline.stages:
        if stage.program == "sed":
            named = _SED_RANGE.findall(" ".join(stage.args))
            return ", ".join(f"{a}-{b or a}" for a, b in named) or "matching a pattern"
        if stage.program in ("head", "tail"):
            return "at the start" if stage.program == "head" else "at the end"
    return ""


def _only_prints(sed_args: list[str]) -> bool:
    is_quiet = bool(sed_args and _SED_PRINTS.fullmatch(sed_args[0]))
    return is_quiet and not any(map(_SED_IN_PLACE.match, sed_args))


def _bounds(selection: str) -> list[tuple[int, int | None]]:
    """The first and last line of each stretch that a `head` or `sed -n` lets through."""
    if selection.startswith("head ") and (count := _HEAD_COUNT.fullmatch(selection, len("head "))):
        return [(1, int(count[1]))]
    bounds: list[tuple[int, int | None]] = []
    due = 1
    for part in selection.removeprefix("sed -n ").split(";"):
        match = _SED_RANGE.fullmatch(part.strip())
        if not match or int(match[1]) < due:
            return []
        last = None if match[2] == "$" else int(match[2] or match[1])
        bounds.append((int(match[1]), last))
        due = last + 1 if last else 10**9
    return bounds
