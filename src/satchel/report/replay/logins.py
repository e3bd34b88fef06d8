"""What a login changes in a replay: the cache's lifetime, and whether Satchel may keep it warm."""

from dataclasses import replace
from enum import StrEnum

from satchel.base.cache_model import NO_USAGE, with_cached
from satchel.base.models import HOUR
from satchel.formats.transcripts import Run
from satchel.formats.wire import WIRES

_SHORT_LIFETIME = 300  # seconds


class Login(StrEnum):
    KEY = "key"
    PLAN = "plan"


def login_of(run: Run) -> Login:
    """The login that a run shows. Claude Code, but no subagent, caches for an hour on a plan."""
    is_long = any(turn.usage.written_long for turn in run.turns)
    return Login.PLAN if is_long else Login.KEY


def under(login: Login, run: Run) -> Run:
    """The run with the usage that the same requests would have had on this login."""
    follows_login = WIRES[run.wire].own_origin and not run.parent
    if login is login_of(run) or not follows_login:
        return run
    lifetime = HOUR if login is Login.PLAN else _SHORT_LIFETIME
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
        before = replace(usage, written_long=usage.written if login is Login.PLAN else 0)
        turns.append(replace(turn, usage=before))
    return replace(run, turns=turns)
