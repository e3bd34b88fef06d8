"""What `add`, `set`, `forget` and `tidy` do to a document. Nothing here touches a file."""

import re
from dataclasses import dataclass, field

from satchel.base.errors import SatchelError
from satchel.memory.disk import DAY
from satchel.memory.document import Document, Entry, Heading
from satchel.memory.files import MOST_LINES
from satchel.memory.versions import Origins
from satchel.text.clip import one_line, printable

MOST_ENTRY_CHARS = 4_000
STALE_DAYS = 30
_SHORT_NAMES = {
    "facts": "Facts and conventions",
    "conventions": "Facts and conventions",
    "decision": "Decisions",
    "wip": "Work in progress",
    "pitfall": "Pitfalls",
}
# A section's heading, a heading's underline, or a conflict marker.
_STRUCTURE = re.compile(r"^( {0,3})(?=#{1,2}(?:\s|$)|[-=]+\s*$|[<>]{7})")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_BULLET = re.compile(r"[-*+] ")


@dataclass(frozen=True)
class Edit:
    text: str
    archived: dict[Entry, str] = field(default_factory=dict)
    # What only the versions keep.
    removed: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Change:
    """What an edit did, for whoever asked for it."""

    file: str
    changed: bool = False
    # The text of each entry that went to the archive, with the reason.
    archived: list[tuple[str, str]] = field(default_factory=list)
    archive: str = ""
    removed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def add(
    document: Document, origins: Origins, title: str, text: str, limit: int, now: float
) -> Edit:
    if len(text) > MOST_ENTRY_CHARS:
        raise SatchelError(
            f"an entry holds {MOST_ENTRY_CHARS:,} characters, and this has {len(text):,}"
        )
    title, section = section_of(document, title)
    at = document.body(section, subsections=False).stop if section else len(document.lines)
    above = next((e.text for e in document.entries if e.lines.stop == at and section), "")
    lines = _entry(text, above[:2] if _BULLET.match(above) else "- ")
    in_list = _BULLET.match(above) and _BULLET.match(lines[0])
    insert = _framed(document, title, section, range(at, at), lines if in_list else ["", *lines])

    size = len(document.lines) + len(insert)
    leaving = _untidy(document, origins, now, own_only=True) if size > limit else {}
    excess = size - len(_lines(leaving)) - MOST_LINES
    leaving |= _overflow(document, origins, now, leaving, excess)
    size -= len(_lines(leaving))
    kind = "blockquote" if lines[0].startswith(">") else "list_item"
    entry = Entry(kind, "\n".join(lines), range(0), (Heading(title, 2, range(0)),))
    notes = [f"the file is over its limit of {limit} lines, so some entries may not be loaded"]
    # A file that people have taken past the last limit still takes a rule.
    is_taken_anyway = len(document.lines) > MOST_LINES and entry.is_rule
    if size > MOST_LINES and not is_taken_anyway:
        leaving[entry] = "overflow"
        insert = []
        notes = [f"the file is full, at {MOST_LINES} lines: this entry is archived, not loaded"]
    text = document.edited(_lines(leaving), at, insert)
    return Edit(text, leaving, notes=notes if size > limit else [])


def replace(document: Document, title: str, text: str) -> Edit:
    title, section = section_of(document, title)
    end = len(document.lines)
    body = document.body(section, subsections=True) if section else range(end, end)
    lines = _plain(text)
    given = Document("\n".join(lines))
    opens_a_section = any(heading.level < 3 for heading in given.headings)
    is_broken = given.unclosed is not None or given.conflicts
    if is_broken or opens_a_section:
        raise SatchelError("the text has a conflict marker, or a code fence or comment left open")
    insert = _framed(document, title, section, body, ["", *lines] if lines else [])
    if end - len(body) + len(insert) > max(MOST_LINES, end):
        raise SatchelError(f"that would take the file past {MOST_LINES} lines")
    removed = [entry for entry in document.entries if entry.lines.start in body]
    return Edit(document.edited(body, body.start, insert), removed=removed)


def forget(document: Document, text: str, every: bool) -> Edit:
    wanted = " ".join(text.casefold().split())
    if not wanted:
        raise SatchelError("give some of the entry's text")
    found = [e for e in document.entries if wanted in " ".join(e.text.casefold().split())]
    if not every:
        found = [entry for entry in found if entry.words.casefold() == wanted] or found
    if not found:
        raise SatchelError(f"no entry holds {one_line(text, 60)!r}")
    if len({entry.words for entry in found}) > 1 and not every:
        lines = ", ".join(str(entry.lines.start + 1) for entry in found[:8])
        raise SatchelError(
            f"{len(found)} entries hold {one_line(text, 60)!r} (lines {lines}); "
            "give more of the text, or --all"
        )
    return Edit(document.edited({line for entry in found for line in entry.lines}), removed=found)


