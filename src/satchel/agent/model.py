"""Asks the model through its official SDK and the relay, within a budget."""

import importlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from operator import attrgetter

import httpx2

from satchel.agent.apis import Api, Reply
from satchel.agent.budget import Budget, StoppedError
from satchel.base import models
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.catalog.builtin import Tool
from satchel.doors.relay import (
    TIMEOUT,
    Door,
    Pauses,
    RelayedReply,
    Upstream,
    managed_client,
    own_calls_ended,
)
from satchel.engine import Engine, Prepared, Request
from satchel.formats.wire import UNKNOWN_SHAPE, ReplyState, json_text
from satchel.text.clip import one_line
from satchel.text.jsonio import Json, dumps
from satchel.text.secrets import environment_keys, mask
from satchel.text.tokens import count

_USUAL_URLS = {"anthropic": "https://api.anthropic.com", "openai": "https://api.openai.com/v1"}
_USUAL_OUTPUT = 16_000
_MESSAGE = re.compile(r'"message":"((?:\\.|[^"\\])+)"')
_NOT_UNDERSTOOD = "the reply is not in the form of the {} API; see --api"


class Model:
    def __init__(
        self, name: str, api: Api, base_url: str | None, engine: Engine, prices: Settings
    ) -> None:
        """`prices` leaves out the project's file, which could otherwise lift the limit."""
        maker = api.maker
        try:
            self._sdk = importlib.import_module(maker)
        except ImportError:
            raise SatchelError(
                f"the agent needs the {maker} package; install Satchel with its `agent` extra"
            ) from None
        self.name = name
        self.api = api
        url = url_for(maker, base_url)
        self.upstream = Upstream(url, os.environ)
        login = login_for(maker, self.upstream)
        url = url.strip().rstrip("/")
        url = url.removesuffix("/v1") if maker == "anthropic" else url
        self._client = partial(self._sdk.AsyncClient, base_url=url, **login)
        self._engine = engine
        self.priced = partial(models.describe, settings=prices, provider=self.upstream.name)
        self._pauses = Pauses()
        window = models.describe(name, engine.settings).window
        self.max_output = engine.settings.model.max_output_tokens or min(_USUAL_OUTPUT, window // 4)

    async def ask(
        self,
        label: str,
        system: str,
        tools: Sequence[Tool],
        history: list[Json],
        budget: Budget,
        show: Callable[[str], None],
    ) -> tuple[Reply, str]:
        """The reply and its text. Raises `StoppedError` if there is none to be had."""
        body = self.api.request(self.name, system, tools, list(history), self.max_output)

        def prepare(request: Request) -> Prepared:
            return self._engine.prepare(replace(request, label=ConversationId(label)))

        provider = self.upstream.name
        paying = partial(self._paying, budget)
        door = Door(
            self._engine, prepare, provider, paying=paying, pauses=self._pauses, keeps_alive=False
        )
        progress, events = await self._send(body, door, show)
        if progress.error and events:  # the SDK repeats a 429, but not a broken stream
            progress, events = await self._send(body, door, show)
        if progress.error:
            message = _MESSAGE.search(progress.error)
            cause = message[1] if message else progress.error
            raise StoppedError(f"{provider}: {one_line(mask(cause, environment_keys()), 300)}")
        try:
            return self.api.reply(events), progress.text
        except UNKNOWN_SHAPE:
            raise StoppedError(_NOT_UNDERSTOOD.format(self.api.wire.name)) from None

    async def finish(self) -> None:
        """Asks for no more notes, and waits for those under way, so that their cost is counted."""
        self._pauses.end_all()
        await own_calls_ended()

    async def close(self) -> None:
        self._pauses.end_all()
        await self.upstream.client.aclose()

    async def _send(
        self, body: Json, door: Door, show: Callable[[str], None]
    ) -> tuple[ReplyState, list[Json]]:
        """What came of one attempt, and its events."""
        progress = ReplyState()
        events = []
        http = managed_client(httpx2.AsyncClient, door, self.upstream.client)
        client = self._client(http_client=http, timeout=TIMEOUT)
        try:
            async with await attrgetter(self.api.endpoint)(client).create(**body) as stream:
                async for event in stream:
                    events.append(event.to_dict(warnings=False))
                    self.api.wire.note(progress, events[-1])
                    show(self.api.text_in(events[-1]))
            if not progress.finished:
                progress.error = "the reply ended early, or was not a stream"
        except self._sdk.APIError as error:
            cause = error.__cause__
            if isinstance(cause, SatchelError):  # the door's own, such as a spent budget
                raise cause from None
            progress.error = json_text(error.body) if error.body else f"{error} {cause or ''}"
        except (httpx2.RequestError, ValueError) as error:
            progress.error = str(error) or type(error).__name__
        except UNKNOWN_SHAPE:
            progress.error = _NOT_UNDERSTOOD.format(self.api.wire.name)
        finally:
            show("\n" if progress.text else "")
        return progress, events

    @contextmanager
    def _paying(
        self, budget: Budget, prepared: Prepared | None, body: Json
    ) -> Iterator[Callable[[RelayedReply], None]]:
        """Sets aside the most that one call can cost, then charges what it did cost."""
        model = self.priced(body["model"])
        if prepared and prepared.decision:
            size = prepared.size * (prepared.decision.checkpoint.ratio or model.tokens_per_count)
        else:
            size = count(dumps(body).decode()) * model.tokens_per_count
        most = Usage(round(size), written=round(size), output=self.max_output)

        def charge(reply: RelayedReply) -> None:
            # A stream that reports no usage has been paid for all the same.
            if reply.state.usage or reply.events_read:
                usage = reply.state.usage or replace(most, output=reply.events_read)
                budget.charge(usage, model.charging(usage).dollars(model.cost(usage)) or 0)

        with budget.holding(model.dollars(model.cost(most)) or 0):
            yield charge


def url_for(maker: str, base_url: str | None) -> str:
    return base_url or os.environ.get(f"{maker.upper()}_BASE_URL") or _USUAL_URLS[maker]


def login_for(maker: str, upstream: Upstream) -> dict[str, str]:
    """The SDK's argument for the user's key or token. A local server needs neither."""
    variables = {"api_key": f"{maker.upper()}_API_KEY"}
    if maker == "anthropic":
        variables["auth_token"] = "ANTHROPIC_AUTH_TOKEN"
    for argument, variable in variables.items():
        key = os.environ.get(variable, "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SatchelError(f"{variable} holds a character that no key has")
        if key:
            return {argument: key}
    if not upstream.is_local:
        raise SatchelError(f"set {variables['api_key']}; {upstream.name} needs a key")
    return {"api_key": "none"}
