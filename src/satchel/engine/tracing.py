"""Describes a request for `stats`, `doctor` and the dashboard."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain, zip_longest

from satchel.account import cost_of_a_call
from satchel.context import entry, notes
from satchel.context.cut.selection import category
from satchel.context.edits import PACK_TAG, SEAM, Edits, Shown, view
from satchel.context.items import Act, Exchange, Item, Kind, Step, exchanges
from satchel.context.originals import ARCHIVE_FILE, Originals
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.latest_pages import latest_pages
from satchel.engine.position import RequestState, is_in_trial
from satchel.engine.reading.log import Log
from satchel.formats.clients import GENERIC
from satchel.formats.wire import ReplyState
from satchel.store import (
    CATEGORIES,
    TITLE_PAGE,
    Arrival,
    CutFigures,
    Entry,
    Page,
    Trace,
    digest,
)
from satchel.text.clip import counted, one_line
from satchel.text.tokens import count

_TITLE_CHARS = 100
_CALL_CHARS = 300  # a long path ends in its file's name
_LISTED_CALLS = 100


def trace(
    state: RequestState, now: Checkpoint, edits: Edits, reply: ReplyState
) -> tuple[Trace, dict[str, Page]]:
    """The request's trace, with its categories still in our tokens, and the pages new with it."""
    log = state.log
    last = log.steps[-1]
    before = state.match.checkpoint
    ratio = now.ratio or 1
    extends = _extends_last_view(state, now, edits)
    entries, sizes = _added_to_view(state, edits, extends=extends)
    page = digest(log.key, log.thinking_bindings[-1], *now.layers)
    head = digest(log.head_key, edits.guide + edits.deferred_note)
    pages = {page: Page(before.page if extends else "", entries)}
    is_chore = _is_chore(state)
    is_retry = state.match.exact and bool(before.page) and last.number > 0
    user_spoke = last.holds(Kind.TYPED) and not (is_chore or is_retry)
    title = _title(log, edits) if user_spoke else ""
    if title:
        pages[TITLE_PAGE] = Page("", (Entry("typed", "", title, 0),))
    if not is_chore:
        pages |= latest_pages(log, reply)
    if not extends or before.head != now.head:
        pages[head] = Page("", tuple(_head(log, edits)))
    arrivals = [_arrival(log, exchange, edits, state.folder, ratio) for exchange in last.exchanges]
    opening = log.fixed_tokens - log.head_tokens if last.number == 0 else 0  # system messages
    pause = state.request.now - before.time
    has_history = state.request.label and state.continues_the_work
    history = round(now.account.log_size * ratio) if has_history else 0
    outgrown = history if history > state.client_threshold else 0
    return Trace(
        step=last.number,
        categories={name: sizes[name] for name in CATEGORIES},
        arrivals=tuple(arrivals),
        user_spoke=user_spoke,
        side=is_chore,
        look_up=entry.is_look_up(last, state.folder),
        history=history,
        outgrown=outgrown if has_history else None,
        compaction=_compaction(state, now),
        first_token_seconds=reply.first_token_seconds,
        head=head,
        page=page,
        client=state.request.client.name,
        ratio=round(ratio, 3),
        added=round(ratio * (sum(item.tokens for item in last) - opening)),
        after_a_pause=bool(last.number and before.time) and pause >= state.model.cache_lifetime,
        pause="" if is_chore else state.pause_kind(has_answered=not reply.first_call),
        cut_figures=_cut_figures(state, now) if now.cut else None,
        files_read_again=_files_read_again(log.steps, state.match.edits),
        on_plan=bool(state.request.on_plan),
        plan_limits=reply.plan_limits,
        in_trial=is_in_trial(state.request.label, state.settings.context),
    ), pages


def _compaction(state: RequestState, now: Checkpoint) -> str:
    """Whether the client has just compacted, or would have by the estimate. See `Trace`."""
    if state.rules.restores_words:
        return "real"
    before = state.match.checkpoint.account
    has_grown = now.account.log_size >= before.log_size
    return "assumed" if has_grown and now.account.unmanaged_size < before.unmanaged_size else ""


def _extends_last_view(state: RequestState, now: Checkpoint, edits: Edits) -> bool:
    """Whether the view is the last one's page and one more step, with nothing rewritten."""
    last = state.log.steps[-1]
    follows = bool(state.match.checkpoint.page) and state.match.step == last.number - 1
    is_rewritten = now.cut or state.rules.starts_afresh or edits.drop_thinking_through == last.key
    return follows and not is_rewritten


def _added_to_view(
    state: RequestState, edits: Edits, *, extends: bool
) -> tuple[tuple[Entry, ...], Counter[str]]:
    """The entries of the request's page, and the size of its whole view by category."""
    log = state.log
    if extends:
        steps = log.steps[-1:]
        shown = view(steps, Edits(texts=edits.texts, notes=edits.notes))
        sizes = Counter(state.match.checkpoint.categories)
    else:
        steps = log.steps
        shown = view(steps, edits)[len(log.system_items) :]
        sizes = Counter()
    owners = {item: e for e in exchanges(steps) for item in (e.call, e.result)}
    for piece in shown:
        owner = owners.get(piece.item) if piece.item else None
        sizes[category(owner) if owner else "history"] += log.size_of(piece)
    sizes["head"] = state.head_size + log.size_of(Shown(None, edits.guide))
    sizes["head"] -= state.deferred_tokens(edits)
    entries = (*_entries(log, shown, owners, edits), *_folded(steps, edits), *_notes(shown, edits))
    return entries, sizes


def _is_chore(state: RequestState) -> bool:
    """Whether it is no step of the work. A client's one question with no tools is for a title."""
    is_one_off = len(state.log.steps) == 1 and not state.log.parsed.has_tools
    return state.is_side_request or (is_one_off and state.request.client.name != GENERIC)


