"""Standing text: memory, pins and notes, which are in view whatever else is cut.

It opens a conversation, and changes are appended where they arise, so that the cache holds. A cut
rewrites the cache anyway, and puts the current state of it all back at the opening.
"""

import re
import unicodedata
from collections.abc import Mapping

MEMORY = "memory"
PIN = "pin"
SCRATCH = "scratch"
HANDOVER = "handover"  # only in the edits that earlier versions stored

GUIDE = """\
Project memory is the file .agent-memory.md, which is given to you. When the user \
states a lasting rule, or you settle a decision or find a pitfall that a later task will need, \
record it in one line of your own words: `{satchel} memory add SECTION TEXT` (sections: Facts and \
conventions, Decisions, Work in progress, Pitfalls). Do not record tool output, or what the code \
already says."""

HISTORY = (
    "If the user refers to earlier work: `{satchel} recall WORDS` searches this repository's "
    "conversations, and `handover [WORDS]` in place of `recall` shows where one stands."
)
HISTORY_TOOLS = (
    "If the user refers to earlier work: `recall` searches this repository's conversations, and "
    "`memory` with the action `handovers` shows where they stand."
)

OUTDATED_PIN = "[Satchel: this is an older copy. The file has changed since it was pinned.]\n"

_TITLES = {
    MEMORY: "Project memory, from {}",
    PIN: "Pinned by the user{}; it holds until it is withdrawn",
    SCRATCH: "Your notes for this task",
}
_SHORTEST_ENTRY = 12
_WRAPPER_TAG = re.compile(r"<(?=[\s/]*satchel-memory)", re.IGNORECASE)
# What would let a memory speak as Satchel, the client or the user, and what it is shown as.
_IMITATIONS = {
    re.compile(r"<(?=[\s/]*(satchel|system-reminder|user-said))", re.IGNORECASE): "&lt;",
    re.compile(r"\[(?=\s*satchel\s*:)", re.IGNORECASE): "[Memory, not ",
    re.compile(r"pinned[\W_]+by[\W_]+(the[\W_]+)?user", re.IGNORECASE): "Noted in memory",
}


def source(kind: str, name: str = "", id_: str = "") -> str:
    return f"{kind}\n{name}\n{id_}"


def opening(known: Mapping[str, str], loaded: str) -> str:
    """`loaded` is the client's own instructions; memory that is in them already is left out."""
    return _wrapped([_whole(key, text, loaded) for key, text in known.items() if text])


def changes(known: Mapping[str, str], current: Mapping[str, str], loaded: str) -> str:
    parts = []
    for key, text in current.items():
        before = known.get(key, "")
        if not before:
            parts.append(_whole(key, text, loaded))
            continue
        old, new = (dict.fromkeys(filter(str.strip, t.split("\n"))) for t in (before, text))
        added = [line for line in new if line not in old]
        removed = [line for line in old if line not in new]
        for change, lines in (("added", added), ("now withdrawn", removed)):
            if lines:
                parts.append(_section(key, "\n".join(lines), f": {change}"))
    return _wrapped(parts)


def _section(key: str, text: str, change: str = "") -> str:
    """The text under its source's title. A pin is the user's own, and stays word for word."""
    kind, name, _ = key.split("\n")
    title = _TITLES[kind].format(f" ({name})" if kind == PIN and name else name)
    section = f"# {title}{change}\n{text}"
    return _WRAPPER_TAG.sub("&lt;", section) if kind == PIN else without_imitations(section)


def without_imitations(text: str) -> str:
    """Wide or invisible characters do not hide an imitation. A text with none stays as it is."""
    visible = "".join(char for char in text if unicodedata.category(char) != "Cf")
    plain = safe = unicodedata.normalize("NFKC", visible)
    for imitation, replacement in _IMITATIONS.items():
        safe = imitation.sub(replacement, safe)
    return text if safe == plain else safe


def _whole(key: str, text: str, loaded: str) -> str:
    if key.startswith(HANDOVER):
        return ""
    if key.startswith(MEMORY):
        lines = text.strip().split("\n")
        entries = [line for line in lines if line.strip() and not line.startswith("#")]
        present = {e for e in entries if len(e.strip()) >= _SHORTEST_ENTRY and e.strip() in loaded}
        if all(entry.strip() in loaded for entry in entries) and present:
            return ""
        text = "\n".join(line for line in lines if line not in present)
    section = _section(key, text) if text else ""
    return "" if f"{section}\n" in loaded else section  # Satchel's plugin may have given it


def _wrapped(parts: list[str]) -> str:
    body = "\n\n".join(filter(None, parts))
    return f"<satchel-memory>\n{body}\n</satchel-memory>" if body else ""
