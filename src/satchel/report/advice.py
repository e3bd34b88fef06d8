"""The three changes that would take most off this user's bill."""

from satchel.account import Tallies
from satchel.base.models import HOUR
from satchel.text.jsonio import Json

_SHOWN = 3
_LEAST_DOLLARS = 0.005
# For a cause: the share of it that the change takes away, and the change.
_BY_CAUSE = {
    "head": (
        0.25,
        "Take a quarter off the system prompt and tools: `satchel doctor` names those never used.",
    ),
    "pauses": (0.5, "Halve the writes after a pause: after a long one, start a new conversation."),
    "changes": (
        0.5,
        "Halve the writes after a change: keep one model and one set of tools through a "
        "conversation. `satchel doctor` names what changed.",
    ),
    "output": (0.25, "Take a quarter off the output, with less thinking effort for routine work."),
    "look_ups": (0.25, 'Spare a quarter of the look-ups: preset = "careful" keeps more at a cut.'),
}


def is_too_early(times: list[float]) -> bool:
    """Whether requests at these times are too little history to advise on."""
    return max(times, default=0) - min(times, default=0) < HOUR


def advice(tallies: Tallies) -> list[Json]:
    """The best changes first, each with the `dollars` that it was worth in this period.

    All rest on the bill as it was, so the worths overlap.
    """
    if is_too_early([tallies.first_used, tallies.last_used]):
        return []
    billed = tallies.main.billed
    observed = tallies.observed
    worths = {change: share * billed.causes[name] for name, (share, change) in _BY_CAUSE.items()}
    if not observed.in_trial:
        managed, alone = observed.sides()
        gain = alone["dollars"] - managed["dollars"]
        worths["Let Satchel manage the work that is unmanaged now: see `satchel enable`."] = gain
    if billed.tools:
        tool = max(billed.tools, key=billed.tools.__getitem__)
        change = f"Halve what {tool} returns: have the agent ask for ranges, or filter its output."
        worths[change] = billed.tools[tool] / 2
    worths["Run subagents on a model at half the price."] = tallies.main.subagents_dollars / 2
    best = sorted(worths, key=lambda change: -worths[change])[:_SHOWN]
    shown = [change for change in best if worths[change] >= _LEAST_DOLLARS]
    return [{"change": change, "dollars": round(worths[change], 6)} for change in shown]
