"""Asks the model through the relay, within a budget."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

from satchel.agent.apis import Reply
from satchel.agent.budget import Budget, StoppedError
from satchel.agent.provider import Provider, ProviderError
from satchel.base import models
from satchel.base.conversation import ConversationId
from satchel.base.models import Usage
from satchel.base.settings import Settings
from satchel.catalog.builtin import Tool
from satchel.doors.relay import Door, Pauses, RelayedReply, own_calls_ended
from satchel.engine import Engine, Prepared, Request
from satchel.formats.wire import UNKNOWN_SHAPE, ReplyState
from satchel.text.clip import one_line
from satchel.text.jsonio import Json, dumps
from satchel.text.secrets import environment_keys, mask
from satchel.text.tokens import count

_USUAL_OUTPUT = 16_000
_MESSAGE = re.compile(r'"message":"((?:\\.|[^"\\])+)"')


@dataclass
class _Attempt:
    progress: ReplyState = field(default_factory=ReplyState)
    events: list[Json] = field(default_factory=list)


class Model:
    def __init__(self, name: str, provider: Provider, engine: Engine, prices: Settings) -> None:
        """`prices` leaves out the project's file, which could otherwise lift the limit."""
        self.name = name
        self.api = provider.api
        self._provider = provider
        self._engine = engine
        self._prices = prices
        self.pauses = Pauses()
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
            named = replace(request, label=ConversationId(label), secrets=environment_keys())
            return self._engine.prepare(named)

        provider = self._provider
        door = Door(
            self._engine,
            prepare,
            provider.name,
            around_call=partial(self._paying, budget),
            pauses=self.pauses,
            keeps_alive=False,
        )
        attempt = await self._send(body, door, show)
        if attempt.progress.error and attempt.events:  # the SDK does not repeat a broken stream
            attempt = await self._send(body, door, show)
        if error := attempt.progress.error:
            message = _MESSAGE.search(error)
            cause = message[1] if message else error
            raise StoppedError(f"{provider.name}: {one_line(mask(cause, environment_keys()), 300)}")
        try:
            return self.api.reply(attempt.events), attempt.progress.text
        except UNKNOWN_SHAPE:
            raise StoppedError(self._not_understood) from None

    async def finish(self) -> None:
        """Asks for no more notes, and waits for those under way, so that their cost is counted."""
        self.pauses.end_all()
        await own_calls_ended()

    async def _send(self, body: Json, door: Door, show: Callable[[str], None]) -> _Attempt:
        attempt = _Attempt()
        progress = attempt.progress
        try:
            async with aclosing(self._provider.stream(body, door)) as events:
                async for event in events:
                    attempt.events.append(event)
                    self.api.wire.note(progress, event)
                    show(self.api.text_in(event))
            if not progress.finished:
                progress.error = "the reply ended early, or was not a stream"
        except ProviderError as error:
            progress.error = str(error)
        except UNKNOWN_SHAPE:
            progress.error = self._not_understood
        finally:
            show("\n" if progress.text else "")
        return attempt

    @contextmanager
    def _paying(
        self, budget: Budget, prepared: Prepared | None, reply: RelayedReply
    ) -> Iterator[None]:
        """Sets aside the most that one call can cost, then charges what it did cost."""
        model = models.describe(reply.body["model"], self._prices)
        if prepared and prepared.decision:
            counted = prepared.size
            ratio = prepared.decision.checkpoint.ratio
        else:
            counted = count(dumps(reply.body).decode())
            ratio = None
        size = round(counted * (ratio or model.tokens_per_count))
        most = Usage(size, written=size, output=self.max_output)
        with budget.holding(model.dollars(model.cost(most)) or 0):
            try:
                yield
            finally:
                # A stream that reports no usage has been paid for all the same.
                if reply.state.usage or reply.events_read:
                    usage = reply.state.usage or replace(most, output=reply.events_read)
                    budget.charge(usage, model.charging(usage).dollars(model.cost(usage)) or 0)

    @property
    def _not_understood(self) -> str:
        return f"the reply is not in the form of the {self.api.wire.name} API; see --api"
