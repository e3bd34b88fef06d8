"""Plans a cut. A plan is always made from the log, never from the last view."""

from itertools import takewhile

from satchel.context.budget import Budget
from satchel.context.cut import conversation, required, working_set
from satchel.context.cut.inputs import CutInputs
from satchel.context.cut.selection import Selection
from satchel.context.cut.writing import Writer
from satchel.context.edits import Edits, view
from satchel.context.items import Step
from satchel.context.originals import Originals
from satchel.settings import Context

_SMALLEST_PACK = 400  # tokens
_USUAL_EXTRAS = 3_000  # tokens of the pack, and of the calls and replies that stand for turns
# A cut that the user asks for ends a phase: it goes deeper, and less of the past will be needed.
_ASKED_SCALE, _ASKED_ODDS = 0.4, 0.3
_TRIES = 3
_TIGHTEST_SQUEEZE = 0.001


def expected_size(steps: list[Step], budget: Budget, options: Context) -> int:
    """About how many tokens a cut would keep, without planning one."""
    lasting = sum(step.lasting_tokens for step in steps)
    older = min(options.working_set_tokens, options.look_up_tokens)
    return min(budget.head + lasting + options.recent_tokens + older + _USUAL_EXTRAS, budget.goal)


def plan(inputs: CutInputs) -> tuple[Edits, Originals]:
    """The gentlest cut that reaches the budget's goal, or failing that, the gentlest that fits."""
    budget, options = inputs.budget, inputs.options
    wanted = options.recent_tokens + inputs.working_set_tokens + options.pack_tokens
    scale = min(1.0 if inputs.focus is None else _ASKED_SCALE, (budget.goal - budget.head) / wanted)
    cut = _cut(inputs, scale)
    for _ in range(_TRIES):
        excess = inputs.measure(cut[0]) - budget.goal
        # What must stay may alone be past the goal. The recent steps are not starved for that.
        least = min(scale, max(0, budget.trigger - budget.goal - excess) / wanted / 2)
        smaller = max(scale - 1.2 * excess / wanted, least)
        if smaller >= scale:
            break
        scale, cut = smaller, _cut(inputs, smaller)
    squeeze = 1.0
    while inputs.measure(cut[0]) > budget.limit and squeeze > _TIGHTEST_SQUEEZE:
        squeeze /= 2
        cut = _cut(inputs, 0, squeeze)
    return cut


def _cut(inputs: CutInputs, scale: float, squeeze: float = 1.0) -> tuple[Edits, Originals]:
    """`scale` shrinks optional content. `squeeze` shrinks protected content, to fit the window."""
    options, selection = inputs.options, Selection(inputs)
    history_share = int(inputs.ceiling("history") * squeeze)
    replies = min(int(inputs.profile.conclusion_tokens * scale), history_share // 3)

    required.keep_required(selection, squeeze)
    anchors = conversation.keep_anchors(selection, history_share // 3)
    conversation.keep_proposals(selection, history_share // 3)
    conversation.keep_closing_replies(selection, replies)
    settled = set(selection.kept)

    required.keep_newest_step(selection, squeeze)
    if squeeze == 1:
        working_set.keep_specification(selection, inputs.budget.goal - inputs.budget.head)
        working_set.keep_open_work(selection, scale)
    working_set.keep_recent_steps(selection, int(options.recent_tokens * scale))
    odds = 1 if inputs.focus is None else _ASKED_ODDS
    allowance = int(inputs.working_set_tokens * scale)
    working_set.keep_likeliest(selection, allowance, options.look_up_tokens * odds)
    conversation.keep_remarks(selection, replies)
    working_set.move_copies_after_their_edits(selection)

    # The pack is the cheapest part of a view, so it is the last to shrink.
    pack_tokens = min(int(options.pack_tokens * min(1, 3 * scale)), history_share // 2)
    edits, originals = Writer(selection, squeeze).write(
        anchors, max(pack_tokens, int(_SMALLEST_PACK * squeeze))
    )
    edits.cache_points = _cache_points(selection, settled, edits)
    return edits, originals


def _cache_points(selection: Selection, settled: set[int], edits: Edits) -> list[int]:
    """Where the finished turns end, which the next cut is likely to leave as they are.

    Then the same point of the last cut, if the view is unchanged up to there.
    """
    inputs, steps = selection.inputs, selection.steps
    lasting = settled - {copy.carrier.step for copy in selection.copies.values()}
    spoke = max((step.number for step in steps if step.words), default=0)
    replies = sorted(selection.kept - {0})
    front = list(takewhile(lambda number: number <= spoke and number in lasting, replies))
    pairs = zip(view(steps, inputs.sent), view(steps, edits), strict=False)
    unchanged = {new.item for _, new in takewhile(lambda pair: pair[0] == pair[1], pairs)}
    same = sum(steps[number].reply[-1] in unchanged for number in replies)
    earlier = [point for point in inputs.sent.cache_points if point <= same]
    return list(dict.fromkeys([len(front), *earlier[:1]]))
