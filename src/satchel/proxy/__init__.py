"""The proxy: a loopback server between any client and its provider."""

from satchel.proxy.app import Proxy, check_caller, error_response
from satchel.proxy.server import LoopbackServer, OwnerOnlyProtocol, Server, process_of

__all__ = [
    "LoopbackServer",
    "OwnerOnlyProtocol",
    "Proxy",
    "Server",
    "check_caller",
    "error_response",
    "process_of",
]
