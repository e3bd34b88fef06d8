"""Replaces one exact piece of a file, and leaves every other byte as it was."""

import os
import re
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.base.paths import replace_file

LARGEST_FILE = 20_000_000
_BOM = "\ufeff"


def edit(path: Path, old: str, new: str) -> str:
    """With nothing to replace, creates the file. Says what was done."""
    if not path.exists():
        if old:
            raise SatchelError("there is no such file; an empty old_string creates one")
        content = new.encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return "Created"
    if not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise SatchelError(f"it is not a regular file of at most {LARGEST_FILE:,} bytes")
    if not os.access(path, os.W_OK):
        raise SatchelError("the file is read-only")
    text = path.read_bytes().decode(errors="surrogateescape")
    bom = _BOM if text.startswith(_BOM) else ""
    text, old, new = (part.removeprefix(bom) for part in (text, old, new))
    start, end = _place(text, old)
    # New lines end as the line that they go into does.
    ending = re.search(r"\r?\n", text[start:]) or re.search(r"\r?\n", text)
    new = ending[0].join(_lines(new)) if ending else new
    edited = (bom + text[:start] + new + text[end:]).encode(errors="surrogateescape")
    # In one step, so that a full disk loses nothing and a hard link's other names keep theirs.
    replace_file(path, edited, concurrent=True)
    return f"Edited line {_line(text, start)} of"


def _place(text: str, old: str) -> tuple[int, int]:
    if not old and text:
        raise SatchelError("the file exists; give the old_string to replace")
    pattern = r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, _lines(old)))
    matches = re.finditer(f"(?=({pattern}))", text)  # overlapping ones count too
    first, second = next(matches, None), next(matches, None)
    if not first:
        raise SatchelError("old_string is not in the file; read those lines again and copy them")
    if second:
        lines = " and ".join(str(_line(text, match.start())) for match in (first, second))
        raise SatchelError(f"old_string is there more than once, at lines {lines}; give more of it")
    return first.span(1)


def _lines(text: str) -> list[str]:
    return re.split(r"\r?\n", text)


def _line(text: str, at: int) -> int:
    return text.count("\n", 0, at) + 1
