"""The proxy: a loopback server between any client and its provider."""

from satchel.proxy.app import Proxy
from satchel.proxy.server import OwnerOnlyProtocol, Server

__all__ = ["OwnerOnlyProtocol", "Proxy", "Server"]
