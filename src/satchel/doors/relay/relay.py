"""One request's way to the provider: prepare, send, recover, record, then Satchel's own calls.

This module does no I/O. It awaits a `Network`, and since the blocking one never suspends, the
same coroutines serve blocking and asyncio callers.
"""

import time
from collections.abc import Callable, Coroutine, Mapping
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack, aclosing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

import httpx2

from satchel.base.errors import SatchelError
from satchel.base.settings import LoginChoice
from satchel.doors.relay.bodies import RefusedError, parse_body
from satchel.doors.relay.pauses import Pauses, Timer
from satchel.doors.relay.reply import Incoming, RelayedReply
from satchel.doors.relay.signing import CannotSignError, Signer, is_signed, signature_in
from satchel.engine import Engine, OwnCall, Prepared, Purpose, Request
from satchel.formats import wire as wires
from satchel.formats.clients import PRINT_MODE_HEADER, client_of
from satchel.formats.wire import ReplyState, on_subscription, with_betas_of
from satchel.text import jsonio
from satchel.text.jsonio import Json
from satchel.text.secrets import environment_keys, keys_in

T = TypeVar("T")
MOST_SENDS = 6  # of one request
OWN_CALL_SECONDS = 120  # the limit on any call of the engine's own
_NO_ANSWER = 502
_TOO_LARGE = 413
# Some servers refuse a large upload by dropping the connection. A later drop is rather a time
# limit, and the model may have worked by then.
_DROPS = (httpx2.ReadError, httpx2.WriteError, httpx2.RemoteProtocolError)
_LARGE_BYTES = 50_000
_UPLOAD_SECONDS = 20
Charge = Callable[[RelayedReply], None]


class Network(Protocol):
    async def send(self, request: httpx2.Request) -> Incoming: ...

    async def work(self, job: Callable[[], T]) -> T:
        """Runs a call of the engine where it holds up nothing else."""

    def later(self, seconds: float, job: Callable[[], Coroutine[Any, Any, object]]) -> Timer:
        """Runs the job after so long, unless it is cancelled or the program ends first."""


@dataclass(frozen=True)
class Door:
    """What differs between the proxy, the library and the agent."""

    engine: Engine
    prepare: Callable[[Request], Prepared]
    """`engine.prepare`, or a wrapper that adds what the headers do not say."""
    provider: str | None = None
    """The name under which a model's limits are learned. None means the URL's origin."""
    refuses_oversize: bool = False
    """Whether a body too large or deep to read raises `RefusedError`, or goes as it came."""
    paying: Callable[[Prepared | None, Json], AbstractContextManager[Charge]] | None = None
    """Entered with each body that is to go. What it yields is given the reply, once that is closed.

    A call of Satchel's own comes with None. A `SatchelError` on entry keeps that from going.
    """
    pauses: Pauses = field(default_factory=Pauses)
    """Where keep-alives and requests for notes wait for their time."""
    keeps_alive: bool = True
    """If not, only requests for notes are sent."""
    still_wants: Callable[[OwnCall], bool] = lambda call: True
    """Is asked when a call of Satchel's own is due, since the user may have turned it off."""
    signer: Signer | None = None
    """With None, a request that is signed for AWS goes as it came."""
    on_cannot_sign: Callable[[str], None] = lambda reason: None
    """Is told why a request goes as it came, though there is a signer."""


def manages(request: httpx2.Request) -> bool:
    """Whether a request is for the relay."""
    return request.method == "POST" and wires.endpoint_at(_path_of(request)) is not None


def _path_of(request: httpx2.Request) -> str:
    """The path with its escapes, since the name of a model in it may hold a slash."""
    return request.url.raw_path.partition(b"?")[0].decode()


