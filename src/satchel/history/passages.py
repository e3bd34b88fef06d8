"""Cuts a conversation into the passages that the index holds, with no secret in them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import redact_secret

from satchel.context import entry
from satchel.context.items import Item, Kind, Step
from satchel.context.originals import file_name
from satchel.history.records import Record
from satchel.text.clip import one_line
from satchel.text.secrets import MASK, Secrets, mask

# Up to 400 characters, which end with the text, a paragraph, a line or a word if they can.
_PASSAGE = re.compile(r".{1,400}\Z|.{200,400}\n\n|.{100,400}\n|.{100,400}\s|.{400}", re.DOTALL)
_ABOUT_CHARS = 60
_NO_LIMITS = redact_secret.WholeInputLimits(max_input_bytes=2**32, max_findings=2**32)
_SPEAKERS = {
    Kind.TYPED: "user",
    Kind.USER_ACTION: "result",  # it holds what the user's command printed
    Kind.SAID: "assistant",
    Kind.SUMMARY: "summary",
    Kind.CALL: "call",
    Kind.RESULT: "result",
    Kind.OUTPUT: "result",
    Kind.NOTICE: "notice",
    Kind.OTHER_INPUT: "notice",
}


class Passage(NamedTuple):
    """Its fields are columns of the index."""

    step: int
    part: int  # its place in the step
    time: float
    speaker: str
    about: str  # the call that it is the result of
    file: str  # the name that its whole text has, if that is in the archive
    line: int  # where it starts in that text
    text: str


def without_secrets(text: str, secrets: Secrets) -> str:
    """The text with these keys masked, and every well-known form of key. Lines keep their place."""
    text = mask(text, secrets)
    parts = []
    end = 0
    for found in redact_secret.scan(text, limits=_NO_LIMITS):
        parts += [text[end : found.start], MASK, "\n" * text.count("\n", found.start, found.end)]
        end = found.end
    return "".join([*parts, text[end:]])


def passages_of(record: Record, archive: str, noted: float) -> Iterator[Passage]:
    """`archive` is the folder of all archives. `noted` is the time to give the model's notes."""
    for step in record.steps:
        part = 0
        for item, speaker, about in _told(step, archive):
            whole = item.words if item.kind in (Kind.TYPED, Kind.OTHER_INPUT) else item.text
            time = record.times[item]
            is_result = item.kind is Kind.RESULT
            file = record.files[item] or (file_name(whole.encode()) if is_result else "")
            about = one_line(without_secrets(about, record.secrets), _ABOUT_CHARS) if about else ""
            for line, text in _pieces(without_secrets(whole, record.secrets)):
                yield Passage(step.number, part, time, speaker, about, file, line, text)
                part += 1
    for note in record.notes:
        words = without_secrets(f"{note.findings}\n{note.outlook}", record.secrets)
        for part, (line, text) in enumerate(_pieces(words)):
            yield Passage(note.step, part, noted, "note", "", "", line, text)


def _told(step: Step, archive: str) -> Iterator[tuple[Item, str, str]]:
    """The items worth finding, each with its speaker and its call.

    A search of the history is left out with what it found, which would else outlive an erasure.
    """
    calls = {item.call_id: item for item in step.reply if item.kind is Kind.CALL}
    may_search = any(
        "satchel" in call.text or archive in call.text or call.name.endswith(("recall", "memory"))
        for call in calls.values()
    )
    searches = [e for e in step.exchanges if entry.reads_archive(e, archive)] if may_search else []
    left_out = {item for exchange in searches for item in (exchange.call, exchange.result)}
    for item in step:
        call = calls.get(item.call_id) if item.kind is Kind.RESULT else None
        if item.kind in _SPEAKERS and item not in left_out:
            yield item, "error" if item.failed else _SPEAKERS[item.kind], call.text if call else ""


def _pieces(text: str) -> Iterator[tuple[int, str]]:
    """Each with the number of its first line."""
    line = 1
    for piece in _PASSAGE.findall(text):
        if not piece.isspace():
            yield line, piece
        line += piece.count("\n")
