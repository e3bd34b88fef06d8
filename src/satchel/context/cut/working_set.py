"""Chooses the files and results that stay: those that the unfinished work is likeliest to need.

Each passage of a file, and each other result, gets a worth, which falls with its age. The best are
kept until the allowance is spent or the next is worth less than it costs to carry.
"""

import math
import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from satchel.context import entry, markers
from satchel.context.cut.selection import Copy, Selection
from satchel.context.facts.files import File
from satchel.context.facts.passages import Passage
from satchel.context.items import Act, Exchange, Item, Kind
from satchel.text.terms import search_terms

_FRESH_STEPS = 8  # worth halves over the first so many steps
_STEPS_PER_TURN = 5  # a message from the user ages all before it by so many steps
_NARROW_LINES = 150  # a read of more lines says less about which of them matter
_SMALL_RESULT = 400  # tokens; likewise for a larger result
# What multiplies a worth.
_EDITED_FILE = 8.0
_EDITED_PASSAGE = 2.0
_IN_FOCUS = 20.0
_READ_THIS_TURN = 3.0
_SEARCH_HITS = 1.0
_OTHER_RESULT = 0.6
_LATER_READS = 1.5  # what reading a kept token until the next cut costs, in fresh input tokens
_LOOK_UP_SCALE = 290  # sets how worth compares with `look_up_tokens`
_HEADING_TOKENS = 40
_MOST_FILES = 60  # that are looked at for copies


class _Candidate(NamedTuple):
    worth: float
    thing: Exchange | Item | Passage  # a result, a long notice, or lines of this file:
    file: File | None = None


def keep_specification(selection: Selection) -> None:
    """Keeps whole the files that the user named for the task, and that have not been edited."""
    history = selection.inputs.history
    unedited = [file for file in history.files.all if not file.changes]
    for turn in reversed(history.task):
        named = [file for file in unedited if _names(turn.request, file)][:_MOST_FILES]
        for file in named:
            passages = _unseen_passages(selection, file)
            if sum(passage.tokens for passage in passages) <= selection.room:
                for passage in passages:
                    _keep_passage(selection, file, passage, room=math.inf)
        if named:
            return


def keep_recent_steps(selection: Selection, allowance: int) -> None:
    """Keeps the latest steps whole. Lines of files are shown once, wherever their file is."""
    limit = selection.total + min(allowance, selection.room)
    for step in reversed(selection.steps[-selection.inputs.options.history_keep_rounds : -1]):
        cost = selection.step_cost(step.number)
        if selection.total + cost > limit or selection.holds_an_old_file(step):
            return
        if not step.exchanges:
            selection.keep(step.number)
        for exchange in step.exchanges:
            if not _has_copies(selection, exchange):
                selection.keep_result(exchange, limit - selection.total)
            elif selection.total + cost + exchange.result.tokens <= limit:
                selection.keep(step.number)
                _keep_lines_from(selection, exchange)
        for notice in (item for item in step.inputs if item.kind is Kind.NOTICE):
            selection.keep_notice(notice, limit - selection.total)


def _has_copies(selection: Selection, exchange: Exchange) -> bool:
    """Whether the result is lines of files, which a cut shows in copies of those files."""
    if exchange.outcome.parts:
        return True
    return bool(selection.inputs.history.disk and exchange.shows_file and exchange.action.ranges)


def _keep_lines_from(selection: Selection, read: Exchange) -> None:
    for file in selection.inputs.history.files.of(read):
        for passage in _unseen_passages(selection, file):
            if any(line.source is read for line in passage.lines):
                _keep_passage(selection, file, passage, room=math.inf)


def keep_likeliest(selection: Selection, allowance: int, look_up_tokens: float) -> None:
    limit = selection.total + min(allowance, selection.room)
    least = _LOOK_UP_SCALE * (selection.inputs.write_price + _LATER_READS) / look_up_tokens
    candidates = [*_passages(selection, least), *_results(selection), *_notices(selection)]
    for worth, thing, file in sorted(candidates, key=lambda candidate: -candidate.worth):
        room = limit - selection.total
        if worth < least or room <= 0:
            return
        if isinstance(thing, Exchange):
            selection.keep_result(thing, room)
        elif isinstance(thing, Item):
            selection.keep_notice(thing, room)
        elif file:
            _keep_passage(selection, file, thing, room)


def _passages(selection: Selection, least: float) -> Iterator[_Candidate]:
    inputs = selection.inputs
    files = inputs.history.files.all if inputs.focus else inputs.history.files_in_hand
    for file in files[:_MOST_FILES]:
        worth_of = cache(partial(_worth_of_source, selection, file))
        if not inputs.focus and max(map(worth_of, file.touches)) < least:
            continue
        for passage in _unseen_passages(selection, file):
            worth = max(worth_of(line.source) for line in passage.lines)
            if inputs.focus:
                lines = (line.text for line in passage.lines)
                worth *= _focus(selection, "\n".join([file.path, *lines]))
            yield _Candidate(worth, passage, file)


