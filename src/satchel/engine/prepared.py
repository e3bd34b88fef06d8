"""What the engine gives a door to send."""

from dataclasses import dataclass, field

from satchel.engine import deferring
from satchel.engine.checkpoints import Decision
from satchel.engine.position import RequestState
from satchel.engine.request import Remedy, Request
from satchel.text.jsonio import Json


@dataclass(frozen=True)
class Prepared:
    """What to send in place of a request. `state` and `decision` are None if it is not managed."""

    request: Request
    body: Json  # the request's own object where nothing was edited
    state: RequestState | None = None
    decision: Decision | None = None  # when observing, what would have been decided
    size: int = 0  # of `body`, in our tokens
    # The same as `body`, but with the whole history where that continues one on the server.
    view: Json = field(default_factory=dict)

    @property
    def changed(self) -> bool:
        return self.body is not self.request.body

    @property
    def cut(self) -> str:
        """Why this request is a cut; empty if it is not one."""
        return str(self.decision.checkpoint.cut) if self.decision else ""


def with_edits(state: RequestState, decision: Decision) -> Prepared:
    """The request as the decision has it go."""
    request = state.request
    edits = decision.edits
    lifetimes = decision.checkpoint.lifetimes
    body = state.log.body
    if edits and request.is_sent:
        body = request.wire.write(body, state.log.view(edits), edits.guide, edits.cache_points)
        body = deferring.applied(state, body, edits)
        if state.model.strict_template or Remedy.ROLES in state.attempt.remedies:
            body = request.wire.alternating(body)
    if lifetimes.long_head and request.is_sent:
        body = request.wire.with_long_cache(body, history_too=lifetimes.long_history)
    return Prepared(request, body, state, decision, state.size_with(edits), body)
