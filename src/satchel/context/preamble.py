"""Standing text: memory, pins and hand-overs, which are in view whatever else is cut.

It opens a conversation, and changes are appended where they arise, so that the cache holds. A cut
rewrites the cache anyway, and puts the current state of it all back at the opening.
"""

from collections.abc import Mapping

MEMORY, PIN, SCRATCH, HANDOVER = "memory", "pin", "scratch", "handover"

GUIDE = """\
Project memory is the file .agent-memory.md; where it exists it is given to you. When the user \
states a lasting rule, or you settle a decision or find a pitfall that a later task will need, \
record it in one line of your own words: `satchel memory add SECTION TEXT` (sections: Facts and \
conventions, Decisions, Work in progress, Pitfalls). Do not record tool output, or what the code \
already says."""

OUTDATED_PIN = "[Satchel: this is an older copy. The file has changed since it was pinned.]\n"

_TITLES = {
    MEMORY: "Project memory, from {}",
    PIN: "Pinned by the user{}; it holds until it is withdrawn",
    SCRATCH: "Your notes for this task",
    HANDOVER: "Background only, not your task: where an earlier run stopped ({})",
}
_SHORTEST_ENTRY = 12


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
        added, removed = (
            [line for line in new if line not in old],
            [line for line in old if line not in new],
        )
        if added:
            parts.append("\n".join([f"# {_title(key)}: added", *added]))
        if removed:
            parts.append("\n".join([f"# {_title(key)}: now withdrawn", *removed]))
    return _wrapped(parts)


def _title(key: str) -> str:
    kind, name, _ = key.split("\n")
    return _TITLES[kind].format(f" ({name})" if kind == PIN and name else name)


def _whole(key: str, text: str, loaded: str) -> str:
    if key.startswith(MEMORY):
        lines = text.strip().split("\n")
        entries = [line for line in lines if line.strip() and not line.startswith("#")]
        present = {e for e in entries if len(e.strip()) >= _SHORTEST_ENTRY and e.strip() in loaded}
        if all(entry.strip() in loaded for entry in entries) and present:
            return ""
        text = "\n".join(line for line in lines if line not in present)
    return f"# {_title(key)}\n{text}" if text else ""


def _wrapped(parts: list[str]) -> str:
    body = "\n\n".join(filter(None, parts))
    return f"<satchel-memory>\n{body}\n</satchel-memory>" if body else ""
