"""What a login changes in a replay: the cache's lifetime, and whether Satchel may keep it warm."""

from dataclasses import replace
from enum import StrEnum

from satchel.base.models import HOUR, Usage
from satchel.formats.transcripts import Run
from satchel.formats.wire import WIRES

_SHORT_LIFETIME = 300  # seconds


class Login(StrEnum):
    KEY = "key"
    PLAN = "plan"


def login_of(run: Run) -> Login:
    """Claude Code caches for an hour on a subscription. Its subagents never do."""
    is_long = any(turn.usage.written_long for turn in run.turns)
    return Login.PLAN if is_long else Login.KEY


def under(login: Login, run: Run) -> Run:
    """The run with the usage that the same requests would have had on this login."""
    if login is login_of(run) or run.parent or not WIRES[run.wire].own_origin:
        return run
    lifetime = HOUR if login is Login.PLAN else _SHORT_LIFETIME
    turns, before = [], Usage(0)
    for at, turn in enumerate(run.turns):
        usage, pause = turn.usage, turn.time - run.turns[at - 1].time if at else 0
        cached, read = usage.read + usage.written, usage.read
        if pause >= lifetime:
            read = 0
        elif pause >= _SHORT_LIFETIME and not turn.after_compaction:
            read = max(read, min(cached, before.read + before.written))
        long = cached - read if login is Login.PLAN else 0
        before = replace(usage, read=read, written=cached - read, written_long=long)
        turns.append(replace(turn, usage=before))
    return replace(run, turns=turns)