def tidy(document: Document, origins: Origins, now: float) -> Edit:
    leaving = _untidy(document, origins, now, own_only=False)
    return Edit(document.edited(_lines(leaving)), leaving)


def _lines(entries: dict[Entry, str]) -> set[int]:
    return {line for entry in entries for line in entry.lines}


def section_of(document: Document, title: str) -> tuple[str, Heading | None]:
    """The title as the file has it or will have it, and the section if it is there."""
    title = re.sub(r"^#+ | #+$", "", " ".join(printable(title).split()))
    if not title.strip("#"):
        raise SatchelError("give the name of a section, such as Decisions")
    section = document.section(title) or document.section(_SHORT_NAMES.get(title.lower(), title))
    return (section.title if section else title), section


def _framed(
    document: Document, title: str, section: Heading | None, place: range, lines: list[str]
) -> list[str]:
    """The lines with the heading and the blank lines that they need in that place."""
    if document.unclosed is not None and place.stop > document.unclosed:
        line = document.unclosed + 1
        raise SatchelError(f"close the code fence or comment that opens on line {line} first")
    if not section:
        return [*([""] if any(document.lines[-1:]) else []), f"## {title}", *lines]
    return [*lines, ""] if any(document.lines[place.stop : place.stop + 1]) else lines


def _entry(text: str, bullet: str) -> list[str]:
    text = text.strip()
    stressed = bool(re.match(r">(?![>=])", text))
    lines = _plain(re.sub(r"(?m)^> ?" if stressed else r"^[-*+] +", "", text).strip())
    if not lines:
        raise SatchelError("the entry is empty")
    first = "> " if stressed else bullet
    rest = "> " if stressed else "  "
    return [first + lines[0], *((rest + line).rstrip() for line in lines[1:])]


def _plain(text: str) -> list[str]:
    """The lines of the text, with a backslash before whatever would be read as structure."""
    lines = []
    fenced = False
    for line in map(printable, text.strip().splitlines()):
        fenced ^= bool(_FENCE.match(line))
        lines.append(line if fenced else _STRUCTURE.sub(r"\1\\", line))
    return lines


def _untidy(document: Document, origins: Origins, now: float, own_only: bool) -> dict[Entry, str]:
    """Duplicates and stale entries, each with its reason. Every rule stays in the file."""
    leaving = {}
    seen = set()
    # The last of equal entries stays: a rule said again overrides what came between.
    for entry in reversed(document.entries):
        key = (entry.headings, entry.lead, entry.kind, entry.words.rstrip(".。"))
        written, own = _origin(entry, origins, now)
        may_go_if_theirs = not own_only and _stands_alone(entry)
        if own or may_go_if_theirs:
            if key in seen:
                leaving[entry] = "duplicate"
            elif now - written > STALE_DAYS * DAY and not entry.is_rule:
                leaving[entry] = f"untouched for {int((now - written) / DAY)} days"
        seen.add(key)
    return dict(reversed(leaving.items()))


def _overflow(
    document: Document, origins: Origins, now: float, leaving: dict[Entry, str], excess: int
) -> dict[Entry, str]:
    """The oldest entries that Satchel wrote, to free so many lines; none if that is impossible."""
    chosen = {}
    ages = [(_origin(entry, origins, now), entry) for entry in document.entries]
    for (_, own), entry in sorted(ages, key=lambda row: row[0]):
        if excess <= 0:
            break
        may_go = own and not entry.is_rule
        if may_go and entry not in leaving:
            chosen[entry] = "overflow"
            excess -= len(entry.lines)
    return chosen if excess <= 0 else {}


def _stands_alone(entry: Entry) -> bool:
    """Whether the entry can go by itself. Prose, code and numbered steps would lose their sense."""
    bullet = entry.kind == "list_item" and not entry.text.lstrip()[0].isdigit()
    return bullet or entry.kind == "blockquote"


def _origin(entry: Entry, origins: Origins, now: float) -> tuple[float, bool]:
    """When the entry was last changed, and whether Satchel wrote all of it."""
    lines = filter(None, map(str.strip, entry.text.split("\n")))
    known = [origins.get(line, (now, False)) for line in lines]
    return max((when for when, _ in known), default=0.0), all(own for _, own in known)
