"""The loop: ask the model, run its calls, and go on until it makes none.

The history only grows. What the model sees of it is the engine's business.
"""

import asyncio
from dataclasses import dataclass, field
from itertools import groupby
from typing import Protocol

from satchel.agent.apis import Call
from satchel.agent.budget import Budget, StoppedError
from satchel.agent.model import Model
from satchel.agent.records import Records
from satchel.base.errors import SatchelError
from satchel.catalog.builtin import Tool
from satchel.formats.wire import Result
from satchel.text.jsonio import Json

UNFINISHED = Result(
    "Error: the run was stopped, so this call may not have finished or run.", failed=True
)
CUT_SHORT = Result(
    "Error: your reply was cut off, so this did not run. Send less at once.", failed=True
)


class User(Protocol):
    """The person at the terminal, or whatever stands in for one."""

    def show(self, label: str, text: str) -> None:
        """A piece of a reply, as it arrives."""

    def announce(self, label: str, call: Call) -> None: ...

    def notify(self, message: str) -> None: ...

    def approves(self, label: str, command: str) -> bool | None:
        """None if nobody is there to ask."""


@dataclass
class Agent:
    label: str
    system: str
    tools: list[Tool]
    model: Model
    budget: Budget
    max_steps: int
    records: Records
    user: User
    history: list[Json] = field(default_factory=list)

    async def run(self, text: str) -> str:
        """The last reply, once it has worked on the message.

        Raises `StoppedError` at a limit or a refusal. Stopped or cancelled, it leaves a history
        in which each call has a result, so the conversation can go on.
        """
        api = self.model.api
        api.wire.append(self.history, api.wire.message(self.records.safe(text), False, []))
        self.records.save(self.label, self.history)
        for _ in range(self.max_steps):
            reply, said = await self.model.ask(
                self.label, self.system, self.tools, self.history, self.budget, self._show
            )
            if not (said.strip() or reply.calls):
                raise StoppedError("the model's reply was empty")
            self.history += reply.messages
            if not reply.calls:
                self.records.save(self.label, self.history)
                if reply.cut_short:
                    raise StoppedError("the reply was cut off, by max_output_tokens or a filter")
                return said
            results = dict.fromkeys(reply.calls, CUT_SHORT if reply.cut_short else UNFINISHED)
            # Saved before the calls run, in case the process is killed during one.
            self.records.save(self.label, self.history + api.results(results))
            try:
                await self._run_calls([] if reply.cut_short else reply.calls, results)
            finally:
                self.history += api.results(results)
                self.records.save(self.label, self.history)
        raise StoppedError(f"the limit of {self.max_steps} steps was reached")

    async def _run_calls(self, calls: list[Call], results: dict[Call, Result]) -> None:
        """In their order, except that neighbours which may run side by side do."""
        parallel = {tool.name for tool in self.tools if tool.parallel}

        async def run(call: Call) -> None:
            self.user.announce(self.label, call)
            result = await self._answer(call)
            results[call] = Result(self.records.safe(result.text), result.failed)

        for _, batch in groupby(calls, lambda call: call.name in parallel or call):
            async with asyncio.TaskGroup() as group:
                for call in batch:
                    group.create_task(run(call))

    async def _answer(self, call: Call) -> Result:
        """The call's result. A mistake of the model's gets one too, so that it can try again."""
        tools = {tool.name: tool for tool in self.tools}
        try:
            if call.name not in tools:
                raise SatchelError(f"there is no tool {call.name!r}; you have {', '.join(tools)}")
            if call.arguments is None:
                raise SatchelError("the arguments are not a JSON object")
            return await tools[call.name].run(call.arguments)
        except SatchelError as error:
            return Result(f"Error: {error}", failed=True)

    def _show(self, text: str) -> None:
        self.user.show(self.label, text)
