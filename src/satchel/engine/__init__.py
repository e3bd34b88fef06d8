"""The one path that every door uses: `prepare` a request, `record` its reply, `recover`."""

from satchel.engine.cache import cache_of
from satchel.engine.engine import Engine
from satchel.engine.home import Engines, open_engine, open_replica, run_retention, warm_up
from satchel.engine.inputs.keys import carried_keys
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.notices import logger
from satchel.engine.own_calls import OwnCall
from satchel.engine.prepared import Prepared
from satchel.engine.replica import Replica
from satchel.engine.request import Purpose, Request, TryAgainError

__all__ = [
    "Engine",
    "Engines",
    "OwnCall",
    "Prepared",
    "ProjectMemory",
    "Purpose",
    "Replica",
    "Request",
    "TryAgainError",
    "cache_of",
    "carried_keys",
    "logger",
    "open_engine",
    "open_replica",
    "run_retention",
    "warm_up",
]
