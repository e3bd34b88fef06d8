"""Takes in a reply's usage: it corrects the checkpoint's sizes, and gives the request a receipt."""

from collections import Counter
from dataclasses import replace

from satchel import account
from satchel.base.cache_model import usage_of
from satchel.base.conversation import ConversationId
from satchel.base.models import Usage
from satchel.engine import tracing, truncation
from satchel.engine.checkpoints import Checkpoint, Decision, Match
from satchel.engine.own_calls import OwnCall
from satchel.engine.position import RequestState
from satchel.formats.wire import ReplyState
from satchel.store import Receipt, Trace

# The provider's tokens for each of ours.
_LEAST_RATIO = 0.5
_MOST_RATIO = 4.0
_NOISE = 1_000  # tokens; so small a difference is left to the ratio


def of_reply(
    state: RequestState, decision: Decision, size: int, reply: ReplyState
) -> tuple[Decision, Receipt | None]:
    """The decision as the reply's usage corrects it, and the receipt.

    `size` is that of the request in our tokens. The receipt is None if no usage was reported.
    """
    usage = reply.usage
    if not (usage and usage.prompt):
        return decision, None
    checkpoint = _calibrated(state, decision, size, usage.prompt + reply.cleared_tokens)
    counts = truncation.prompt_counts(state, decision, size, reply)
    was_cut_short = len(counts) > 1  # then its count says nothing of the ratio
    checkpoint = replace(decision.checkpoint if was_cut_short else checkpoint, prompt_counts=counts)
    trace = tracing.trace(state, checkpoint, decision.edits, reply)
    checkpoint = replace(checkpoint, page=trace.page, categories=trace.categories)
    ratio = checkpoint.ratio or 1
    sizes = {name: round(tokens * ratio) for name, tokens in trace.categories.items()}
    trace = replace(trace, categories=sizes)
    earlier = state.match.checkpoint
    is_repeat = state.match.exact and earlier.page and earlier.layers == checkpoint.layers
    priced = replace(checkpoint, cut="", saving=0) if is_repeat else checkpoint
    cut = trace.cut_figures
    if cut and priced.cut:
        extra_cost = _cost_beyond_uncut(state, cut.tokens_before, priced.uncut[1], usage)
        trace = replace(trace, cut_figures=replace(cut, extra_cost=extra_cost))
    receipt = _receipt(state, priced, usage, trace)
    billed = checkpoint.account.billed(receipt.managed.cost / ratio)
    return replace(decision, checkpoint=replace(checkpoint, account=billed)), receipt


def _calibrated(state: RequestState, decision: Decision, size: int, reported: int) -> Checkpoint:
    """The checkpoint, now that the provider has `reported` so many tokens for `size` of ours."""
    added = _extra_tokens(state, decision, round(reported / state.ratio) - size)
    ratio = reported / max(1, size + sum(added.values()))
    return replace(
        decision.checkpoint,
        ratio=min(_MOST_RATIO, max(_LEAST_RATIO, ratio)),
        extra_tokens=dict(Counter(decision.checkpoint.extra_tokens) + Counter(added)),
    )


def _extra_tokens(state: RequestState, decision: Decision, unexplained: int) -> dict[str, int]:
    """Each new attachment's share of the tokens that the provider counts and we do not."""
    edits = decision.edits
    new = state.log.steps[state.first_new_step :]
    items = (item for step in new if not edits.hides(step) for item in step)
    keys = [item.key for item in items if item.attachments and item.key not in edits.texts]
    each = unexplained // len(keys) if keys else 0
    return dict.fromkeys(keys, each) if each > _NOISE else {}


def _cost_beyond_uncut(state: RequestState, uncut: int, cached: int, usage: Usage) -> float:
    """What a cut request cost beyond the same one uncut.

    `uncut` is in the provider's tokens, and `cached`, the part of it in the cache, in ours.
    """
    other = usage_of(uncut, max(round(cached * state.ratio), usage.read), usage)
    return state.model.cost(usage) - state.model.cost(other)


def _receipt(state: RequestState, checkpoint: Checkpoint, usage: Usage, trace: Trace) -> Receipt:
    model = state.model
    conversation = ConversationId(checkpoint.conversation)
    receipt = replace(
        account.receipt_for(state.request.now, state.project, conversation, model, usage, trace),
        observed=state.observes,
        cut="" if trace.side else checkpoint.cut,
    )
    hidden, saving = (0, 0) if trace.side else _hidden_and_saved(state, checkpoint, usage, trace)
    receipt = replace(receipt, estimated=account.estimate(receipt, model, usage, hidden, saving))
    return account.with_splits(receipt, model, usage)


def _hidden_and_saved(
    state: RequestState, checkpoint: Checkpoint, usage: Usage, trace: Trace
) -> tuple[int, float]:
    """What the timing takes this request to hide and to save, in the provider's tokens."""
    ratio = checkpoint.ratio or 1
    hidden = round((checkpoint.account.unmanaged_size - checkpoint.account.size) * ratio)
    # The timing knows the long-context tier, but not the terms that the reply names.
    on_these_terms, _ = state.model.factors(Usage(1, terms=usage.terms))
    saving = checkpoint.saving * ratio * on_these_terms
    head = trace.categories.get("head", 0)
    was_thought_cold = checkpoint.cold and not checkpoint.cut
    if was_thought_cold and 2 * usage.read > usage.prompt + head:
        saving = min(saving, hidden * state.model.read)  # the cache had outlived its promise
    return hidden, saving


def of_own_call(call: OwnCall, usage: Usage, now: float) -> Receipt:
    """The receipt for a note or a keep-alive. What it saves shows in those of later requests."""
    trace = Trace(summary=call.is_note, keep_alive=not call.is_note)
    return account.receipt_for(now, call.state.project, call.conversation, call.model, usage, trace)


def observed_from(managed: Match, observed: Match) -> Match:
    """Where observing goes on from: its own last request, unless one was managed since.

    The edits of that request stay in force, so the account starts anew with its view on both sides.
    """
    if managed.step is None:
        return observed
    if observed.step is not None and observed.step >= managed.step:
        return observed
    so_far = managed.checkpoint.account
    level = replace(so_far, unmanaged_size=so_far.size, unmanaged_spent=so_far.spent)
    return replace(managed, checkpoint=replace(managed.checkpoint, account=level, cut="", saving=0))
