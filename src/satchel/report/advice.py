"""The three changes that would take most off this user's bill."""

from collections.abc import Iterator

from satchel.account import Tallies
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


def advice(tallies: Tallies) -> list[Json]:
    """The best changes first, each with the `dollars` that it was worth in this period."""
    best = sorted(_changes(tallies), key=lambda change: -change[0])[:_SHOWN]
    return [
        {"change": change, "dollars": round(dollars, 6)}
        for dollars, change in best
        if dollars >= _LEAST_DOLLARS
    ]


def _changes(tallies: Tallies) -> Iterator[tuple[float, str]]:
    """Each change's worth and its words. All rest on the bill as it was, so the worths overlap."""
    tally = tallies.main
    causes = tally.billed.causes
    tools = tally.billed.tools
    observed = tallies.observed
    if not observed.in_trial:
        gain = observed.billed.dollars - observed.estimated.dollars - observed.lost.dollars
        yield gain, "Let Satchel manage the work that is unmanaged now: see `satchel enable`."
    for name, (share, change) in _BY_CAUSE.items():
        yield share * causes.get(name, 0), change
    if tools:
        tool = max(tools, key=tools.__getitem__)
        yield (
            tools[tool] / 2,
            f"Halve what {tool} returns: have the agent ask for ranges, or filter its output.",
        )
    yield tally.subagents_dollars / 2, "Run subagents on a model at half the price."
