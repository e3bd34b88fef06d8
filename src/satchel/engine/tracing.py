"""Describes a request for `stats`, `doctor` and the dashboard."""

from collections import Counter

from satchel.account import cost_of_a_call
from satchel.context import entry
from satchel.context.cut.selection import category
from satchel.context.edits import PACK_TAG, Edits, Shown, view
from satchel.context.items import Act, Exchange, Item, Kind, Step, exchanges
from satchel.context.originals import ARCHIVE_FILE
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.position import RequestState, is_in_trial
from satchel.engine.reading.log import Log
from satchel.formats.clients import GENERIC
from satchel.formats.wire import ReplyState
from satchel.store import CATEGORIES, Arrival, CutFigures, Trace, digest


def trace(state: RequestState, now: Checkpoint, edits: Edits, reply: ReplyState) -> Trace:
    """The request's trace, with its categories still in our tokens."""
    log = state.log
    last = log.steps[-1]
    before = state.match.checkpoint
    ratio = now.ratio or 1
    is_chore = _is_chore(state)
    is_retry = state.match.exact and bool(before.page) and last.number > 0
    arrivals = [_arrival(log, exchange, edits, state.folder, ratio) for exchange in last.exchanges]
    opening = log.fixed_tokens - log.head_tokens if last.number == 0 else 0  # system messages
    pause = state.request.now - before.time
    has_history = state.request.label and state.continues_the_work
    history = round(now.account.log_size * ratio) if has_history else 0
    outgrown = history if history > state.client_threshold else 0
    return Trace(
        step=last.number,
        categories=_sizes(state, now, edits),
        arrivals=tuple(arrivals),
        user_spoke=last.holds(Kind.TYPED) and not (is_chore or is_retry),
        side=is_chore,
        look_up=entry.is_look_up(last, state.folder),
        history=history,
        outgrown=outgrown if has_history else None,
        compaction=_compaction(state, now),
        first_token_seconds=reply.first_token_seconds,
        head=digest(log.head_key, edits.guide + edits.deferred_note),
        page=digest(log.key, log.thinking_bindings[-1], *now.layers),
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
    )


def _compaction(state: RequestState, now: Checkpoint) -> str:
    """Whether the client has just compacted, or would have by the estimate. See `Trace`."""
    if state.rules.restores_words:
        return "real"
    before = state.match.checkpoint.account
    has_grown = now.account.log_size >= before.log_size
    return "assumed" if has_grown and now.account.unmanaged_size < before.unmanaged_size else ""


def extends_last_view(state: RequestState, now: Checkpoint, edits: Edits) -> bool:
    """Whether the view is the last one's page and one more step, with nothing rewritten."""
    last = state.log.steps[-1]
    follows = bool(state.match.checkpoint.page) and state.match.step == last.number - 1
    is_rewritten = now.cut or state.rules.starts_afresh or edits.drop_thinking_through == last.key
    return follows and not is_rewritten


def added_to_view(
    state: RequestState, edits: Edits, *, extends: bool
) -> tuple[list[Step], list[Shown]]:
    """The steps and the pieces of the view that the last request's does not describe."""
    log = state.log
    if extends:
        return log.steps[-1:], view(log.steps[-1:], Edits(texts=edits.texts, notes=edits.notes))
    return log.steps, log.view(edits)[len(log.system_items) :]


def owners_in(steps: list[Step]) -> dict[Item | None, Exchange]:
    return {item: e for e in exchanges(steps) for item in (e.call, e.result)}


def _sizes(state: RequestState, now: Checkpoint, edits: Edits) -> dict[str, int]:
    """The size of the whole view, by category."""
    log = state.log
    extends = extends_last_view(state, now, edits)
    sizes = Counter(state.match.checkpoint.categories if extends else {})
    steps, shown = added_to_view(state, edits, extends=extends)
    owners = owners_in(steps)
    for piece in shown:
        owner = owners.get(piece.item)
        sizes[category(owner) if owner else "history"] += log.size_of(piece)
    sizes["head"] = state.head_size + log.size_of(Shown(None, edits.guide))
    sizes["head"] -= state.deferred_tokens(edits)
    return {name: sizes[name] for name in CATEGORIES}


def _is_chore(state: RequestState) -> bool:
    """Whether it is no step of the work. A client's one question with no tools is for a title."""
    is_one_off = len(state.log.steps) == 1 and not state.log.parsed.has_tools
    return state.is_side_request or (is_one_off and state.request.client.name != GENERIC)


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
