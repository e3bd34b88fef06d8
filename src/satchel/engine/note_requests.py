"""Requests for the model's note before a cut. This decides whether and when one is due.

The door sends it, in a pause or beside a real request, so nobody waits for it. When it goes:

- Soon after a turn's end, if a cut waits for it or will come with the next turn.
- At once, in the middle of a turn, if a cut waits for it or the threshold is near.
- As a last resort, just before the cache expires, if the cut on a cold cache is worth its fee.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from satchel.base import models
from satchel.base.conversation import ConversationId
from satchel.base.models import HOUR, Model, Usage
from satchel.context import note_check, note_prompt
from satchel.context.items import Kind
from satchel.context.notes import Note
from satchel.engine.cache import last_moment
from satchel.engine.checkpoints import Decision, NoteState
from satchel.engine.own_calls import OwnCall
from satchel.engine.position import RequestState
from satchel.engine.room import budget_for
from satchel.formats.wire import ReplyState
from satchel.store import Changes, ConversationState, NoteProgress, Store, StoreError, digest
from satchel.text.jsonio import Json
from satchel.text.secrets import mask

FRESH_STEPS = 8  # for so many steps after a note, a cut needs no other
COLD_CUT_WORTH = 5  # a cut on a cold cache gets a note if it saves so many times the note's fee
AFTER_A_TURN_SECONDS = 3  # by then a client that ran for one answer has exited

_USUAL_OUTPUT = 1_200  # tokens, with thinking
_PROMPT_TOKENS = 700  # with the last note
_RECORD_TOKENS = 20_000  # the most of the log that another model is given
_MOST_OUTPUT = 4_000


@dataclass(frozen=True, kw_only=True)
class NoteRequest(OwnCall):
    sent: Json  # the request that it follows, as that went
    earlier: list[Note]
    fee: float
    is_last_resort: bool = False  # it goes only if the pause is about to outlast the cache
    is_note = True

    @property
    def key(self) -> str:
        return digest(self.conversation, self.state.log.key)

    @property
    def body(self) -> Json:
        state = self.state
        model = self.model
        wire = state.request.wire
        if model is state.model:
            asked = wire.with_question(self.sent, note_prompt.prompt(self.earlier))
            return wire.alternating(asked) if model.strict_template else asked
        output = min(_MOST_OUTPUT, model.window // 4)
        room = int(0.9 * (model.window - output) / max(state.ratio, model.tokens_per_count))
        tokens = min(room, _RECORD_TOKENS)
        question = note_prompt.prompt_with_record(self.earlier, state.log.steps, tokens)
        return wire.question(self.sent, model.name, question, output)

    def likely_usage(self, cached: int) -> Usage:
        return _likely_usage(cached, reads_cache=self.model is self.state.model)

    def begin(self, store: Store, now: float) -> bool:
        if self.is_urgent:  # it began with the reply that it follows
            return True
        if self.is_overtaken(store, now):
            return False
        self.announce(store, now)
        return True

    def announce(self, store: Store, now: float) -> None:
        """Lets later requests know that it is under way."""
        begun = ConversationState(note_progress={self.key: self._progress(now)})
        store.commit(Changes(self.conversation, state=begun))

    def end(self, store: Store, reply: ReplyState, status: int, now: float) -> OwnCall | None:
        progress = replace(self._progress(now), is_over=True, arrived=self.note_in(reply))
        if not reply.usage:
            progress = replace(progress, fee=0, renews_cache=False)
        with suppress(StoreError):
            store.end_note(self.key, progress)
        return self.following

    def _progress(self, began: float) -> NoteProgress:
        renews_cache = self.model is self.state.model
        return NoteProgress(len(self.state.log.steps) - 1, began, self.fee, renews_cache)

    def note_in(self, reply: ReplyState) -> Note | None:
        log = self.state.log
        answer = "" if reply.error else mask(reply.text, self.state.secrets)
        earlier = (f"{note.findings}\n{note.outlook}" for note in self.earlier)
        known = "\n".join([log.instructions, *self.state.match.edits.restored, *earlier])
        return note_check.read(answer, log.steps, known)


def _model_to_ask(state: RequestState, notes: NoteState) -> Model | None:
    """The model to ask after this request. None where no note may be asked for."""
    request = state.request
    options = state.settings.context
    name = options.summary_model
    if name is None:
        name = "same" if state.model.dollars_per_million and notes.reads_cache else "off"
    is_allowed = request.allows_notes and request.allows_own_calls
    is_wanted = name != "off" and not (state.observes or options.is_lossless)
    if not (is_allowed and is_wanted):
        return None
    has_a_place = any(i.kind is Kind.RESULT and not i.fixed for i in state.log.parsed.items)
    if not (has_a_place and state.continues_the_work):
        return None
    if name.lower() not in ("same", state.model.name.lower()):
        return models.describe(name, state.settings, request.now)
    last = state.log.steps[-1]
    # The API takes no added text while one of its own tool calls is under way.
    takes_text = last.inputs and not any(item.fixed for item in last.reply)
    return state.model if takes_text and request.wire.may_be_asked(state.log.body) else None


def is_noted(state: RequestState, notes: NoteState) -> bool:
    """Whether a note is under way, or came or failed so lately that a cut needs no other."""
    steps_since = len(state.log.steps) - 1 - notes.settled_at
    is_fresh = bool(notes.settled_at) and steps_since <= FRESH_STEPS
    return is_fresh or state.note.is_under_way


def fee(state: RequestState, notes: NoteState, size: int) -> float | None:
    """About what a note on a view of this size would cost, in the conversation's input tokens.

    None if no new note is to be had, or needed.
    """
    model = _model_to_ask(state, notes)
    if model is None or is_noted(state, notes):
        return None
    usage = _likely_usage(round(size * state.ratio), reads_cache=model is state.model)
    cost = model.cost(usage) / state.ratio
    if model is state.model:
        return cost if size + _PROMPT_TOKENS <= budget_for(state).limit else None
    own = state.model.dollars_per_million
    other = model.dollars_per_million
    return cost * other / own if own and other is not None else cost


def _likely_usage(size: int, *, reads_cache: bool) -> Usage:
    """That of a note on a view of so many tokens."""
    if reads_cache:
        return Usage(size + _PROMPT_TOKENS, read=size, output=_USUAL_OUTPUT)
    return Usage(min(size // 4, _RECORD_TOKENS) + _PROMPT_TOKENS, output=_USUAL_OUTPUT)


def after(
    state: RequestState, decision: Decision, sent: Json, reply: ReplyState
) -> tuple[Decision, NoteRequest | None]:
    """The decision, and the request for a note that is to follow the one that was `sent`.

    The request is None if no cut is in sight that needs a note. Otherwise the checkpoint names it.
    """
    checkpoint = decision.checkpoint
    outlook = decision.outlook
    conversation = ConversationId(checkpoint.conversation)
    notes = replace(checkpoint.notes, reads_cache=bool(reply.usage and reply.usage.read))
    decision = decision.amended(notes=notes)
    has_ended = not reply.first_call
    if conversation.agent and has_ended:  # a subagent that is done needs no cut
        return decision, None
    model = _model_to_ask(state, notes)
    price = fee(state, notes, checkpoint.account.size)
    if model is None or price is None:
        return decision, None
    lifetime = HOUR if checkpoint.lifetimes.long_history else state.model.cache_lifetime
    note = NoteRequest(
        state=state,
        conversation=conversation,
        model=model,
        last_use=state.request.now,
        lifetime=lifetime,
        sent=sent,
        earlier=decision.edits.model_notes,
        fee=price,
    )
    is_affordable = price <= checkpoint.account.room_to_spend
    is_worth_it = is_affordable and outlook.cold_cut_saves > COLD_CUT_WORTH * price
    next_turn_cuts = bool(notes.cut_waits) or outlook.cut_at_next_turn
    if has_ended and next_turn_cuts:
        note = replace(note, delay=AFTER_A_TURN_SECONDS, least_wait=AFTER_A_TURN_SECONDS)
    elif notes.cut_waits or outlook.nears_threshold:
        note = replace(note, is_urgent=True)
    elif is_worth_it and 0 < lifetime <= HOUR:
        note = replace(note, delay=last_moment(lifetime), is_last_resort=True)
    else:
        return decision, None
    return decision.amended(notes=replace(notes, asked=note.key, asked_in=conversation)), note
