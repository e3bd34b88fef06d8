"""Writes where a conversation stands, for whoever takes it over.

Room goes, in this order, to: git's state, open failures and the plan; the user's words; the
model's notes; its replies, by paragraph; and the commands that it ran. Each gap names the place at
which `recall` reads what is missing.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from satchel.base.notices import HISTORY_MARK
from satchel.context.cut import user_text
from satchel.context.cut.conversation import line_on
from satchel.context.facts import standing
from satchel.context.facts.history import History
from satchel.context.items import Act, Item, Kind, Step
from satchel.context.originals import Originals
from satchel.engine import WorkingTree
from satchel.history.hits import HEADING, quoted
from satchel.history.passages import without_secrets
from satchel.history.records import Record
from satchel.text.tokens import count

MOST_CHARS = 23_000  # clients cut a command's output short at about 25,000
_WORDS_CHARS = 15_000
_NOTES_CHARS = 9_000
_STATE_CHARS = 4_000
_GIT_TOKENS = 300
_MARKS_CHARS = 50  # of the heading before a piece and the gap after it
_PARAGRAPH = re.compile(r".{1,700}\Z|.{200,700}?\n\n|.{100,700}\n|.{100,700}\s|.{700}", re.DOTALL)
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
        "may still hold, and requests may be done already. To fill a gap: "
        f"{how_to_read}STEP]\n{heading}\n"
    )
    state = without_secrets(_state(record, history), record.secrets)[:_STATE_CHARS]
    room = MOST_CHARS - len(opening) - len(state)
    words = _users_words(record)
    notes = _fitting(_notes(record), min(_NOTES_CHARS, room - _size(words)))
    others = [_masked(piece, record) for piece in (*_replies(history), *_commands(history))]
    pieces = sorted([*others, *notes, *words], key=lambda piece: piece.step)
    # The marks' size is an estimate, so the room is corrected by what the text really takes.
    allowance = room - _size(words) - _size(notes)
    best = ""
    for _ in range(6):
        text = _conversation(pieces, {*words, *notes, *_fitting(others, allowance)})
        best = text if len(best) < len(text) <= room else best
        allowance += room - len(text) - _MARKS_CHARS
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
    for step in history.steps:
        for at, text in enumerate(_PARAGRAPH.findall(step.said)):
            yield Piece(step.number, "assistant", text, _worth(history, step, at, text))


def _worth(history: History, step: Step, paragraph: int, text: str) -> float:
    return 1


def _commands(history: History) -> Iterator[Piece]:
    for call in history.exchanges:
        if call.action.act is Act.RUN and call.action.commands:
            yield Piece(call.step, "ran", line_on(call) + "\n", 0)


def _masked(piece: Piece, record: Record) -> Piece:
    return piece._replace(text=without_secrets(piece.text, record.secrets))


def _size(pieces: list[Piece]) -> int:
    return sum(len(piece.text) + _MARKS_CHARS for piece in pieces)


def _fitting(pieces: list[Piece], room: int) -> list[Piece]:
    """Those that are worth most, and of equal ones the latest, as far as they fit."""
    chosen = []
    for piece in sorted(pieces, key=lambda piece: (-piece.worth, -piece.step)):
        if _size([piece]) <= room:
            room -= _size([piece])
            chosen.append(piece)
    return chosen


def _conversation(pieces: list[Piece], chosen: set[Piece]) -> str:
    """The chosen pieces in order, under their speakers, with each gap in the replies marked."""
    text = ""
    last = None
    for piece in pieces:
        if piece in chosen:
            goes_on = last == (piece.step, piece.speaker) and piece.speaker != "user"
            heading = f"{HEADING}{piece.speaker}, step {piece.step}\n"
            text = text if goes_on else f"{text.rstrip()}\n{heading}"
            text += quoted(piece.text)
            last = (piece.step, piece.speaker)
        elif piece.speaker == "assistant" and last:
            text = f"{text.rstrip()}\n[gap from step {piece.step}]"
            last = None
    return text.strip()
