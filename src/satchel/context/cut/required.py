"""What a cut must keep, whatever room it has."""

from satchel.context import entry, markers
from satchel.context.cut.selection import Selection
from satchel.context.items import Kind, Step

TOO_SMALL_TO_SHORTEN = 200  # tokens
_NEWEST_SHARE = 0.8  # of the window, less the head


def keep_required(selection: Selection, squeeze: float) -> None:
    inputs = selection.inputs
    steps = selection.steps
    selection.keep(0)
    for step, before in zip(steps[1:], steps, strict=False):
        # OpenCode's summary is the reply to a question that it asks in the user's name.
        is_summary = before.holds(Kind.SUMMARY) and not step.has_calls
        binding = (item for item in step if squeeze == 1 or not item.is_finished_work)
        if is_summary or any(item.fixed for item in binding):
            selection.keep(step.number)
    for exchange in inputs.history.exchanges:
        if entry.is_exempt(exchange, inputs.options):
            selection.show(exchange, None)
        elif exchange.outcome.trailer:
            selection.keep(exchange.step)
    for step in _opening_of_the_turn(steps) if inputs.turn_opens_with_thinking else ():
        selection.keep(step.number)


def keep_newest_step(selection: Selection, squeeze: float) -> None:
    """The model has yet to see these results, so only lack of room shortens them."""
    inputs = selection.inputs
    last = selection.steps[-1]
    room = int(max(0, inputs.budget.limit - inputs.budget.head) * _NEWEST_SHARE * squeeze)
    may_go = squeeze < 1 and not last.has_calls and not inputs.turn_opens_with_thinking
    if may_go and selection.step_cost(last.number) > room:
        return
    selection.keep(last.number)
    sized = [(selection.size(e, selection.usual_form(e)), e) for e in last.exchanges]
    for done, (size, exchange) in enumerate(sorted(sized, key=lambda pair: pair[0])):
        share = room // (len(sized) - done)
        form = selection.usual_form(exchange)
        if size > max(share, TOO_SMALL_TO_SHORTEN) and not entry.is_exempt(
            exchange, inputs.options
        ):
            form = markers.shortened(exchange, selection.draft, share)
        selection.show(exchange, form)
        room -= min(size, share)


def _opening_of_the_turn(steps: list[Step]) -> list[Step]:
    """The reply that ended the last turn, and the next one, which must open with thinking."""
    ended = max(step.number for step in steps if not step.has_calls)
    return steps[ended : ended + 2]
