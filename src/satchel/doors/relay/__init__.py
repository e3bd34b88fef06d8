"""The way from an HTTP request through the engine to the provider, and back.

The proxy, the library's HTTP clients and the agent all use it. Start with `relay.py`.
"""

from satchel.doors.relay.aws_keys import keys_of, keys_under
from satchel.doors.relay.bodies import RefusedError, parse_body, receive_body
from satchel.doors.relay.pauses import Pauses
from satchel.doors.relay.relay import Door, engine_request, manages
from satchel.doors.relay.reply import RelayedReply
from satchel.doors.relay.signing import CannotSignError, Signer, signature_in
from satchel.doors.relay.transports import AsyncTransport, managed_client, own_calls_ended
from satchel.doors.relay.upstream import TIMEOUT, Upstream, is_loopback
