"""When the model's earlier thinking has to be left out.

Some models sign their thinking over all that precedes it, and refuse it after any change there.
"""

from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.engine.position import RequestState
from satchel.engine.request import Remedy


def edit_for_void_thinking(state: RequestState, earlier: Edits, front: Edits) -> Edits:
    """Drops all thinking so far if it is void; else empty. `front` has any new edits before it."""
    steps = state.log.steps
    changed = state.model.binds_thinking and (front or _binding_changed(state, earlier))
    if not (changed or Remedy.THINKING in state.attempt.remedies):
        return Edits()
    last = max((step.number for step in steps if step.holds(Kind.THINKING)), default=None)
    gone_through = "" if front else state.match.edits.drop_thinking_through
    if last is None or any(step.key == gone_through for step in steps[last:]):
        return Edits()
    return Edits(drop_thinking_through=steps[-1].key)


def _binding_changed(state: RequestState, earlier: Edits) -> bool:
    log = state.log
    step = state.match.step
    if step is None or len(log.steps) > step + 2:
        # Some reply answered a request that did not pass through here, so it was signed over the
        # plain log at best.
        return bool(earlier)
    if not state.match.checkpoint.thinking_bindings:
        return False  # if it has changed after all, the provider's refusal mends that
    before, after = state.match.checkpoint.thinking_bindings
    if step < len(log.steps) - 1:
        return after != log.thinking_bindings[step] or _record_is_lost(state)
    return before != log.thinking_bindings[max(0, step - 1)]


def _record_is_lost(state: RequestState) -> bool:
    """Whether the last reply was not stored, so that it may have answered a view that was not."""
    earlier = state.match.checkpoint
    is_recorded = bool(earlier.page) or state.match.is_held
    should_be = bool(earlier.ratio) and not state.observes
    return should_be and not is_recorded
