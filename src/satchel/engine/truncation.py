"""Notices a server that cuts a long prompt short in silence, as Ollama does.

Within a turn a prompt only grows, so its count must grow by the new results. A count that does not
is short. The window is taken from two short ones in a row, of which the second is no larger.
"""

from satchel.base.models import is_private
from satchel.context.edits import Shown
from satchel.engine.checkpoints import Decision
from satchel.engine.position import Position, RequestState
from satchel.formats.wire import ReplyState

_LEAST_GROWTH = 1 / 3  # of our count of the new results; no tokenizer differs so much
_SMALLEST_WINDOW = 1_000  # tokens
_MOST_KEPT = 8  # counts


def prompt_counts(
    state: RequestState, decision: Decision, size: int, reply: ReplyState
) -> tuple[int, ...]:
    """The last whole count, then the short ones since. The last of all is this reply's.

    Empty for a hosted model. Counts are in the provider's tokens, and the request's `size` in ours.
    """
    earlier = state.match.checkpoint
    is_local = is_private(state.request.provider) and state.model.dollars_per_million is None
    if not (reply.usage and is_local):
        return ()
    counted = reply.usage.prompt + reply.cleared_tokens
    least = earlier.account.size * state.ratio + _least_growth(state, decision)
    # A gateway may count only what its cache lacks, which is about as much as is new.
    is_more_than_new = counted > _SMALLEST_WINDOW + 2 * (size - earlier.account.size)
    is_short = is_more_than_new and counted < least and _only_adds_results(state, decision)
    return (*earlier.prompt_counts[-_MOST_KEPT:], counted) if is_short else (counted,)


def window_shown(state: RequestState, decision: Decision) -> int | None:
    """The most that the server has counted, if it has stopped counting more. Otherwise None."""
    counts = decision.checkpoint.prompt_counts
    has_stopped = len(counts) > 2 and counts[-1] < counts[-2] + _least_growth(state, decision)
    return max(counts) if has_stopped else None


def _only_adds_results(state: RequestState, decision: Decision) -> bool:
    """Whether nothing explains a smaller count: a cut, or thinking that a new turn leaves out."""
    earlier = state.match.checkpoint
    last = state.log.steps[-1]
    follows = state.position is Position.NEXT and state.match.step == last.number - 1
    is_alike = state.reported_ratio and earlier.head == state.log.head_key
    is_edited = decision.checkpoint.cut or state.attempt.remedies
    return bool(follows and is_alike and last.only_results and not is_edited)


def _least_growth(state: RequestState, decision: Decision) -> float:
    texts = decision.edits.texts
    results = (item for item in state.log.steps[-1].inputs if not item.attachments)
    return _LEAST_GROWTH * sum(state.log.size_of(Shown(r, texts.get(r.key))) for r in results)
