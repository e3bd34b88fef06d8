"""The way from an HTTP request through the engine to the provider, and back.

The proxy, the library's HTTP clients and the agent all use it. Start with `relay.py`.
"""

from satchel.relay.aws_keys import keys_of, keys_under
from satchel.relay.bodies import RefusedError
from satchel.relay.pauses import Pauses
from satchel.relay.relay import Door, engine_request, manages
from satchel.relay.reply import RelayedReply
from satchel.relay.signing import CannotSignError, Signer, signature_in
from satchel.relay.transports import AsyncTransport
from satchel.relay.upstream import TIMEOUT, Upstream, is_loopback

__all__ = [
    "TIMEOUT",
    "AsyncTransport",
    "CannotSignError",
    "Door",
    "Pauses",
    "RefusedError",
    "RelayedReply",
    "Signer",
    "Upstream",
    "engine_request",
    "is_loopback",
    "keys_of",
    "keys_under",
    "manages",
    "signature_in",
]
