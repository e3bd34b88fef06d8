"""What a text is, judged by the form of its lines and never by the command that made it."""

import re
from collections.abc import Callable
from typing import Literal

from satchel.distill._signals import Signal, is_client_header, noise_of, signal_of

Kind = Literal["tests", "log", "diff", "search", "listing", "json", "code", "data", "text"]

# Kinds whose lines are the content that was asked for: none is routine, and none is a failure.
QUOTED: tuple[Kind, ...] = ("diff", "search", "listing", "code")

_SAMPLE = 200
_GOLDEN = 0.6180339887  # its multiples spread evenly and never repeat

_HUNK = re.compile(r"@@+ -\d+(?:,\d+)? [-+]\d")
_DIFF_LINE = re.compile(r"[-+ ]|@@|diff |index |commit |Author: |Date: |new file|deleted file")
_HIT = re.compile(
    r"(?P<file>(?:[A-Z]:)?[\w./\\@~+\[\]()$-]*?(?:[/\\][\w.-]*[^\W\d]\w*|\.[A-Za-z]\w{0,9}|file))"
    r"(?::(?!:)(?:\d+:|(?! \S))|-\d+-)|\d+(?::(?!\d\d\b)|-(?!\d))|--$"
)
_JSON_LINE = re.compile(r'\s*+(?:\{?"[^"]*+": ?\S|"[^"]*+",?$|[\[\]{},]++$)')
_NUMBERED = re.compile(r" *+\d++(?:\t|→|\| )")
_ENTRY = re.compile(
    r"[-dlcbps][-rwxsStT]{9}[.+@]? |[│|  ]*+[├└|`](?:──|--) |[\d.]++[KMG]?\t\S++$"
    r"|(?:[ MADRU?]{2} )?[\w./\\@~+\[\]()-]++:?$| \S++ ++\| ++\d++ [-+]*+$"
)
_SOURCE = re.compile(
    r"\s*+(?:(?:def|class|import|from|return|if|elif|for|while|with|func|fn|pub|let|const|var|use"
    r"|export|package|type|public|private|async|await|raise|except|assert|case|echo|local)\b[ (]"
    r"|(?:else|try|finally|fi|done|end|then|pass):?$|//|/\*|\*[ /]|#include|#define|#!|@\w|\"\"\""
    r"|[})\]]|</?[a-zA-Z]|self\.|[\w.\[\]\"']++ (?:[-+:|]?=) |[\w.]++\(.*\)$|# )"
)
_SOURCE_ENDS = ("{", "}", ";", "(", ",", "[", "):")
LOG_LINE = re.compile(
    r"\W{0,2}(?:\d{4}[-/]\d\d[-/]\d\d|\d\d:\d\d:\d\d|[A-Z][a-z]{2} [ \d]\d \d\d:"
    r"|(?:INFO|DEBUG|WARN(?:ING)?|ERROR|TRACE|info|warn|error)\b)"
)


def kind_of(lines: list[str]) -> Kind:
    """The kind by form alone. It may yet prove to be data, or "text" a log or tests."""
    sample = [line[:200] for line in sample_of(lines, _SAMPLE)]
    if not sample:
        return "text"

    def share(test: Callable[[str], object]) -> float:
        return len(list(filter(test, sample))) / len(sample)

    if share(_DIFF_LINE.match) > 0.6 and _opens_as_diff(lines):
        return "diff"
    if share(_NUMBERED.match) > 0.6:
        return "code"
    if share(_JSON_LINE.match) > 0.9:
        return "json"
    if share(LOG_LINE.match) > 0.5 or share(noise_of) > 0.3:
        return "log"
    if any(_ends_a_command(line) for line in lines[-20:]):
        return "text"
    if share(_is_hit) > 0.6:
        return "search"
    if share(_ENTRY.match) > 0.8 and len(set(sample)) * 2 > len(sample):
        return "listing"
    if share(_is_source) > 0.4 and share(_is_report) < 0.03:
        return "code"
    return "text"


def sample_of(lines: list[str], size: int) -> list[str]:
    """Lines from all over the text. The step is uneven, or it could fall in with a pattern."""
    if len(lines) > size:
        places = sorted({int(turn * _GOLDEN % 1 * len(lines)) for turn in range(size)})
        lines = [lines[place] for place in places]
    return [line for line in lines if line.strip() and not is_client_header(line)]


def file_of(hit: str) -> str | None:
    """The file that a search hit names: "" if the search printed none, None if this is no hit."""
    match = _HIT.match(hit[:200])
    return match and (match["file"] or "")


def folder_of(entry: str) -> str | None:
    """The folder of an entry in a listing, or None if this is no entry."""
    if (depth := entry.find("── ")) >= 0:  # a drawn tree shows only the depth
        return str(depth)
    return entry.rstrip("/").rpartition("/")[0] if _ENTRY.match(entry[:200]) else None


def is_quoted(line: str, kind: Kind) -> bool:
    """Whether the line is content quoted from a file, as opposed to what a command reports."""
    if _NUMBERED.match(line) or _is_hit(line[:200]):
        return True
    return kind in QUOTED and line.startswith((" ", "\t", "+", "-", "#", "/*", "//"))


def _opens_as_diff(lines: list[str]) -> bool:
    """A hunk comes early, and not as part of a failed test's report."""
    for line in lines[:400]:
        if _HUNK.match(line) or line.startswith("diff --git "):
            return True
        if not line.startswith(" ") and signal_of(line) == Signal.CASE:
            return False
    return False


def _ends_a_command(line: str) -> bool:
    """A report of a failed command, after which file names and the like are part of a log."""
    quoted = line.startswith((" ", "\t")) or _is_hit(line[:200]) or _is_source(line[:200])
    return not quoted and not is_client_header(line) and signal_of(line) == Signal.EXIT


def _is_hit(line: str) -> bool:
    match = _HIT.match(line)
    if not match:
        return False
    # A compiler puts one space after the place. A search puts none, or the line's indentation.
    spaced = re.match(r"(?:\d+:)? \S", line[match.end() :])
    return not (spaced and signal_of(line) in (Signal.DIAGNOSTIC, Signal.WARNING))


def _is_source(line: str) -> bool:
    return line.endswith(_SOURCE_ENDS) or _SOURCE.match(line) is not None


def _is_report(line: str) -> bool:
    return (
        not line.startswith((" ", "\t"))
        and not _is_source(line)
        and signal_of(line) > Signal.LOGGED
    )
