"""A memory file as sections and entries, each of them a range of the file's own lines."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING

from satchel.text.rules import rules_in

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock

_Rule = Callable[["StateBlock", int, int, bool], bool]

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_MARKER = re.compile(r"\s*(?:[-*+]|\d+[.)]|>)\s*")
_QUOTE = re.compile(r"^[ \t]*>", re.MULTILINE)
_CONFLICT = re.compile(r"(?:(<{7})|>{7})(?:\s|$)")
_RULES_TITLE = re.compile(r"\b(?:rules?|constraints?)\b|规则|约束", re.IGNORECASE)
_DEEPEST = 4  # levels; a list and its item are two


@dataclass(frozen=True)
class Heading:
    title: str
    level: int
    lines: range


@dataclass(frozen=True)
class Entry:
    """A list item with all that is nested in it, a quote, a paragraph or a block of code."""

    kind: str
    text: str
    lines: range
    headings: tuple[Heading, ...]
    # The paragraph that introduces a list item, such as "Never edit these:".
    lead: "Entry | None" = None

    @property
    def section(self) -> str:
        return next((heading.title for heading in self.headings if heading.level == 2), "")

    @property
    def words(self) -> str:
        """The text without its marker and its line breaks."""
        marker = _MARKER.match(self.text) if self.kind in ("list_item", "blockquote") else None
        return " ".join(self.text[marker.end() if marker else 0 :].split())

    @property
    def is_comment(self) -> bool:
        return self.text.startswith("<!--") and self.text.endswith("-->")

    @property
    def is_stressed(self) -> bool:
        return self.kind != "fence" and bool(_QUOTE.search(self.text))

    @cached_property
    def is_rule(self) -> bool:
        titles = (heading.title for heading in self.headings if heading.level > 1)
        placed = any(map(_RULES_TITLE.search, titles)) or (self.lead and self.lead.is_rule)
        return bool(placed or self.is_stressed or rules_in(self.text))


class Document:
    def __init__(self, text: str) -> None:
        self._raw: list[str] = _LINE.findall(text)
        self.lines = [line.rstrip("\r\n") for line in self._raw]
        self.newline = (self._raw[0][len(self.lines[0]) :] if self._raw else "") or "\n"
        self.conflicts = _conflicts(self.lines)
        self.headings: list[Heading] = []
        self.entries: list[Entry] = []
        # The line that opens a code fence or a comment which nothing closes.
        self.unclosed: int | None = None
        self._parse()

    def section(self, title: str) -> Heading | None:
        wanted = title.casefold().split()
        sections = (heading for heading in self.headings if heading.level == 2)
        return next((s for s in sections if s.title.casefold().split() == wanted), None)

    def body(self, section: Heading, subsections: bool) -> range:
        """The lines under the heading, up to the last that is not blank."""
        start = section.lines.stop
        later = (h for h in self.headings if h.lines.start >= start)
        ends = (h.lines.start for h in later if not subsections or h.level <= section.level)
        return self._trimmed(start, next(ends, len(self.lines)))

    def edited(self, drop: Container[int] = (), at: int = 0, insert: Sequence[str] = ()) -> str:
        """The text without some lines and with others before line `at`; the rest is as it was."""
        lines = list(self._raw)
        open_ended = bool(lines) and lines[-1] == self.lines[-1]
        if open_ended:
            lines[-1] += self.newline
        lines = ["" if number in drop else line for number, line in enumerate(lines)]
        lines[at:at] = [line + self.newline for line in insert]
        text = "".join(lines)
        return text.removesuffix("\n").removesuffix("\r") if open_ended else text

    def extended(self, lines: Sequence[str]) -> str:
        """The text with these lines at its end."""
        return self.edited(at=len(self.lines), insert=lines)

    def _parse(self) -> None:
        hidden = {number for conflict in self.conflicts for number in conflict}
        has_two_rules = self.lines[:1] == ["---"] and "---" in self.lines[1:]
        if has_two_rules and ": " in self.lines[1]:
            hidden.update(range(self.lines.index("---", 1) + 1))  # Front matter.
        lines = ["" if number in hidden else line for number, line in enumerate(self.lines)]
        # A last heading is added: a block that swallows it would swallow a new entry too.
        tokens = _parser().parse("\n".join([*lines, "", "# end"]))
        above: tuple[Heading, ...] = ()
        lead = None
        for index, token in enumerate(tokens):
            kind = token.type.removesuffix("_open")
            is_outermost = token.level == (kind == "list_item") and not kind.endswith("_list")
            if not token.map or not is_outermost:
                continue
            start, stop = token.map
            if start >= len(lines) or kind == "hr":
                continue
            if stop > len(lines) + 1:
                self.unclosed = start
            span = self._trimmed(start, min(stop, len(lines)))
            if kind == "heading":
                heading = Heading(tokens[index + 1].content, int(token.tag[1]), span)
                above = (*(h for h in above if h.level < heading.level), heading)
                self.headings.append(heading)
                lead = None
            else:
                text = "\n".join(lines[span.start : span.stop])
                entry = Entry(kind, text, span, above, lead if kind == "list_item" else None)
                self.entries.append(entry)
                introduces = kind == "paragraph" and text.rstrip("*_ ").endswith((":", "："))
                lead = entry if introduces else entry.lead

    def _trimmed(self, start: int, stop: int) -> range:
        while stop > start and not self.lines[stop - 1].strip():
            stop -= 1
        return range(start, stop)


def _conflicts(lines: list[str]) -> list[range]:
    """Both sides of each merge conflict. One that never ends takes the rest of the file."""
    found = []
    start = None
    for number, line in enumerate(lines):
        marker = _CONFLICT.match(line)
        if not marker:
            continue
        if start is None:
            start = number
        if not marker[1]:
            found.append(range(start, number + 1))
            start = None
    return found if start is None else [*found, range(start, len(lines))]


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt, rules_block

    parser = MarkdownIt("commonmark").disable(["inline", "text_join", "reference"])
    ended = ["paragraph", "blockquote"]  # the blocks that a list or a quote can end
    parser.block.ruler.at("list", _shallow(rules_block.list_block), {"alt": ended})
    parser.block.ruler.at("blockquote", _shallow(rules_block.blockquote), {"alt": [*ended, "list"]})
    parser.parse("- >")  # It compiles its rules on first use, which threads must not share.
    return parser


def _shallow(rule: _Rule) -> _Rule:
    """The rule, but deep inside an entry it opens no block. Only the entry's own lines matter.

    Each level costs time, and at its own limit the parser drops the rest of the file.
    """

    def limited(state: "StateBlock", start: int, end: int, only_asks: bool) -> bool:
        return (only_asks or state.level < _DEEPEST) and rule(state, start, end, only_asks)

    return limited
