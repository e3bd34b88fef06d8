"""Edits to results that the model has not seen yet. They cost neither cache nor reasoning."""

import re
from pathlib import PurePosixPath

from satchel.context import files, markers
from satchel.context.edits import Edits
from satchel.context.items import Act, Exchange, Step, exchanges
from satchel.context.originals import Originals
from satchel.distill import distill
from satchel.settings import Context
from satchel.text.excerpts import line_count
from satchel.text.tokens import count

# A look-up costs a whole request, so a smaller saving than this is not worth the risk of one.
_LEAST_SAVING = 600
_MOSTLY_ROUTINE = 0.5
# Output that is not routine may all be wanted. It is sampled only at this multiple of the limit.
_TOO_MUCH_TO_READ = 2
_SAMPLE_CHARS_PER_TOKEN = 3
ASKED_AGAIN_WITHIN = 3  # steps


def reads_archive(exchange: Exchange, folder: str) -> bool:
    recalls = re.search(
        r"^\S*satchel\S*recall\b|satchel recall", exchange.action.label, re.IGNORECASE
    )
    return folder in exchange.call.text or bool(recalls) or exchange.call.name == "recall"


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


def restore(stub: Exchange, steps: list[Step], edits: Edits) -> str | None:
    """The content behind a client's "unchanged since the last read", if the model lacks it."""
    source = None
    for earlier in reversed(exchanges(steps[: stub.step])):
        if earlier.action.paths != stub.action.paths:
            continue
        hidden = steps[earlier.step].key in edits.folded
        text = edits.texts.get(earlier.result.key)
        if earlier.outcome.unchanged and text and not hidden:
            source = source or earlier
        elif earlier.shows_file and earlier.action.span == stub.action.span:
            restored = edits.texts.get(source.result.key, "") if source else ""
            whole = not hidden and (text is None or earlier.result.text in text)
            if whole or earlier.result.text in restored:
                return None
            return markers.read_again(stub, earlier)
    return None


def shrink(exchange: Exchange, options: Context, originals: Originals) -> str | None:
    """A shorter form of a new result, where that is likely to pay."""
    result, action = exchange.result, exchange.action
    if is_exempt(exchange, options) or result.media or reads_archive(exchange, originals.folder):
        return None
    trial = Originals(originals.folder)
    if _shows_a_log(exchange):
        text = _long_output(exchange, options, trial)
    elif action.act in (Act.READ, Act.DIFF):
        text = None if action.span else _long_file(exchange, options, trial)
    elif action.act in (Act.RUN, Act.SEARCH, Act.OTHER):
        text = _long_output(exchange, options, trial)
    else:
        text = None
    if text is None or result.tokens - count(text) < min(_LEAST_SAVING, result.tokens // 2):
        return None
    originals.pointer(result)
    return text


def asked_again(exchange: Exchange, steps: list[Step], edits: Edits) -> bool:
    """Whether the agent repeats a read that it was just given in part, and so wants all of it."""
    return exchange.action.act in (Act.READ, Act.DIFF) and any(
        earlier.action == exchange.action and earlier.result.key in edits.on_entry
        for earlier in exchanges(steps[max(0, exchange.step - ASKED_AGAIN_WITHIN) : exchange.step])
    )


def _shows_a_log(exchange: Exchange) -> bool:
    """A whole log printed through the shell is output, whatever its file is called."""
    action = exchange.action
    if action.act is not Act.READ or action.span or not action.label.startswith("$"):
        return False
    plain = all(PurePosixPath(path).suffix.lower() in ("", ".txt") for path in action.paths)
    return plain and distill(exchange.result.text).kind in ("log", "tests")


def _long_file(exchange: Exchange, options: Context, originals: Originals) -> str | None:
    copy = files.copy_of(exchange)
    if len(copy.code) <= options.max_file_lines or exchange.outcome.failed:
        return None
    if len(exchange.action.paths) > 1:
        return None  # line numbers would be those of no file
    return markers.first_part(exchange, originals, copy, options.max_file_lines)


def _long_output(exchange: Exchange, options: Context, originals: Originals) -> str | None:
    result = exchange.result
    lines = line_count(result.text)
    if result.tokens <= options.max_inline_tokens and lines <= options.max_tool_output_lines:
        return None
    distilled = distill(result.text, _SAMPLE_CHARS_PER_TOKEN * options.max_inline_tokens)
    if distilled.kind in ("code", "diff"):
        return None
    flood = result.tokens > _TOO_MUCH_TO_READ * options.max_inline_tokens
    routine = distilled.routine >= _MOSTLY_ROUTINE and exchange.action.act is not Act.SEARCH
    return markers.sample(exchange, originals, distilled.text) if routine or flood else None
