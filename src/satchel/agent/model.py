"""Asks the model through the engine: prepare, send, record, and one more try after a refusal."""

import asyncio
import re
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from satchel import models
from satchel.agent.budget import Budget, StoppedError
from satchel.agent.provider import Provider, ProviderError
from satchel.engine import Engine, Prepared, Request
from satchel.engine.log import mask
from satchel.models import Usage
from satchel.settings import Settings
from satchel.text.clip import one_line
from satchel.text.jsonio import Json, dumps
from satchel.text.tokens import count
from satchel.tools.tool import Tool
from satchel.wire.base import ReplyState
from satchel.wire.calls import Reply
from satchel.wire.http import environment_keys
from satchel.wire.sse import UNKNOWN_SHAPE

_USUAL_OUTPUT = 16_000
_MESSAGE = re.compile(r'"message":"((?:\\.|[^"\\])+)"')


@dataclass
class _Attempt:
    progress: ReplyState = field(default_factory=ReplyState)
    events: list[Json] = field(default_factory=list)


class Model:
    def __init__(self, name: str, provider: Provider, engine: Engine, prices: Settings) -> None:
        """`prices` leaves out the project's file, which could otherwise lift the limit."""
        self.name, self.api = name, provider.api
        self._provider, self._engine, self._prices = provider, engine, prices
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
        engine, provider = self._engine, self._provider
        body = self.api.request(self.name, system, tools, list(history), self.max_output)
        request = Request(
            self.api,
            body,
            time.time(),
            label,
            environment_keys(),
            False,
            provider.name,
            runs_errands=True,
        )
        prepared = await asyncio.to_thread(engine.prepare, request)
        while prepared.summary_call:
            errand = await self._send(prepared.summary_call, None, budget, lambda text: None)
            prepared = await asyncio.to_thread(engine.resume, prepared, errand.progress)
        attempt = await self._send(prepared.body, prepared, budget, show)
        if error := attempt.progress.error:
            again = await asyncio.to_thread(engine.recover, prepared, error)
            if again or attempt.events:  # the SDK does not repeat a stream that broke
                prepared = again or prepared
                attempt = await self._send(prepared.body, prepared, budget, show)
        if error := attempt.progress.error:
            cause = match[1] if (match := _MESSAGE.search(error)) else error
            raise StoppedError(f"{provider.name}: {one_line(mask(cause, environment_keys()), 300)}")
        await asyncio.to_thread(engine.record, prepared, attempt.progress)
        try:
            return self.api.reply(attempt.events), attempt.progress.text
        except UNKNOWN_SHAPE:
            raise StoppedError(self._not_understood) from None

    async def _send(
        self, body: Json, prepared: Prepared | None, budget: Budget, show: Callable[[str], None]
    ) -> _Attempt:
        model = models.describe(body["model"], self._prices)
        ratio = prepared and prepared.decision and prepared.decision.checkpoint.ratio
        size = (prepared and prepared.size) or count(dumps(body).decode())
        size = round(size * (ratio or model.tokens_per_count))
        most = Usage(size, written=size, output=self.max_output)
        attempt, start = _Attempt(), time.monotonic()
        progress = attempt.progress
        with budget.holding(model.dollars(model.cost(most)) or 0):
            try:
                async with aclosing(self._provider.stream(body)) as events:
                    async for event in events:
                        if not attempt.events:
                            progress.first_token_seconds = time.monotonic() - start
                        attempt.events.append(event)
                        self.api.note(progress, event)
                        show(self.api.text_in(event))
                if not progress.finished:
                    progress.error = "the reply ended early, or was not a stream"
            except ProviderError as error:
                progress.error = str(error)
            except UNKNOWN_SHAPE:
                progress.error = self._not_understood
            finally:
                show("\n" if progress.text else "")
                if attempt.events:  # a reply that reports no usage has been paid for all the same
                    guess = Usage(size, written=size, output=len(attempt.events))
                    usage = progress.usage or guess
                    budget.charge(usage, model.dollars(model.cost(usage)) or 0)
        return attempt

    @property
    def _not_understood(self) -> str:
        return f"the reply is not in the form of the {self.api.name} API; see --api"
