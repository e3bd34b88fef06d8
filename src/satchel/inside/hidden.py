"""Searches what is hidden in one conversation, less the agent's own searches of it."""

import re
from collections.abc import Callable

from satchel.context.originals import ARCHIVE_FILE, file_name
from satchel.store import search
from satchel.text.clip import one_line

# A step's file has such a part for each of its items. A long result is in a file of its own.
_HEADING = r"--- [a-z_]+ ?\S*\n"
_PART = re.compile(rf"(?ms)^--- (?P<kind>[a-z_]+) ?(?P<call>\S*)\n(?P<text>.*?)\n(?={_HEADING}|\Z)")
_OPENS_AN_INDEX = "Each step's reply and results are in the files named here"
_OWN_SEARCH = re.compile(r"satchel\S* ?(?:recall|handover)\b", re.IGNORECASE)


def found_in(
    names: list[str], read: Callable[[str], str], folder: str, words: str, limit: int
) -> list[str]:
    """A row for each line that matches: first in results and messages, then in the agent's steps.

    `names` are those of text files in the archive's `folder`.
    """
    steps: dict[str, str] = {}
    fetched: set[str] = set()
    for name in names:
        text = read(name)
        if re.match(_HEADING, text):
            steps[name] = _without_look_ups(text, folder)
            fetched.update(_files_in(text) - _files_in(steps[name]))
        elif text.startswith(_OPENS_AN_INDEX):
            steps[name] = ""
    # A look-up that printed a whole original has that original's name.
    fetched -= {name for step in steps.values() for name in _files_in(step)}
    originals = [name for name in names if name not in steps and name not in fetched]
    hits = search(originals, read, words, limit) + search(steps, steps.__getitem__, words, limit)
    return [f"{hit.path}:{hit.line}: {one_line(hit.text, 120)}" for hit in hits[:limit]]


def _without_look_ups(step: str, folder: str) -> str:
    """The step with blank lines in place of each call that reads the archive, and of its result."""
    calls = (part for part in _PART.finditer(step) if part["kind"] == "call")
    look_ups = {call["call"] for call in calls if folder in call[0] or _OWN_SEARCH.search(call[0])}

    def blanked(part: re.Match[str]) -> str:
        is_look_up = part["kind"] in ("call", "result") and part["call"] in look_ups
        return "--- look_up" + "\n" * part[0].count("\n") if is_look_up else part[0]

    return _PART.sub(blanked, step)


def _files_in(step: str) -> set[str]:
    """The names of its results' files. A short result stands in the step, and may have one too."""
    results = (part["text"] for part in _PART.finditer(step) if part["kind"] == "result")
    names = {file_name(text.encode()) for text in results}
    return names | set(re.findall(rf"(?m)^See ({ARCHIVE_FILE.pattern})$", step))
