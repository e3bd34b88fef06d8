"""Chooses the entries that leave a memory file for its archive."""

from satchel.memory.disk import DAY
from satchel.memory.document import Document, Entry
from satchel.memory.versions import Origins

STALE_DAYS = 30


def untidy(document: Document, origins: Origins, now: float, own_only: bool) -> dict[Entry, str]:
    """Duplicates and stale entries, each with its reason. Every rule stays in the file."""
    leaving, seen = {}, set()
    # The last of equal entries stays: a rule said again overrides what came between.
    for entry in reversed(document.entries):
        key = (entry.headings, entry.lead, entry.kind, entry.words.rstrip(".。"))
        written, own = _origin(entry, origins, now)
        if (own or not own_only) and _stands_alone(entry, own):
            if key in seen:
                leaving[entry] = "duplicate"
            elif now - written > STALE_DAYS * DAY and not entry.is_rule:
                leaving[entry] = f"untouched for {int((now - written) / DAY)} days"
        seen.add(key)
    return dict(reversed(leaving.items()))


def overflow(
    document: Document, origins: Origins, now: float, leaving: dict[Entry, str], excess: int
) -> dict[Entry, str]:
    """The oldest entries that Satchel wrote, to free so many lines; none if that is impossible."""
    chosen = {}
    ages = [(_origin(entry, origins, now), entry) for entry in document.entries]
    for (_, own), entry in sorted(ages, key=lambda row: row[0]):
        if excess <= 0:
            break
        if own and entry not in leaving and not entry.is_rule:
            chosen[entry] = "overflow"
            excess -= len(entry.lines)
    return chosen if excess <= 0 else {}


def _stands_alone(entry: Entry, own: bool) -> bool:
    """People's prose, code and numbered steps lose their sense when a part is taken out."""
    bullet = entry.kind == "list_item" and not entry.text.lstrip()[0].isdigit()
    return own or bullet or entry.kind == "blockquote"


def _origin(entry: Entry, origins: Origins, now: float) -> tuple[float, bool]:
    """When the entry was last changed, and whether Satchel wrote all of it."""
    written, own = 0.0, True
    for line in filter(None, map(str.strip, entry.text.split("\n"))):
        when, by_satchel = origins.get(line, (now, False))
        written, own = max(written, when), own and by_satchel
    return written, own
