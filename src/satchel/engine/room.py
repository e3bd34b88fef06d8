"""The budget of one request: what the model's window allows, less what refusals have shown."""

from dataclasses import replace

from satchel.base.models import HOUR
from satchel.context.budget import Budget, budget
from satchel.engine.position import RequestState
from satchel.engine.request import Remedy

_MOST_UNDERCOUNT = 1.15  # allowed for in the window, until reported usage corrects our estimate
_BELOW_REFUSAL = 0.9  # of a size that was refused
# For each remedy, the deepest first: the share of the refused history that may stay, and the
# fewest tokens that this comes to.
_DEPTHS = {
    Remedy.DEEPEST_CUT: (0.25, 1_000),
    Remedy.DEEP_CUT: (0.6, 1_500),
    Remedy.CUT: (_BELOW_REFUSAL, 4_000),
}


def budget_for(state: RequestState) -> Budget:
    head = state.head_size
    asked_output = state.log.parsed.max_output or 0
    usual = budget(state.model, state.settings, head, asked_output, state.ratio)
    if state.reported_ratio is None:
        limit = int(usual.limit / _MOST_UNDERCOUNT)
        usual = replace(usual, limit=limit, trigger=min(limit, usual.trigger))

    def below(ceiling: int | None) -> Budget:
        if not ceiling or ceiling >= usual.limit:
            return usual
        return budget(state.model, state.settings, head, asked_output, state.ratio, ceiling)

    attempt = state.attempt
    depth = next((remedy for remedy in _DEPTHS if remedy in attempt.remedies), None)
    if depth is None:
        ceiling = _lasting_ceiling(state)
        return replace(below(ceiling), limit=usual.limit)
    share, fewest = _DEPTHS[depth]
    ceiling = head + max(fewest, int(share * (attempt.size_to_undercut - head)))
    if attempt.stated_window:
        stated = int(_BELOW_REFUSAL * attempt.stated_window / state.ratio)
        if stated < ceiling:
            return below(stated)
    # Only `limit` makes a cut shorten the newest step or the user's own sentences.
    return replace(below(ceiling), limit=usual.limit) if depth is Remedy.CUT else below(ceiling)


def refusals_after(state: RequestState) -> tuple[tuple[float, int], ...]:
    """The conversation's last two refusals for size, this request's included."""
    earlier = state.match.checkpoint
    attempt = state.attempt
    known = earlier.refusals if earlier.model == state.model.name else ()
    # Where media had to go too, our count of the request says little about the limit.
    if attempt.remedies & Remedy.ANY_CUT and Remedy.ALL_MEDIA not in attempt.remedies:
        return (*known, (state.request.now, attempt.first_refused_size))[-2:]
    return known


def _lasting_ceiling(state: RequestState) -> int | None:
    """Our tokens at which to cut before a refusal comes. One may be chance, so it takes two.

    It holds for an hour. None if there is no such ceiling.
    """
    sizes = [size for time, size in refusals_after(state) if state.request.now - time < HOUR]
    return int(_BELOW_REFUSAL * max(sizes)) if len(sizes) == 2 else None
