"""The one path from input to result, for a string and for a stream."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

from satchel.distill._data import kind_and_table
from satchel.distill._json import distill_json, json_start
from satchel.distill._kinds import Kind
from satchel.distill._rank import rank
from satchel.distill._reader import CHUNK, even_chunks, sections, without_escapes
from satchel.distill._render import render
from satchel.distill._signals import Signal
from satchel.distill._survey import Survey
from satchel.text.clip import line_count

_MOST_KEPT = 40_000  # lines
_MOST_KEPT_CHARS = 4 * CHUNK
_MOST_JSON_CHUNKS = 4  # a longer document is treated as lines of text
_SHORT = 500  # characters of input that are not worth collapsing
# A verdict with one of these closes a build or a check, and not a test run.
_OF_A_BUILD = re.compile("build |found |checks|issues|problem|finished|compile|generated")


@dataclass(frozen=True)
class Distilled:
    text: str
    """Verbatim lines in their own order, and a marker for each gap."""
    kind: str
    """One of tests, log, diff, search, listing, json, code, data and text."""
    lines: int
    """The number of lines in the input."""
    routine: float
    """The share of the input, from 0 to 1, that is repetition or noise."""


def distill(text: str, max_chars: int = 7000) -> Distilled:
    """What matters in `text`, in at most `max_chars` characters and never more than came in."""
    return distill_pieces((text[at : at + CHUNK] for at in range(0, len(text), CHUNK)), max_chars)


def distill_stream(stream: TextIO, max_chars: int = 7000) -> Distilled:
    """As `distill`, in bounded memory. Open the stream with `newline=""`."""
    return distill_pieces(iter(lambda: stream.read(CHUNK), ""), max_chars)


def distill_pieces(pieces: Iterable[str], max_chars: int) -> Distilled:
    """As `distill_stream`, for a text that comes in pieces of any size."""
    if max_chars < 0:
        raise ValueError(f"max_chars must be 0 or more, not {max_chars}")
    chunks = even_chunks(pieces)
    opening = next(chunks)
    if not opening:
        return Distilled("", "text", 0, 0.0)

    held = [opening]
    start = json_start(without_escapes(opening[:2000]))
    if start is not None:
        held += islice(chunks, _MOST_JSON_CHUNKS)
        text = without_escapes("".join(held))
        if len(held) <= _MOST_JSON_CHUNKS and (shown := distill_json(text, start, max_chars)):
            return Distilled(shown, "json", line_count(text), 0.0)

    parts = sections(chain(held, chunks))
    first, redrawn = next(parts)
    survey = Survey(*kind_and_table(first))
    survey.add(first, redrawn)
    for lines, redrawn in parts:
        _thin(survey, max_chars)
        survey.add(lines, redrawn)

    kind = _final_kind(survey)
    routine = min(1.0, survey.routine_chars / max(1, survey.chars))
    budget = min(max_chars, len(opening) if len(opening) < CHUNK else survey.chars - 1)
    if len(opening) < CHUNK:
        whole = "\n".join(first) + ("\n" if opening.endswith("\n") else "")
        is_worth_keeping = len(whole) <= _SHORT or routine < 0.2 or kind == "data"
        if len(whole) <= budget and is_worth_keeping:
            return Distilled(whole, kind, survey.lines, routine)
    text = render(survey, rank(survey), budget)
    return Distilled(text, kind, survey.lines, routine)


def _thin(survey: Survey, max_chars: int) -> None:
    """Once too many lines are held, let go of all but the best few budgets' worth."""
    kept = survey.kept
    room = max(4 * max_chars, CHUNK // 8)
    held = sum(len(line.text) for line in kept)
    is_within_bounds = len(kept) < _MOST_KEPT and held < _MOST_KEPT_CHARS
    if held < 2 * room or is_within_bounds:
        return
    worth = rank(survey)
    best = []
    for index in sorted(range(len(kept)), key=worth.__getitem__, reverse=True):
        best.append(index)
        room -= min(len(kept[index].text), 1000) + 1
        if room < 0:
            break
    survey.kept = [kept[index] for index in sorted(best)]


def _final_kind(survey: Survey) -> Kind:
    if survey.kind not in ("text", "log"):
        return survey.kind
    verdicts = (line for line in survey.kept if line.signal in (Signal.PASSED, Signal.FAILED))
    if any(not _OF_A_BUILD.search(line.text.lower()) for line in verdicts):
        return "tests"
    reports = any(line.signal >= Signal.LOGGED for line in survey.kept)
    return "log" if reports or survey.routine_chars * 2 > survey.chars else survey.kind
