"""Decides one request's edits: the stored ones, those on entry, and a cut if one is due.

Deciding writes nothing, and reads only what was loaded and, at a cut, the disk. Its rules:

1. Edits that cost no cache are always made: new results are shortened, and changes to memory are
   appended. That gives the uncut view. `position.RULES` says which of them apply.
2. A retry gets the same view, unless the user asks for a cut, or the view is now too large.
3. A cut is forced if the user asks for one, or the view overflows. Any other is the choice of
   `context/timing.py`, which is asked twice: with a guess at the cut's size, since planning takes
   long, and then with the size of the plan.
4. A chosen cut waits for the model's note, unless the cache is cold or the request was refused.
   It waits once for a note to begin, and then for as long as that is under way.

Sizes are in our tokens.
"""

from dataclasses import dataclass, field, replace

from satchel.base.cuts import Reason
from satchel.context import attachments, entry, markers, preamble
from satchel.context.budget import Budget
from satchel.context.cut import lossless, plan
from satchel.context.cut.inputs import CutInputs
from satchel.context.edits import Edits
from satchel.context.facts.disk import Disk
from satchel.context.facts.history import History
from satchel.context.items import Item
from satchel.context.originals import Originals
from satchel.context.timing import CostAccount, CutTiming
from satchel.engine import deferring, note_intake, note_requests, room
from satchel.engine.cache import Cache, cache_of
from satchel.engine.checkpoints import Checkpoint, Decision, Layer, Match, layers_of
from satchel.engine.inputs import user_messages
from satchel.engine.position import Position, RequestState
from satchel.engine.request import Remedy
from satchel.engine.thinking import edit_for_void_thinking
from satchel.formats.clients import stated_folder

_REMEMBERED_STEPS = 250  # for so long, a cut shows a result in the form that it had on entry


@dataclass(frozen=True)
class ExternalInputs:
    """What has come from outside the log."""

    memory: dict[str, str] = field(default_factory=dict)  # changed since last given, by source
    memory_guide: str = ""  # how to add to the memory and to reach the history
    may_choose_to_cut: bool = True  # if not, only a request that overflows is cut
    focus: str | None = None  # of the cut that the user has asked for; None if there is none
    tool_calls: deferring.ToolCalls = field(default_factory=dict)  # empty if none may be deferred
    disk: Disk | None = None  # asked only while a cut is planned


def unchanged(state: RequestState) -> Decision:
    """The stored edits and no new ones."""
    void = edit_for_void_thinking(state, state.match.edits, front=Edits())
    layers = state.match.layers + layers_of(void)
    return Decision(_checkpoint(state, layers), layers)


def decide(state: RequestState, external: ExternalInputs) -> Decision:
    """The request's edits, with the checkpoint that records them."""
    limits = room.budget_for(state)
    uncut = _without_a_cut(state, external, limits)
    notes = uncut.checkpoint.notes
    fee = note_requests.fee(state, notes, state.size_with(uncut.edits))
    timing = _timing(state, limits, cache_of(state), uncut.edits, fee or 0)
    guess = plan.expected_size(state.log.steps, limits, state.settings.context)
    guess = min(timing.size, max(timing.account.kept, guess))

    is_asked = external.focus is not None and len(state.log.steps) > 2
    is_refused = bool(state.attempt.remedies & Remedy.ANY_CUT)
    is_too_large = timing.size > limits.limit
    has_outgrown_its_model = is_too_large and state.match.checkpoint.model != state.model.name
    may_differ = any([state.rules.may_add_or_cut, is_asked, is_refused, has_outgrown_its_model])
    if not may_differ:
        return replace(uncut, outlook=timing.outlook(timing.account, guess))

    may_choose = external.may_choose_to_cut
    waiting = Reason(notes.cut_waits) if notes.cut_waits and may_choose else None
    is_forced = is_asked or is_refused or is_too_large
    is_due = may_choose and bool(waiting or timing.reason(guess))
    cannot_wait = is_forced or timing.cold or bool(state.attempt.remedies)
    still_waits = waiting if state.note.is_under_way and not cannot_wait else None
    needs_a_plan = (is_forced or is_due) and not still_waits
    if not needs_a_plan:
        return _settled(state, uncut, timing, guess, timing.account.kept, waits=still_waits)

    planner = lossless if state.settings.context.is_lossless else plan
    edits, originals = planner.plan(_cut_inputs(state, external, limits, uncut.edits))
    size = state.size_with(edits)
    # The newest step must stay now, however large, but by the next cut it need not.
    next_size = size - sum(item.tokens for item in state.log.steps[-1]) // 2
    reason = Reason.ASKED if is_asked else timing.reason(size, planned=True)
    if is_refused and size < timing.size:
        reason = Reason.OVERFLOW
    if timing.size - size >= max(limits.least_gain, 1):
        reason = reason or waiting
    note_may_begin = fee is not None and not waiting
    waits_for_a_note = (state.note.is_under_way or note_may_begin) and not cannot_wait
    if waits_for_a_note or not reason:
        return _settled(state, uncut, timing, size, next_size, waits=reason)
    cut = replace(uncut, layers=layers_of(edits), files=originals.files)
    return _settled(state, cut, timing, size, next_size, reason)


