"""The one path that every door uses: `prepare` a request, `record` its reply, `recover`."""

from satchel.engine.cache import cache_of
from satchel.engine.engine import Engine
from satchel.engine.home import Engines, open_engine, open_replica, run_retention, warm_up
from satchel.engine.inputs.keys import carried_keys
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.inputs.working_tree import WorkingTree
from satchel.engine.note_requests import NoteRequest
from satchel.engine.notices import logger
from satchel.engine.own_calls import OwnCall
from satchel.engine.pieces import (
    guide_text,
    restored_words,
    standing_text,
)
from satchel.engine.prepared import Prepared
from satchel.engine.request import Purpose, Request, TryAgainError
from satchel.engine.switches import SWITCHES, switch_key, switched_off

__all__ = [
    "SWITCHES",
    "Engine",
    "Engines",
    "NoteRequest",
    "OwnCall",
    "Prepared",
    "ProjectMemory",
    "Purpose",
    "Request",
    "TryAgainError",
    "WorkingTree",
    "cache_of",
    "carried_keys",
    "guide_text",
    "logger",
    "open_engine",
    "open_replica",
    "restored_words",
    "run_retention",
    "standing_text",
    "switch_key",
    "switched_off",
    "warm_up",
]
