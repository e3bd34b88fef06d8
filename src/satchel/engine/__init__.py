"""The one path that every door uses: `prepare` a request, `record` its reply, `recover`."""

from satchel.engine.engine import Engine, Prepared
from satchel.engine.request import Purpose, Request

__all__ = ["Engine", "Prepared", "Purpose", "Request"]