def _without_a_cut(state: RequestState, external: ExternalInputs, limits: Budget) -> Decision:
    """The stored edits, with those that cost no cache, and those that a refusal calls for."""
    originals = Originals(state.folder)
    match = Match() if state.rules.starts_afresh else state.match
    earlier = match.edits
    front = _front(state, external, limits, originals)
    added = front | _on_entry(state, earlier | front, originals)
    if state.rules.may_add_or_cut and not state.rules.starts_afresh:
        added |= _memory_changes(state, external.memory, earlier)
    media = _refused_media(state, earlier | added)
    lighter = attachments.refused(media, originals) if media else Edits()
    was_seen = any(item not in state.log.steps[-1].inputs for item in media)
    void = edit_for_void_thinking(state, earlier, front | lighter if was_seen else front)
    sent = earlier | added | lighter
    noted, notes = note_intake.taken_in(state, sent, limits, originals)
    layers = match.layers + layers_of(added, lighter, void, noted)
    checkpoint = replace(_checkpoint(state, layers), notes=notes)
    return Decision(checkpoint, layers, originals.files, limits)


def _refused_media(state: RequestState, edits: Edits) -> list[Item]:
    remedies = state.attempt.remedies
    if not remedies & (Remedy.HEAVY_MEDIA | Remedy.ALL_MEDIA):
        return []
    shown = attachments.in_view(state.log.steps, edits)
    return shown if Remedy.ALL_MEDIA in remedies else attachments.heavier_half(shown)


def _front(
    state: RequestState, external: ExternalInputs, limits: Budget, originals: Originals
) -> Edits:
    """What goes before the whole history, which is free only while none of it is cached."""
    front = Edits()
    if lost := user_messages.lost(state):
        ceiling = int(limits.room * state.settings.context.history_share)
        front = user_messages.restoration(lost, ceiling, originals)
    if not state.rules.starts_afresh:
        return front
    front |= deferring.edit(state, external.tool_calls)
    preface = preamble.opening(external.memory, state.log.instructions)
    return replace(front, guide=_guide(state, external), known=external.memory, preface=preface)


def _guide(state: RequestState, external: ExternalInputs) -> str:
    """The lines that explain Satchel's notes. They come with the first request or the first cut."""
    lines = [] if state.settings.context.is_lossless else [markers.GUIDE]
    if state.recall_tool:
        lines.append(f"To read such a file: {state.how_to_search}")
    lines += external.memory_guide.splitlines()
    given = state.log.instructions  # Satchel's plugin for the client may have given them
    new = [line for line in lines if line not in given]
    return "\n".join(new) if state.log.parsed.has_tools else ""


def _on_entry(state: RequestState, earlier: Edits, originals: Originals) -> Edits:
    if not state.rules.shortens_results:
        return Edits()
    texts = entry.new_forms(state.log.steps, earlier, state.settings.context, originals)
    return Edits(texts=texts, on_entry=texts, originals=originals.sources)


def _memory_changes(state: RequestState, changed: dict[str, str], earlier: Edits) -> Edits:
    last = state.log.steps[-1]
    # The API takes no added text while one of its own tool calls is under way.
    if not changed or any(item.fixed for item in last.reply):
        return Edits()
    note = preamble.changes(earlier.known, changed, state.log.instructions)
    notes = "\n".join(filter(None, [earlier.notes.get(last.key), note]))
    return Edits(known=changed, notes={last.key: notes} if note else {})


