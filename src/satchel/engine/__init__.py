"""The one path that every door uses: `prepare` a request, `record` its reply, `recover`."""

from satchel.engine.engine import Engine, Prepared
from satchel.engine.situation import Request

__all__ = ["Engine", "Prepared", "Request"]
