"""The one path that every door uses: `prepare` a request, `record` its reply, `recover`."""

from satchel.engine.cache import cache_of
from satchel.engine.engine import Engine, Prepared
from satchel.engine.home import Engines, open_engine, run_retention, warm_up
from satchel.engine.inputs.memory import ProjectMemory
from satchel.engine.keep_alives import KeepAlive
from satchel.engine.notices import logger
from satchel.engine.receipts import Totals
from satchel.engine.request import Purpose, Request

__all__ = [
    "Engine",
    "Engines",
    "KeepAlive",
    "Prepared",
    "ProjectMemory",
    "Purpose",
    "Request",
    "Totals",
    "cache_of",
    "logger",
    "open_engine",
    "run_retention",
    "warm_up",
]
