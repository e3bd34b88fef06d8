"""Tells the paragraphs that a person wrote from the logs and code pasted between them."""

import re
from itertools import groupby
from typing import NamedTuple

_NOT_PROSE = re.compile(r"[^\w\s.,;:!?'’\"“”()，。；：！？、（）-]|[\d_]")
_NAMED = re.compile(r"`[^`\n]{1,80}`|^\s*(?:[-*#]+|\d+[.)]) ")
_HAN = re.compile(r"[\u3400-\u9fff]{2}")
_LONGEST_PARAGRAPH = 2_000  # characters; longer prose is a list, and each line stands alone
_MOST_SYMBOLS = 1 / 6  # of a line's characters


class Paragraph(NamedTuple):
    text: str  # with the line ends and blank lines that follow it
    pasted: bool


def is_prose(line: str) -> bool:
    """Whether the line is mostly words. List marks and names in backquotes count as words."""
    bare = _NAMED.sub("", line)
    wordy = len(line.split()) >= 2 or _HAN.search(line)
    indented = bare == line and line[:1].isspace()
    few_symbols = len(_NOT_PROSE.findall(bare)) < _MOST_SYMBOLS * len(line)
    return bool(wordy) and few_symbols and not indented


def paragraphs(text: str) -> list[Paragraph]:
    """All of the text, in order. A paragraph ends at a blank line, or where a paste begins."""
    marked: list[tuple[int, bool, str]] = []
    number = 0
    fenced = False
    pasted = False
    after_blank = False
    for line in text.splitlines(keepends=True):
        if line.strip():
            fence = line.lstrip().startswith("```")
            if after_blank and not fenced:
                number += 1
            pasted = fenced or fence or not is_prose(line.rstrip())
            fenced = fenced != fence
        after_blank = not line.strip()
        marked.append((number, pasted, line))
    found = []
    for (_, pasted), group in groupby(marked, lambda entry: entry[:2]):
        lines = [line for _, _, line in group]
        is_list = not pasted and sum(map(len, lines)) > _LONGEST_PARAGRAPH
        found += [Paragraph(text, pasted) for text in (lines if is_list else ["".join(lines)])]
    return found
