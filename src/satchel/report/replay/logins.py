"""What a login changes in a replay: the cache's lifetime, and whether Satchel may keep it warm."""

from dataclasses import replace

from satchel.base.cache_model import NO_USAGE, with_cached
from satchel.base.models import HOUR
from satchel.formats.transcripts import Run
from satchel.formats.wire import WIRES

_SHORT_LIFETIME = 300  # seconds


def shows_a_plan(run: Run) -> bool:
    """Whether it cached for an hour, as Claude Code does on a plan. Its subagents never do."""
    return any(turn.usage.written_long for turn in run.turns)


def under_login(run: Run, *, on_plan: bool) -> Run:
    """The run with the usage that the same requests would have had on a plan, or on a key."""
    follows_login = WIRES[run.wire].own_origin and not run.parent
    if on_plan == shows_a_plan(run) or not follows_login:
        return run
    lifetime = HOUR if on_plan else _SHORT_LIFETIME
    turns = []
    before = NO_USAGE
    for at, turn in enumerate(run.turns):
        pause = turn.time - run.turns[at - 1].time if at else 0
        cached = turn.usage.read
        if pause >= lifetime:
            cached = 0
        elif pause >= _SHORT_LIFETIME and not turn.after_compaction:
            cached = max(cached, before.read + before.written)
        usage = with_cached(turn.usage, cached)
        before = replace(usage, written_long=usage.written if on_plan else 0)
        turns.append(replace(turn, usage=before))
    return replace(run, turns=turns)