def _title(log: Log, edits: Edits) -> str:
    """The start of the first message that the user typed."""
    typed = chain(edits.restored, (step.words for step in log.steps))
    return one_line(next((words.strip() for words in typed if words.strip()), ""), _TITLE_CHARS)


def _cut_figures(state: RequestState, now: Checkpoint) -> CutFigures:
    uncut = round((now.uncut[0] or state.size_with(state.match.edits)) * state.ratio)
    added = state.match.edits.notes
    packs = (step for step in reversed(state.log.steps) if PACK_TAG in added.get(step.key, ""))
    since = next((len(state.log.steps) - 1 - step.number for step in packs), None)
    return CutFigures(uncut, state.model.read, cost_of_a_call(state.model), steps_since_last=since)


def _files_read_again(steps: list[Step], edits: Edits) -> int:
    """The files that the newest step reads, and whose latest read before that a cut had hidden."""
    if not (edits.left_out or len(edits.texts) > len(edits.on_entry)):
        return 0
    wanted = {path for e in steps[-1].exchanges if e.shows_file for path in e.action.paths}
    again = 0
    for step in reversed(steps[:-1]):
        if not wanted:
            break
        for exchange in step.exchanges:
            if wanted.isdisjoint(exchange.action.paths) or not exchange.shows_file:
                continue
            same = wanted.intersection(exchange.action.paths)
            key = exchange.result.key
            wanted -= same
            if edits.hides(step) or edits.texts.get(key) not in (None, edits.on_entry.get(key)):
                again += len(same)
    return again


def _arrival(log: Log, exchange: Exchange, edits: Edits, folder: str, ratio: float) -> Arrival:
    result = exchange.result
    shown = log.size_of(Shown(result, edits.texts.get(result.key)))
    fetched = (
        ARCHIVE_FILE.findall(exchange.call.text) if entry.reads_archive(exchange, folder) else []
    )
    action = exchange.action
    skill = action.label.split()[-1] if action.act is Act.SKILL else ""
    return Arrival(
        exchange.call.name,
        round(result.tokens * ratio),
        round(shown * ratio),
        tuple(fetched),
        skill,
        tuple(digest(path)[:8] for path in action.paths if exchange.shows_file and not fetched),
    )


def _entries(
    log: Log, shown: list[Shown], owners: dict[Item, Exchange], edits: Edits
) -> Iterator[Entry]:
    files = {key: name for name, key in edits.originals.items()}
    for piece in shown:
        item, text, _ = piece
        if piece == SEAM:
            continue
        if item is None:
            index = ARCHIVE_FILE.search(text or "")
            yield Entry(
                "satchel", "", text or "", log.size_of(piece), original=index[0] if index else ""
            )
            continue
        owner = owners.get(item)
        call = owner.action.label if owner and item is owner.result else ""
        size = log.size_of(piece)
        is_entry_form = edits.on_entry.get(item.key) == text
        is_whole = text is None or (size >= item.tokens and not is_entry_form)
        yield Entry(
            item.kind.name.lower(),
            owner.call.name if owner else "",
            item.text if text is None else text,
            size,
            why="" if is_whole else "on entry" if is_entry_form else "at a cut",
            original="" if is_whole else files.get(item.key) or _shared_original(item, edits),
            whole_tokens=0 if is_whole else item.tokens,
            attachments=item.attachments if text is None else 0,
            call=one_line(call, _CALL_CHARS),
        )


def _shared_original(item: Item, edits: Edits) -> str:
    """The file of an item that equals another. They share one, which is listed under the other."""
    name = Originals("").keep(item)
    return name if name in edits.originals else ""


def _notes(shown: list[Shown], edits: Edits) -> Iterator[Entry]:
    """Each of the model's notes that these pieces hold."""
    for _, text in notes.texts(edits.model_notes, sys.maxsize, Originals("")):
        if any(text in piece.text for piece in shown if piece.text):
            yield Entry("note", "", text, count(text))


def _folded(steps: list[Step], edits: Edits) -> Iterator[Entry]:
    """What a cut has left out: each tool's calls with their results, then the model's own words."""
    hidden = [step for step in steps if edits.hides(step)]
    by_tool: dict[str, list[tuple[int, str]]] = {}
    for exchange in exchanges(hidden):
        size = exchange.call.tokens + exchange.result.tokens
        line = f"step {exchange.step}: {one_line(exchange.action.label, _TITLE_CHARS)}"
        by_tool.setdefault(exchange.call.name, []).append((size, line))
    for tool, calls in by_tool.items():
        largest = [line for _, line in sorted(calls, reverse=True)[:_LISTED_CALLS]]
        text = "\n".join([f"{counted(len(calls), 'call')}, the largest first:", *largest])
        yield Entry("folded", tool, text, 0, "at a cut", whole_tokens=sum(n for n, _ in calls))
    own = sum(i.tokens for step in hidden for i in step.reply if i.kind is not Kind.CALL)
    if own:
        text = f"What the model said and thought in {counted(len(hidden), 'step')}"
        yield Entry("folded", "", text, 0, "at a cut", whole_tokens=own)


def _head(log: Log, edits: Edits) -> Iterator[Entry]:
    for part, tool in zip_longest(log.parsed.head, log.parsed.tool_names):
        text = "" if tool in edits.deferred else log.meanings.safe(part)
        if text:
            yield Entry("system" if tool is None else "tool", tool or "", text, log.count(text))
    for item in log.system_items:
        yield Entry("system", "", item.text, item.tokens)
    for text in filter(None, (edits.guide, edits.deferred_note)):
        yield Entry("satchel", "", text, count(text))
