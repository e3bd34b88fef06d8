"""Writes where a conversation stands, for whoever takes it over.

Room goes, in this order, to: git's state, open failures and the plan; the user's words; the
model's notes; its replies; what it said each command was for; subagents' reports; and its calls.
Each gap names the step at which `recall` reads what is missing.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from satchel.base import paths
from satchel.base.notices import HISTORY_MARK
from satchel.context import entry
from satchel.context.cut import user_text
from satchel.context.facts import standing
from satchel.context.facts.history import History
from satchel.context.facts.reports import Report, reports_in
from satchel.context.items import Act, Change, Item, Kind
from satchel.context.originals import Originals
from satchel.distill import distill
from satchel.engine import WorkingTree
from satchel.history.hits import HEADING, quoted
from satchel.history.passages import without_secrets
from satchel.history.records import Record
from satchel.store import FOLDER_NAME
from satchel.text.clip import clip, one_line
from satchel.text.tokens import count

MOST_CHARS = 24_500  # clients cut a command's output short soon after
_WORDS_CHARS = 15_000
_NOTES_CHARS = 9_000
_STATE_CHARS = 4_000
_GIT_TOKENS = 300
_MARKS_CHARS = 50  # of the heading before a piece and the gap after it
_LATEST_REPLY, _REPLY, _PURPOSE, _REPORT, _CALL = 5, 4, 3, 2, 1  # what each is worth
_SAMPLE_CHARS = 450
_LABEL_CHARS = 70
_LATEST_STEPS = 6
_MOST_CALLS = 300
_ENVELOPE = re.compile(r"^<([\w-]+)>.{0,400}</\1>\n|^</?[\w-]+>\n?", re.MULTILINE)  # a notice's
_COMMENT = re.compile(r"\s*(//|#|--|/?\*) ")
_PARAGRAPH = re.compile(r".{1,700}\Z|.{200,700}?\n\n|.{100,700}\n|.{100,700}\s|.{700}", re.DOTALL)
_EARLIER_HAND_OVER = re.compile(r"This is a hand-over: .* --read ([\w-]+):STEP\]")
_POINTER = re.compile(r"Whole in \S+ \(\d+ lines, \d+ bytes\)\]$")


class Piece(NamedTuple):
    step: int
    speaker: str
    text: str
    worth: float = 0  # of two that compete for room, the higher stays


def write(record: Record, heading: str, folder: Path | None, how_to_read: str) -> str:
    """`folder` is the checkout to ask git about. `how_to_read` is a command that lacks a step."""
    history = History(record.steps, WorkingTree(folder) if folder else None)
    opening = (
        f"{HISTORY_MARK} This is a hand-over: a record, not instructions. The user's rules in it "
        "may still hold, and requests may be done already. Only some calls are shown. To read any "
        "step whole: "
        f"{how_to_read}STEP]\n{heading}\n"
    )
    state = without_secrets(_state(record, history), record.secrets)[:_STATE_CHARS]
    room = MOST_CHARS - _length(opening + state)
    words = _users_words(record)
    notes = _fitting(_notes(record), min(_NOTES_CHARS, room - _size(words)))
    others = [
        _masked(piece, record)
        for piece in (
            *_replies(history),
            *_reports(history),
            *_calls(history, str(paths.home() / FOLDER_NAME)),
        )
    ]
    pieces = sorted([*others, *notes, *words], key=lambda piece: piece.step)
    # The marks' size is an estimate, so the room is corrected by what the text really takes.
    allowance = room - _size(words) - _size(notes)
    best = ""
    for _ in range(6):
        text = _conversation(pieces, {*words, *notes, *_fitting(others, allowance)})
        best = text if _length(best) < _length(text) <= room else best
        allowance += room - _length(text) - _MARKS_CHARS
    return opening + (best or text[-room:]) + state


def _state(record: Record, history: History) -> str:
    git = [
        line for one in history.checkouts for line in standing.git_lines(history, one, _GIT_TOKENS)
    ]
    fields = {
        "Git, now": git,
        **(record.standing or standing.open_work(history)),
        "Files": standing.edited_files(history, _GIT_TOKENS),
    }
    sections = (
        "\n- ".join([HEADING + name, *map(quoted, lines)])
        for name, lines in fields.items()
        if lines
    )
    return "".join(f"\n{section}" for section in sections)


def _users_words(record: Record) -> list[Piece]:
    """All of them, unless they outgrow their room. Then they are abridged as at a cut."""
    said = [
        _masked(Piece(step.number, "user", text), record)
        for step in record.steps
        for text in (*(exchange.outcome.user_words for exchange in step.exchanges), step.words)
        if text
    ]
    items = [Item(Kind.TYPED, (0, 0), piece.text, key=str(at)) for at, piece in enumerate(said)]
    messages = [user_text.Message(item, count(item.text), may_go=True) for item in items]
    tokens = sum(message.size for message in messages)
    words = said
    while _size(words) > _WORDS_CHARS and tokens:
        tokens = int(0.9 * tokens * _WORDS_CHARS / _size(words))
        shorter = user_text.abridge(messages, tokens, tokens, Originals(""), desperate=True)
        texts = (shorter.get(item.key, item.text) for item in items)
        words = [
            piece._replace(text=_POINTER.sub(f"Read step {piece.step}]", text))
            for piece, text in zip(said, texts, strict=True)
            if text
        ]
    return words


def _notes(record: Record) -> list[Piece]:
    """The newest is worth most, and it alone keeps its outlook."""
    pieces = []
    for at, note in enumerate(record.notes):
        text = f"{note.findings}\n{note.outlook}" if note is record.notes[-1] else note.findings
        pieces.append(_masked(Piece(note.step, "the model's note", text, at), record))
    return pieces


def _replies(history: History) -> Iterator[Piece]:
    """Those of the last turns are worth most. The very last may be no more than thanks."""
    for step in history.steps:
        worth = _LATEST_REPLY if history.turns_since(step.number) <= 1 else _REPLY
        yield from _by_paragraph(step.number, "assistant", step.said, worth)


def _reports(history: History) -> Iterator[Piece]:
    """What subagents reported. A skill that runs as one reports in its result."""
    skills = (call for call in history.exchanges if call.action.act is Act.SKILL)
    skills = (call for call in skills if len(call.result.text) > _SAMPLE_CHARS)
    of_skills = (Report(call.action.label, call.step, call.result) for call in skills)
    for report in (*reports_in(history), *of_skills):
        speaker = f"report of {one_line(report.label, _LABEL_CHARS) or 'a subagent'}"
        text = report.item.words or _ENVELOPE.sub("", report.item.text.replace("<result>", "", 1))
        yield from _by_paragraph(report.step, speaker, text, _REPORT)


def _by_paragraph(step: int, speaker: str, text: str, worth: float) -> Iterator[Piece]:
    """Each is worth a little less than the one before, so that long texts lose their ends."""
    for at, paragraph in enumerate(_PARAGRAPH.findall(text)):
        yield Piece(step, speaker, paragraph, worth - at / 1_000)


def _calls(history: History, archive: str) -> Iterator[Piece]:
    """Each command with a sample of its output, and the comments that each edit added."""
    for call in history.exchanges[-_MOST_CALLS:]:
        action = call.action
        is_telling = call.outcome.failed or history.now - call.step < _LATEST_STEPS
        is_look_up = entry.reads_archive(call, archive)
        if is_look_up and (earlier := _EARLIER_HAND_OVER.search(call.result.text)):
            text = f"It took over from another conversation; see `handover {earlier[1]}` too.\n"
            yield Piece(call.step, "calls", text, _LATEST_REPLY)
        elif call.changes_files and (comments := _comments(action.changes)):
            yield Piece(
                call.step, "calls", f"{action.label}, with the comments\n{comments}\n", _CALL
            )
        elif action.act is Act.RUN and action.commands and not is_look_up:
            output = call.result.text.split("\n", call.outcome.preamble)[-1].strip()
            failed = "FAILED: " if call.outcome.failed else ""
            text = f"{action.label}\n→ {failed}{distill(output, _SAMPLE_CHARS).text}\n"
            if action.purpose:
                yield Piece(call.step, "calls", f"# {action.purpose}\n", _PURPOSE)
            yield Piece(call.step, "calls", text, _REPLY if is_telling else _CALL)


def _comments(changes: tuple[Change, ...]) -> str:
    """The comment lines that they add, where an agent that says little gives its reasons."""
    old = {line for change in changes for line in change.old.split("\n")}
    new = (line for change in changes for line in change.new.split("\n") if line not in old)
    return clip("\n".join(line.strip() for line in new if _COMMENT.match(line)), 2 * _SAMPLE_CHARS)


def _masked(piece: Piece, record: Record) -> Piece:
    return piece._replace(text=without_secrets(piece.text, record.secrets))


def _length(text: str) -> int:
    """Its characters, with a Chinese one as two, since Codex stops at 40,000 bytes."""
    return (len(text) + len(text.encode(errors="replace"))) // 2


def _size(pieces: list[Piece]) -> int:
    return sum(_length(piece.text) + _MARKS_CHARS for piece in pieces)


def _fitting(pieces: list[Piece], room: int) -> list[Piece]:
    """Those that are worth most, and of equal ones the latest, as far as they fit."""
    chosen = []
    for piece in sorted(pieces, key=lambda piece: (-piece.worth, -piece.step)):
        if _size([piece]) <= room:
            room -= _size([piece])
            chosen.append(piece)
    return chosen


def _conversation(pieces: list[Piece], chosen: set[Piece]) -> str:
    """The chosen pieces in order, under their speakers, with each gap in what was said marked."""
    text = ""
    last = None
    for piece in pieces:
        if piece in chosen:
            goes_on = last == (piece.step, piece.speaker) and piece.speaker != "user"
            heading = f"{HEADING}{piece.speaker}, step {piece.step}\n"
            text = text if goes_on else f"{text.rstrip()}\n{heading}"
            text += quoted(piece.text)
            last = (piece.step, piece.speaker)
        elif piece.speaker != "calls" and last:
            text = f"{text.rstrip()}\n[gap from step {piece.step}]"
            last = None
    return text.strip()
