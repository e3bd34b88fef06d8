"""The summary call that `summary_model` adds to a cut. The door makes it; this writes it."""

from satchel import models
from satchel.context.cut import summary
from satchel.context.cut.inputs import CutInputs
from satchel.context.cut.summary import Additions
from satchel.context.edits import STAND_IN_REPLY, Shown, view
from satchel.context.items import Kind
from satchel.engine import deferring
from satchel.engine.position import RequestState
from satchel.models import Model
from satchel.text.jsonio import Json

_ATTEMPTS = 2
_RECORD_TOKENS, _SMALLEST_RECORD = 20_000, 2_000
_ANSWER_TOKENS = 2_000


def model_of(state: RequestState) -> Model | None:
    """The model to ask. None where no summary call may be made."""
    options = state.settings.context
    name = options.summary_model
    if (
        not (name and state.request.allows_own_calls and not state.attempt.remedies)
        or options.mode != "manage"
        or options.is_lossless
    ):
        return None
    same = name.lower() in ("same", state.model.name.lower())
    return state.model if same else models.describe(name, state.settings, state.request.now)


def fee(state: RequestState, size: int) -> float:
    """About what the call would cost, in the conversation's own input tokens."""
    model = model_of(state)
    if model is None:
        return 0
    cost = min(size // 4, _RECORD_TOKENS) + summary.MOST_TOKENS * model.output
    if model is state.model:
        return cost + size * model.read
    own, other = state.model.dollars_per_million, model.dollars_per_million
    return cost * other / own if own and other is not None else cost


def consult(state: RequestState, inputs: CutInputs) -> tuple[Json | None, Additions | None]:
    """A call to make, or a model's checked additions, or neither: then the derived pack stands."""
    model, answers = model_of(state), state.attempt.summaries
    if model is None:
        return None, None
    problems: list[str] = []
    if answers:
        if answers[-1] is None:
            return None, None  # a provider that is refusing calls is not asked twice
        most = min(summary.MOST_TOKENS, inputs.ceiling("history") // 4)
        additions, problems = summary.read(answers[-1], inputs.history.steps, most)
        if additions or len(answers) >= _ATTEMPTS:
            return None, additions
    wire, body, focus = state.request.wire, state.log.body, inputs.focus or ""
    sent = inputs.sent
    room = inputs.budget.limit - inputs.measure(sent)
    if model is state.model and room >= _SMALLEST_RECORD:
        # The view that is about to be cut is in the cache, so the model may as well see it.
        shown = view(inputs.history.steps, sent)
        if shown[-1].item and shown[-1].item.kind is Kind.SYSTEM:
            shown.append(Shown(None, STAND_IN_REPLY, from_model=True))
        shown.append(
            Shown(
                None,
                summary.prompt(inputs.history.steps, min(room, _RECORD_TOKENS), focus, problems),
            )
        )
        return deferring.applied(state, wire.write(body, shown, sent.guide), sent), None
    answer = min(_ANSWER_TOKENS, model.window // 4)
    room = int(0.9 * (model.window - answer) / max(state.ratio, model.tokens_per_count))
    question = summary.prompt(inputs.history.steps, min(room, _RECORD_TOKENS), focus, problems)
    return wire.question(body, model.name, question, answer), None
