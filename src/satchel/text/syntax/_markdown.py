"""The headings of a Markdown text."""

import re
from collections.abc import Iterator
from dataclasses import replace

from satchel.text.syntax._symbol import Symbol, signature_of

SUFFIXES = (".md", ".markdown", ".mdx")

_HASHES = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(=++|--++)\s*$")
_FENCE = re.compile(r"\s*+(?:[-*+] |\d++\. )?(`{3,}+(?!.*`)|~{3,}+)")
_NOT_A_PARAGRAPH = re.compile(r"\s*$|    |\t|\s*+(?:[-*+] |\d++[.)] |[>|<]|---)")


def headings(lines: list[str]) -> list[Symbol]:
    """Each heading, reaching to the next one of its level or above."""
    last_line = len(lines) - (not lines[-1])
    symbols: list[Symbol] = []
    above: list[tuple[int, int]] = []  # the level and index of each heading that is still open
    for number, level, title in _titles(lines):
        while above and above[-1][0] >= level:
            _, index = above.pop()
            symbols[index] = replace(symbols[index], end_line=number - 1)
        signature = signature_of(lines[number - 1])
        symbols.append(Symbol(title, "heading", number, last_line, len(above), signature))
        above.append((level, len(symbols) - 1))
    return symbols


def _titles(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    """The line number, level and title of each heading outside code and front matter."""
    fence = ""
    paragraph = 0  # how many lines of plain text lie directly above
    start = _front_matter(lines)
    for number, line in enumerate(lines[start:], start + 1):
        plain, paragraph = paragraph, 0
        if fence:
            if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
                fence = ""
        elif match := _FENCE.match(line):
            fence = match[1]
        elif match := _HASHES.match(line):
            title = match[2].rstrip()
            bare = title.rstrip("#")
            yield number, len(match[1]), bare.rstrip() if bare.endswith(" ") else title
        elif plain == 1 and (match := _UNDERLINE.match(line)):
            yield number - 1, 1 if "=" in match[1] else 2, lines[number - 2].strip()
        elif not _NOT_A_PARAGRAPH.match(line):
            paragraph = plain + 1


def _front_matter(lines: list[str]) -> int:
    """The number of lines of YAML that open the text."""
    if lines[0].rstrip() != "---":
        return 0
    return next((n for n, line in enumerate(lines[1:], 2) if line.rstrip() == "---"), 0)
