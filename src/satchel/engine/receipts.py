"""Receipts: what each answered request cost, with and without Satchel."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.engine import tracing
from satchel.engine.checkpoints import Checkpoint, Match
from satchel.engine.decide import Decision
from satchel.engine.own_calls import OwnCall
from satchel.engine.position import RequestState
from satchel.engine.splits import with_splits
from satchel.formats.wire import ReplyState
from satchel.store import Page, Receipt, Trace

_LEAST_RATIO, _MOST_RATIO = 0.5, 4.0  # the provider's tokens for each of ours
_NOISE = 1_000  # tokens; so small a difference is left to the ratio
Watcher = Callable[[Receipt, str, str], None]
"""Takes each receipt, with the name of its wire and its provider."""


def watcher_for(settings: Settings) -> Watcher | None:
    """None unless telemetry is asked for. Until then, nothing of it is even imported."""
    if not settings.telemetry.opentelemetry:
        return None
    try:
        from satchel.account.telemetry import Telemetry
    except ModuleNotFoundError:
        raise SatchelError("`opentelemetry = true` needs Satchel's extra `telemetry`") from None
    return Telemetry().take


def of_reply(
    state: RequestState, decision: Decision, size: int, reply: ReplyState, project: str
) -> tuple[Checkpoint, Receipt | None, dict[str, Page]]:
    """The checkpoint as the reply's usage corrects it, the receipt, and the view's new pages.

    `size` is that of the request in our tokens. The receipt is None if no usage was reported.
    """
    if not (reply.usage and reply.usage.prompt):
        return decision.checkpoint, None, {}
    reported = reply.usage.prompt + reply.cleared_tokens
    added = _extra_tokens(state, decision, round(reported / state.ratio) - size)
    ratio = min(_MOST_RATIO, max(_LEAST_RATIO, reported / max(1, size + sum(added.values()))))
    extra_tokens = dict(Counter(decision.checkpoint.extra_tokens) + Counter(added))
    checkpoint = replace(decision.checkpoint, ratio=ratio, extra_tokens=extra_tokens)
    trace, pages = tracing.trace(state, checkpoint, decision.edits, reply.first_token_seconds)
    checkpoint = replace(checkpoint, page=trace.page, categories=trace.categories)
    sizes = {name: round(tokens * ratio) for name, tokens in trace.categories.items()}
    trace = replace(trace, categories=sizes, plan_limits=reply.plan_limits)
    if state.request.label and state.continues_the_work:
        history = round(checkpoint.account.log_size * ratio)
        outgrown = history if history > state.client_threshold else 0
        trace = replace(trace, history=history, outgrown=outgrown)
    earlier = state.match.checkpoint
    is_repeat = state.match.exact and earlier.page and earlier.layers == checkpoint.layers
    billed = replace(checkpoint, cut="", saving=0) if is_repeat else checkpoint
    if (cut := trace.cut_figures) and billed.cut:
        extra_cost = _cost_beyond_uncut(state, cut.tokens_before, billed.uncut[1], reply.usage)
        trace = replace(trace, cut_figures=replace(cut, extra_cost=extra_cost))
    receipt = _receipt(state, billed, reply.usage, project, trace)
    managed, unmanaged = (None, reply.usage) if receipt.observed else (reply.usage, None)
    return checkpoint, with_splits(receipt, state.model, managed, unmanaged), pages


def _cost_beyond_uncut(state: RequestState, uncut: int, cached: int, usage: Usage) -> float:
    """`uncut` is in the provider's tokens, and `cached`, the part of it in the cache, in ours."""
    read = min(uncut, max(round(cached * state.ratio), usage.read))
    other = replace(usage, prompt=uncut, read=read, written=uncut - read, written_long=None)
    return state.model.cost(usage) - state.model.cost(other)


def _extra_tokens(state: RequestState, decision: Decision, unexplained: int) -> dict[str, int]:
    """Shares out among new attachments the tokens that the provider counts and we do not."""
    edits, new = decision.edits, state.log.steps[state.first_new_step :]
    items = (item for step in new if not edits.hides(step) for item in step)
    keys = [item.key for item in items if item.attachments and item.key not in edits.texts]
    each = unexplained // len(keys) if keys else 0
    return dict.fromkeys(keys, each) if each > _NOISE else {}


def _receipt(
    state: RequestState, checkpoint: Checkpoint, usage: Usage, project: str, trace: Trace
) -> Receipt:
    """The cost of what was sent is the provider's figure. That of the alternative is estimated."""
    model, account, ratio = state.model, checkpoint.account, checkpoint.ratio or 1
    side = trace.side
    hidden = 0 if side else round((account.unmanaged_size - account.size) * ratio)
    # The account knows the long-context tier, but not the terms that the reply names.
    on_these_terms, _ = model.factors(Usage(1, terms=usage.terms))
    saving = 0 if side else checkpoint.saving * ratio * on_these_terms
    head = trace.categories.get("head", 0) if checkpoint.lifetimes.long_head else 0
    if checkpoint.cold and not checkpoint.cut and 2 * usage.read > usage.prompt + head:
        saving = min(saving, hidden * model.read)  # the cache had outlived its promise
    observed = state.settings.context.mode == "observe"
    cost = model.cost(usage)
    # The side that is an estimate costs no less than to read all of it from the cache.
    other = max(0, usage.prompt - hidden if observed else usage.prompt + hidden)
    least = model.cost(replace(usage, prompt=other, read=other, written=0, written_long=None))
    if observed:
        saving = min(saving, max(0, cost - least))
    else:  # the client alone would have made no look-up
        saving = max(saving, -cost if trace.look_up else min(0, least - cost))
        # Nor more than to write all of it, as it must where the cache was lost after all.
        most = model.cost(replace(usage, prompt=other, read=0, written=other, written_long=None))
        saving = saving if hidden < 0 else min(saving, most - cost)
    return Receipt(
        time=state.request.now,
        project=project,
        conversation=ConversationId(checkpoint.conversation),
        model=model.name,
        observed=observed,
        cut="" if side else checkpoint.cut,
        tokens=other if observed else usage.prompt,
        unmanaged_tokens=usage.prompt if observed else other,
        cache_read=usage.read,
        cache_written=usage.written,
        output=usage.output,
        cost=cost - saving if observed else cost,
        unmanaged_cost=cost if observed else cost + saving,
        dollars_per_million=model.dollars_per_million,
        trace=replace(trace, other_input=usage.other_input),
    )


def of_own_call(call: OwnCall, usage: Usage, now: float, project: str) -> Receipt:
    """It is all Satchel's own cost. What it saves shows in the receipts of later requests."""
    model = call.request.model
    return Receipt(
        time=now,
        project=project,
        conversation=call.conversation,
        model=model.name,
        observed=False,
        cut="",
        tokens=usage.prompt,
        unmanaged_tokens=0,
        cache_read=usage.read,
        cache_written=usage.written,
        output=usage.output,
        cost=model.cost(usage),
        unmanaged_cost=0,
        dollars_per_million=model.dollars_per_million,
        trace=Trace(summary=call.is_note, keep_alive=not call.is_note),
    )


def observed_from(managed: Match, observed: Match) -> Match:
    """Where observing goes on from: its own last request, unless one was managed since.

    The edits of that request stay in force, so the account starts anew with its view on both sides.
    """
    if managed.step is None or (observed.step is not None and observed.step >= managed.step):
        return observed
    account = managed.checkpoint.account
    level = replace(account, unmanaged_size=account.size, unmanaged_spent=account.spent)
    return replace(managed, checkpoint=replace(managed.checkpoint, account=level, cut="", saving=0))