def _worth_of_source(selection: Selection, file: File, source: Exchange) -> float:
    """The worth of the lines that this call was the last to read or write."""
    age = math.sqrt(_age(selection, source.step) * _age(selection, file.touches[-1].step))
    lines = source.result.text.count("\n") if source.shows_file else 0
    lines += sum(change.new.count("\n") for change in source.action.changes)
    worth = _freshness(age) * min(1, _NARROW_LINES / max(1, lines))
    if file.changes or not source.shows_file:
        worth *= _EDITED_FILE
    elif not selection.inputs.history.turns_since(source.step):
        worth *= _READ_THIS_TURN
    if not source.shows_file:
        worth *= _EDITED_PASSAGE
    return worth * selection.inputs.profile.favour(source)


def _results(selection: Selection) -> Iterator[_Candidate]:
    inputs = selection.inputs
    labels = set[str]()
    for exchange in reversed(inputs.history.exchanges):
        action = exchange.action
        result = exchange.result
        repeated = action.label in labels and action.act is not Act.POLL
        labels.add(action.label)
        told_elsewhere = _has_copies(selection, exchange) or action.act in (Act.TODO, Act.TASK)
        outdated = exchange.shows_file and inputs.history.files.changes_after(exchange)
        unfinished = exchange.outcome.running or exchange.outcome.failed
        is_old_news = repeated or outdated or told_elsewhere
        has_a_rule_of_its_own = unfinished or action.changes
        if is_old_news or has_a_rule_of_its_own:
            continue
        worth = _SEARCH_HITS if action.act is Act.SEARCH else _OTHER_RESULT
        worth *= _freshness(_age(selection, exchange.step)) * _focus(selection, result.text)
        tokens = result.tokens + exchange.call.tokens  # its call has to be kept with it
        worth *= min(1, math.sqrt(_SMALL_RESULT / tokens)) * result.tokens / tokens
        yield _Candidate(worth * inputs.profile.favour(exchange), exchange)


def _notices(selection: Selection) -> Iterator[_Candidate]:
    """What jobs have reported, and other long notices."""
    for step in selection.steps:
        reports = {report.item for report in step.meaning.reports}
        for item in (item for item in step.inputs if item.kind is Kind.NOTICE):
            if item in reports or item.tokens > _SMALL_RESULT:
                worth = _OTHER_RESULT * _freshness(_age(selection, step.number))
                yield _Candidate(worth * _focus(selection, item.text), item)


def _age(selection: Selection, step: int) -> int:
    history = selection.inputs.history
    return 1 + history.now - step + _STEPS_PER_TURN * history.turns_since(step)


def _freshness(age: float) -> float:
    return _FRESH_STEPS / (_FRESH_STEPS + age)


def _focus(selection: Selection, text: str) -> float:
    terms = selection.inputs.focus_terms
    return _IN_FOCUS if terms and not terms.isdisjoint(_terms_of(text)) else 1.0


def _terms_of(text: str) -> list[str]:
    return search_terms(text.replace("_", " "))


def _names(request: str, file: File) -> bool:
    name = re.escape(file.name)
    return file.name.lower() in request.lower() and bool(
        re.search(rf"(?<![A-Za-z0-9_-]){name}(?![A-Za-z0-9_-])", request, re.IGNORECASE)
    )


def _unseen_passages(selection: Selection, file: File) -> list[Passage]:
    """The file's passages, less those that a result which stays as it came shows already."""
    shown = {source for source in file.touches if source in selection.forms and source.shows_file}
    return [
        passage
        for passage in selection.inputs.text_of(file).passages
        if not (shown and all(line.source in shown for line in passage.lines))
    ]


def _keep_passage(selection: Selection, file: File, passage: Passage, room: float) -> None:
    copy = selection.copies.get(file)
    carrier = copy.carrier if copy else _carrier(selection, file)
    if carrier is None or (copy and passage in copy.passages):
        return
    is_in_a_call = _is_in_a_write(selection, passage, carrier)
    size = 0 if is_in_a_call else passage.tokens + (0 if copy else _HEADING_TOKENS)
    cost = size + selection.step_cost(carrier.step)
    is_within_its_share = room == math.inf or selection.has_room("files", cost)
    if cost <= room and is_within_its_share:
        selection.keep(carrier.step)
        selection.spent["files"] += size
        if size:
            selection.copies.setdefault(file, Copy(carrier)).passages.add(passage)


def _is_in_a_write(selection: Selection, passage: Passage, carrier: Exchange) -> bool:
    """Whether a call that stays spells the whole passage out, so that a copy would repeat it."""
    source = passage.lines[0].source
    stays = source is carrier or source.step in selection.kept
    wrote_it_all = all(line.source is source for line in passage.lines)
    return stays and wrote_it_all and source.action.act is Act.WRITE


def _carrier(selection: Selection, file: File) -> Exchange | None:
    """The call on this file whose result will show it: a cheap one, and of those the latest."""

    def fitness(exchange: Exchange) -> tuple[int, int]:
        cost = selection.step_cost(exchange.step)
        return -(cost // (2 * markers.TOKENS)), exchange.step

    return max((e for e in file.touches if _can_carry(selection, e)), key=fitness, default=None)


def _can_carry(selection: Selection, exchange: Exchange) -> bool:
    if entry.is_exempt(exchange, selection.inputs.options):
        return False
    if exchange.changes_files:
        return exchange.result.tokens <= 10 * markers.TOKENS
    return not exchange.result.attachments and exchange not in selection.forms
