"""Edits to results that the model has not seen yet. They cost neither cache nor reasoning."""

from __future__ import annotations

import re
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from satchel.base.notices import HISTORY_MARK
from satchel.base.settings import Context
from satchel.context import markers
from satchel.context.items import Act, Exchange, Step, exchanges
from satchel.context.originals import Originals
from satchel.distill import distill
from satchel.text.clip import line_count
from satchel.text.tokens import count

if TYPE_CHECKING:  # a hook that shortens a result has no time to load pydantic
    from satchel.context.edits import Edits

# A look-up costs a whole request, so a smaller saving than this is not worth the risk of one.
_LEAST_SAVING = 600
_MOSTLY_ROUTINE = 0.5
# Output that is not routine may all be wanted. It is sampled only at this multiple of the limit.
_TOO_MUCH_TO_READ = 2
_TOO_MUCH_DATA = 4  # the same, for records and tables
_SAMPLE_CHARS_PER_TOKEN = 3
ASKED_AGAIN_WITHIN = 3  # steps
_LINE_NUMBER = re.compile(r"^ *(\d{1,7})[:\t]", re.MULTILINE)
_OWN_RECALL = re.compile(r"^\S*satchel\S*recall\b|satchel'? (recall|handover)\b", re.IGNORECASE)


def reads_archive(exchange: Exchange, folder: str) -> bool:
    """Whether the call fetches what Satchel has kept. Other programs have a `recall` too."""
    if folder in exchange.call.text or _OWN_RECALL.search(exchange.action.label):
        return True
    is_own_tool = exchange.call.name.endswith(("recall", "memory"))
    return is_own_tool and exchange.result.text.startswith((folder, HISTORY_MARK))


def is_look_up(step: Step, folder: str) -> bool:
    """Whether the step did nothing but fetch what was hidden."""
    return bool(step.exchanges) and all(reads_archive(e, folder) for e in step.exchanges)


def is_exempt(exchange: Exchange, options: Context) -> bool:
    """Whether the result must stay as it came, on entry and at every cut."""
    names = {name.lower() for name in options.never_clear}
    return (
        exchange.call.fixed
        or exchange.result.fixed
        or bool(exchange.outcome.user_words)
        or exchange.call.name.lower() in names
        or (exchange.action.act is Act.SKILL and not exchange.outcome.failed)
    )


def shrinks(options: Context) -> bool:
    return options.shrink_on_entry and not options.is_lossless


def new_forms(
    steps: list[Step], edits: Edits, options: Context, originals: Originals
) -> dict[str, str]:
    """The texts that the model gets in place of the newest results, by their keys."""
    texts = {}
    for exchange in steps[-1].exchanges:
        text = None
        if exchange.outcome.unchanged:
            text = restore(exchange, steps, edits)
        elif shrinks(options) and not _asked_again(exchange, steps, edits):
            text = shrink(exchange, options, originals)
        if text:
            texts[exchange.result.key] = text
    return texts


def restore(stub: Exchange, steps: list[Step], edits: Edits) -> str | None:
    """The content behind a client's "you have this file already", if the model lacks it."""
    paths = set(stub.action.paths)
    on_file = [
        call
        for call in exchanges(steps)
        if (call.shows_file or call.changes_files) and paths.intersection(call.action.paths)
    ]
    shown = [call for call in on_file if not edits.hides(steps[call.step])]
    for call in reversed(on_file):
        if call.changes_files:
            break
        if call.action == stub.action:
            later = (e for e in exchanges(steps[call.step :]) if e.action == stub.action)
            in_view = (
                edits.texts.get(e.result.key, e.result.text)
                for e in later
                if not edits.hides(steps[e.step])
            )
            is_in_view = any(call.result.text in text for text in in_view)
            return None if is_in_view else markers.read_again(stub, call.result.text)
    is_whole = len(shown) == len(on_file) and not any(e.result.key in edits.texts for e in shown)
    return None if is_whole else markers.read_anew(stub)


def shrink(exchange: Exchange, options: Context, originals: Originals) -> str | None:
    """A shorter form of a new result, where that is likely to pay."""
    result = exchange.result
    action = exchange.action
    if (
        is_exempt(exchange, options)
        or result.attachments
        or reads_archive(exchange, originals.folder)
    ):
        return None
    trial = Originals(originals.folder)
    if _shows_a_log(exchange):
        text = _long_output(exchange, options, trial)
    elif action.act in (Act.READ, Act.DIFF):
        text = None if action.span else _long_file(exchange, options, trial)
    elif action.act in (Act.RUN, Act.POLL, Act.SEARCH, Act.OTHER):
        text = _long_output(exchange, options, trial)
    else:
        text = None
    if text is None or result.tokens - count(text) < min(_LEAST_SAVING, result.tokens // 2):
        return None
    originals.pointer(result)
    return text


def _asked_again(exchange: Exchange, steps: list[Step], edits: Edits) -> bool:
    """Whether the agent repeats a call whose result it was just given in part, and so wants it all.

    After an edit the same command is a new run, and each poll of a job brings new output.
    """
    recent = exchanges(steps[max(0, exchange.step - ASKED_AGAIN_WITHIN) : exchange.step])
    for earlier in reversed(recent) if exchange.action.act is not Act.POLL else ():
        if earlier.action == exchange.action and earlier.result.key in edits.on_entry:
            return True
        if earlier.changes_files and exchange.action.act not in (Act.READ, Act.DIFF):
            break
    return False


def _shows_a_log(exchange: Exchange) -> bool:
    """A whole log printed through the shell is output, whatever its file is called."""
    action = exchange.action
    if action.act is not Act.READ or action.span or not action.label.startswith("$"):
        return False
    plain = all(PurePosixPath(path).suffix.lower() in ("", ".txt") for path in action.paths)
    return plain and distill(exchange.result.text).kind in ("log", "tests")


def _long_file(exchange: Exchange, options: Context, originals: Originals) -> str | None:
    if exchange.outcome.failed or len(exchange.action.paths) > 1:
        return None
    if line_count(exchange.result.text) <= options.max_file_lines:
        return None
    return markers.first_part(exchange, originals, options.max_file_lines)


def _long_output(exchange: Exchange, options: Context, originals: Originals) -> str | None:
    result = exchange.result
    lines = line_count(result.text)
    if result.tokens <= options.max_inline_tokens and lines <= options.max_tool_output_lines:
        return None
    distilled = distill(result.text, _SAMPLE_CHARS_PER_TOKEN * options.max_inline_tokens)
    is_lines_of_a_file = lines <= options.max_file_lines and _is_numbered_range(result.text)
    if distilled.kind in ("code", "diff") or is_lines_of_a_file:
        return None
    is_data = distilled.kind in ("json", "data")
    flood = (
        result.tokens
        > (_TOO_MUCH_DATA if is_data else _TOO_MUCH_TO_READ) * options.max_inline_tokens
    )
    routine = distilled.routine >= _MOSTLY_ROUTINE and exchange.action.act is not Act.SEARCH
    return markers.sample(exchange, originals, distilled.text) if routine or flood else None


def _is_numbered_range(text: str) -> bool:
    """Whether most lines open with a number, and those count up, as `awk` prints part of a file."""
    numbers = _LINE_NUMBER.findall(text)
    if 2 * len(numbers) <= line_count(text):
        return False
    return int(numbers[-1]) - int(numbers[0]) + 1 == len(numbers)
