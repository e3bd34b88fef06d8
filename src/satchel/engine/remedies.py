"""What to change in a request that the provider has refused, the gentlest first."""

from collections.abc import Iterator
from dataclasses import replace

from satchel.context import attachments
from satchel.engine.position import RequestState
from satchel.engine.request import Attempt, Remedy
from satchel.formats.wire import Cause

_SMALLER = (Remedy.CUT, Remedy.HEAVY_MEDIA, Remedy.ALL_MEDIA | Remedy.DEEP_CUT, Remedy.DEEPEST_CUT)
_LIGHTER = (Remedy.HEAVY_MEDIA, Remedy.ALL_MEDIA, Remedy.CUT, Remedy.DEEP_CUT, Remedy.DEEPEST_CUT)
REMEDIES: dict[Cause, tuple[Remedy, ...]] = {
    Cause.VOID_THINKING: (Remedy.THINKING,),
    Cause.ORDER_OF_ROLES: (Remedy.ROLES,),
    Cause.TOO_LONG: _SMALLER,
    Cause.TOO_LARGE: _LIGHTER,
    Cause.PERHAPS_THINKING: (Remedy.THINKING, *_SMALLER),
    Cause.PERHAPS_MEDIA: _LIGHTER,
    Cause.PERHAPS_LENGTH: (Remedy.CUT, Remedy.THINKING | Remedy.HEAVY_MEDIA, *_SMALLER),
    Cause.UNKNOWN: (Remedy.THINKING | Remedy.HEAVY_MEDIA, *_SMALLER),
}


def next_attempts(
    state: RequestState, cause: Cause, refused_size: int, stated_window: int | None
) -> Iterator[Attempt]:
    """Each adds one more remedy to the last. The size is in our tokens, the window in theirs."""
    attempt = replace(
        state.attempt,
        first_refused_size=state.attempt.first_refused_size or refused_size,
        stated_window=stated_window or state.attempt.stated_window,
    )
    for remedy in _in_order(state, cause, refused_size):
        if cause is Cause.UNKNOWN and state.log.parsed.turn_opens_with_thinking:
            remedy &= ~Remedy.THINKING  # to leave it out would itself be refused
        if state.observes:
            remedy &= Remedy.THINKING if cause.is_certain else Remedy.NONE
        if remedy not in attempt.remedies:
            attempt = replace(attempt, remedies=attempt.remedies | remedy)
            if remedy & Remedy.ANY_CUT:
                attempt = replace(attempt, size_to_undercut=refused_size)
            yield attempt


def _in_order(state: RequestState, cause: Cause, refused_size: int) -> tuple[Remedy, ...]:
    """Attachments do not go first where they are unlikely to be at fault."""
    shown = attachments.in_view(state.log.steps, state.match.edits)
    if cause is Cause.TOO_LARGE:
        # A token of text takes about four bytes, so these are under a fifth of the request.
        if sum(map(attachments.size_of, shown)) < refused_size:
            return _SMALLER
    elif cause is Cause.UNKNOWN:
        new = {item for step in state.log.steps[state.first_new_step :] for item in step}
        if shown and new.isdisjoint(shown):
            return (Remedy.THINKING, *_SMALLER)
    return REMEDIES[cause]


def is_kept_untried(state: RequestState, cause: Cause, status: int | None) -> bool:
    """Whether a remedy is stored for the client's own retry, though no provider has accepted it.

    Late in a stream no other view can be tried, so there a likely cause is enough.
    """
    came_late = status == 200 and not state.attempt.tentative
    is_likely = cause in (Cause.PERHAPS_LENGTH, Cause.PERHAPS_THINKING)
    return cause.is_certain or (came_late and is_likely)


def in_words(remedies: Remedy) -> str:
    """How a request differs from the one that was refused."""
    changes = (
        (Remedy.ANY_CUT, "after a deeper cut"),
        (Remedy.HEAVY_MEDIA | Remedy.ALL_MEDIA, "with any heavy attachments moved to the archive"),
        (Remedy.THINKING, "without earlier thinking"),
        (Remedy.ROLES, "with its roles in the order that the model's template asks for"),
    )
    return " and ".join(words for remedy, words in changes if remedy & remedies)