def _timing(
    state: RequestState, limits: Budget, cache: Cache, edits: Edits, fee: float
) -> CutTiming:
    log = state.log
    model = cache.model
    last = log.steps[-1]
    log_size = log.tokens + state.request.unseen_head
    account = state.match.checkpoint.account
    account = replace(account, spent=account.spent + state.spent_in_pause)
    if state.rules.starts_afresh:
        account = CostAccount()
    elif state.position is Position.JOINED:
        sent = log_size - sum(item.tokens for item in last)
        account = CostAccount(size=sent, log_size=sent, unmanaged_size=sent)
    drops_thinking = edits.drop_thinking_through != state.match.edits.drop_thinking_through
    head_write = model.long_write if cache.lifetimes.long_head else model.write
    size = state.size_with(edits)
    return CutTiming(
        account=account,
        model=model,
        client_model=state.model,
        budget=limits,
        size=size,
        log_size=log_size,
        cold=drops_thinking or not cache.history_is_warm,
        head_price=model.read if cache.head_is_warm else head_write,
        cold_for_client_alone=not cache.warm_for_client_alone,
        user_spoke=bool(last.words) or not last.exchanges,
        looked_up=entry.is_look_up(last, state.folder),
        client_threshold=int(state.client_threshold / state.ratio),
        fee=fee,
    )


def _cut_inputs(
    state: RequestState, external: ExternalInputs, limits: Budget, sent: Edits
) -> CutInputs:
    log = state.log
    client = state.request.client
    recent = {item.key for step in log.steps[-_REMEMBERED_STEPS:] for item in step.inputs}
    known = {key: text for key, text in (sent.known | external.memory).items() if text}
    lasting = Edits(
        guide=sent.guide or _guide(state, external),
        deferred=sent.deferred,
        deferred_note=sent.deferred_note,
        restored=sent.restored,
        opening=sent.opening,
        model_notes=sent.model_notes,
        known=known,
        preface=preamble.opening(known, log.instructions),
        on_entry={key: text for key, text in sent.on_entry.items() if key in recent},
        drop_thinking_through=sent.drop_thinking_through,
        originals=user_messages.originals_among(sent.originals),
    )
    return CutInputs(
        history=History(log.steps, external.disk, stated_folder([log.instructions], client)),
        sent=sent,
        lasting=lasting,
        budget=limits,
        options=state.settings.context,
        write_price=state.model.write,
        folder=state.folder,
        search=state.how_to_search,
        drops_thinking=state.model.binds_thinking,
        turn_opens_with_thinking=log.parsed.turn_opens_with_thinking,
        measure=state.size_with,
        count=log.count,
        focus=external.focus,
    )


def _settled(
    state: RequestState,
    chosen: Decision,
    timing: CutTiming,
    cut_size: int,
    next_cut_size: int,
    reason: Reason | None = None,
    waits: Reason | None = None,
) -> Decision:
    """The decision with its account. The sizes are what a cut would come to, now and next time.

    `reason` is that of a cut that is made, and `waits` that of one that waits for a note.
    """
    notes = replace(chosen.checkpoint.notes, cut_waits=waits or "")
    before = timing.account
    after = timing.advance(cut_size if reason else timing.size, cut_size, cut=bool(reason))
    checkpoint = replace(
        chosen.checkpoint,
        layers=tuple(layer.id for layer in chosen.layers),
        summary=state.restored_for,
        account=replace(after, kept=next_cut_size),
        notes=replace(notes, await_a_result=False, settled_at=0) if reason else notes,
        cut=reason or "",
        uncut=(timing.size, 0 if timing.cold else before.size) if reason else (0, 0),
        cold=timing.cold,
        saving=(after.unmanaged_spent - before.unmanaged_spent) - (after.spent - before.spent),
    )
    return replace(chosen, checkpoint=checkpoint, outlook=timing.outlook(after, cut_size))


def _checkpoint(state: RequestState, layers: tuple[Layer, ...]) -> Checkpoint:
    """The last checkpoint, moved up to this request."""
    log = state.log
    earlier = state.match.checkpoint
    bindings = log.thinking_bindings
    return replace(
        earlier,
        conversation=state.conversation,
        unnamed=not state.request.label,
        layers=tuple(layer.id for layer in layers),
        time=state.request.now,
        model=state.model.name,
        head=log.head_key,
        thinking_bindings=(bindings[max(0, len(bindings) - 2)], bindings[-1]),
        lifetimes=cache_of(state).lifetimes,
        ratio=state.reported_ratio,
        refusals=room.refusals_after(state),
        key_prints=state.key_prints,
        results_kept=state.results_kept,
        page="",
        cut=earlier.cut if state.match.exact else "",
        saving=earlier.saving if state.match.exact else 0,
    )