def engine_request(
    path: str,
    headers: Mapping[str, str],
    body: Json,
    *,
    now: float,
    provider: str = "",
    login: LoginChoice = "auto",
) -> Request:
    """The engine's view of a POST to a wire's path. The engine may keep `body`."""
    headers = httpx2.Headers(headers)
    endpoint = wires.endpoint_at(path)
    assert endpoint, f"no wire serves {path}"
    client = client_of(headers)
    client_window = client.compaction.window(str(body.get("model")), with_betas_of(body, headers))
    purpose = Purpose.CHORE if client.asks_aside(headers) else Purpose.REPLY
    on_plan = on_subscription(f"{urlsplit(provider).hostname or ''}{path}", headers, login)
    return Request(
        endpoint.wire,
        body,
        now,
        label=client.conversation_label(headers),
        secrets=keys_in(headers.multi_items()),
        purpose=Purpose.COUNT if endpoint.is_side else purpose,
        provider=provider,
        frozen=True,
        on_plan=on_plan,
        client_window=client_window,
        client=client,
        runs_once=PRINT_MODE_HEADER in headers or client.runs_once(headers.get("user-agent", "")),
    )


class Relay:
    """Carries one request that `manages` accepts, and whose body has been read."""

    def __init__(self, door: Door, network: Network, request: httpx2.Request) -> None:
        self._door = door
        self._engine = door.engine
        self._network = network
        self._request = request
        self._arrived = time.monotonic()
        endpoint = wires.endpoint_at(_path_of(request))
        assert endpoint
        self._endpoint = endpoint

    async def run(self) -> RelayedReply | None:
        """The reply for the caller. None means that it cannot be edited, and nothing went."""
        prepared = await self._network.work(self._prepare)
        if prepared is None:
            return None
        state = prepared.state
        if state and state.continues_the_work:
            self._door.pauses.end(state.conversation)
        for sends in range(1, MOST_SENDS + 1):
            request = self._outgoing(prepared.body if prepared.changed else None)
            deadline = time.monotonic() + _UPLOAD_SECONDS
            try:
                reply = await self._call(prepared.body, request, prepared)
            except _DROPS:
                is_large = len(request.content) > _LARGE_BYTES
                may_be_too_large = is_large and time.monotonic() < deadline
                if sends == MOST_SENDS or not may_be_too_large:
                    raise
                if sends > 1:  # one drop may be chance, and a cut costs the cache
                    recover = partial(self._engine.recover, prepared, "", status=_TOO_LARGE)
                    if not (again := await self._network.work(recover)):
                        raise
                    prepared = again
                continue
            async with AsyncExitStack() as unless_kept:
                unless_kept.push_async_callback(reply.aclose)
                await reply.hold_opening()
                if not reply.state.error or sends == MOST_SENDS:
                    await reply.when_over(partial(self._settle, prepared, reply))
                elif again := await self._recover(prepared, reply, resends=True):
                    prepared = again
                    continue
                unless_kept.pop_all()
                break
        return reply

    def _prepare(self) -> Prepared | None:
        """The request as the engine would send it. None if it has to go as it came."""
        url = self._request.url
        headers = self._request.headers
        if is_signed(headers) and not self._can_sign():
            return None
        loads = partial(self._engine.parse, label=client_of(headers).conversation_label(headers))
        try:
            sent = parse_body(self._request.content, headers.get("content-encoding", ""), loads)
        except RefusedError:
            if self._door.refuses_oversize:
                raise
            return None
        body = self._endpoint.unwrap(sent) if isinstance(sent, dict) else None
        if body is None:
            return None
        self._sent: Json = sent
        provider = self._door.provider or f"{url.scheme}://{url.netloc.decode()}"
        request = engine_request(
            url.path,
            headers,
            body,
            now=time.time(),
            provider=provider,
            login=self._engine.settings.cache.login,
        )
        request = replace(
            request,
            secrets=request.secrets + environment_keys(),
            allows_notes=True,
            allows_keep_alives=self._door.keeps_alive,
        )
        return self._door.prepare(request)

    def _can_sign(self) -> bool:
        signer = self._door.signer
        signature = signature_in(self._request.headers)
        if not (signer and signature):
            return False
        try:
            return bool(signer.keys_for(signature))
        except CannotSignError as reason:
            self._door.on_cannot_sign(str(reason))
            return False

    async def _own_call(self, body: Json) -> tuple[ReplyState, int]:
        """The reply to a call of the engine's own, and its status. The caller sees none of it."""
        request = self._outgoing(body)
        deadline = time.monotonic() + OWN_CALL_SECONDS
        request.headers.pop("idempotency-key", None)  # it stands for the caller's own request
        request.headers["user-agent"] = f"{request.headers.get('user-agent', '')} satchel".strip()
        request.extensions["timeout"] = httpx2.Timeout(OWN_CALL_SECONDS).as_dict()
        try:
            async with aclosing(await self._call(body, request, None)) as reply:
                await reply.hold_all(deadline)
        except (httpx2.RequestError, CannotSignError, SatchelError) as error:
            return ReplyState(error=type(error).__name__), _NO_ANSWER
        if not reply.complete:
            return ReplyState(error="the reply was cut off"), _NO_ANSWER
        return reply.state, reply.status

    async def _call(
        self, body: Json, request: httpx2.Request, prepared: Prepared | None
    ) -> RelayedReply:
        if self._door.signer and is_signed(request.headers):
            await self._network.work(partial(self._door.signer.sign, request))
        with ExitStack() as stack:
            paying = self._door.paying
            charge = stack.enter_context(paying(prepared, body)) if paying else None
            incoming = await self._network.send(request)
            reply = RelayedReply(self._endpoint.wire, body, incoming, self._arrived)
            if charge:
                stack.callback(charge, reply)
            reply.on_close = stack.pop_all()
        return reply

    async def _settle(self, prepared: Prepared, reply: RelayedReply) -> None:
        """Records the caller's reply. After a refusal, the caller's own retry will be smaller."""
        if reply.state.error:
            await self._recover(prepared, reply, resends=False)
        elif reply.complete:
            call = await self._network.work(partial(self._engine.record, prepared, reply.state))
            if call and call.is_urgent:
                self._network.later(0, partial(self._send_own, call))
                call = call.following
            if call:
                self._door.pauses.begin(call.conversation, self, partial(self._set_timer, call))

    def _set_timer(self, call: OwnCall) -> Timer:
        # A long reply may have used up a short delay, which is to run from the reply's end.
        seconds = max(call.due - time.time(), call.least_wait)
        return self._network.later(seconds, partial(self._send_in_pause, call))

    async def _send_in_pause(self, call: OwnCall) -> None:
        following = None
        try:
            following = await self._send_own(call)
        finally:
            start = partial(self._set_timer, following) if following else None
            self._door.pauses.renew(call.conversation, self, start)

    async def _send_own(self, call: OwnCall) -> OwnCall | None:
        """The call that is to follow this one, if any."""
        now = time.time()
        work = self._network.work
        if not await work(partial(self._door.still_wants, call)):
            return call.following
        if not await work(partial(self._engine.may_send, call, now)):
            return None
        answer, status = await self._own_call(await work(lambda: call.body))
        return await work(partial(self._engine.record_own, call, answer, status, now))

    async def _recover(
        self, prepared: Prepared, reply: RelayedReply, *, resends: bool
    ) -> Prepared | None:
        recover = partial(self._engine.recover, prepared, status=reply.status, resends=resends)
        return await self._network.work(partial(recover, reply.state.error))

    def _outgoing(self, body: Json | None) -> httpx2.Request:
        """The caller's request with this body. None means the very bytes that came."""
        request = self._request
        headers = request.headers.copy()
        headers["accept-encoding"] = "identity"  # the caller may know codings that we cannot read
        for name in ("content-length", "transfer-encoding"):
            headers.pop(name, None)
        url = request.url
        content = request.content
        if body is not None:
            headers.pop("content-encoding", None)
            path, wrapped = self._endpoint.wrap(body, self._sent)
            url = url if path == self._endpoint.path else url.copy_with(path=path)
            content = jsonio.dumps(wrapped)
        return httpx2.Request(
            request.method,
            url,
            headers=headers,
            content=content,
            extensions=dict(request.extensions),
        )
