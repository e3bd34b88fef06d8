"""One entry of an outline."""

from dataclasses import dataclass

_LONGEST_SIGNATURE = 160


@dataclass(frozen=True)
class Symbol:
    name: str
    kind: str
    """Such as function, method, class, struct, type, constant, test or heading."""
    line: int
    """The first line, counted from 1 by line feeds."""
    end_line: int
    """The last line, inclusive."""
    depth: int
    """How many other symbols enclose this one."""
    signature: str
    """The start of `line`, verbatim but for its indentation."""


def signature_of(line: str) -> str:
    return line.strip()[:_LONGEST_SIGNATURE]
