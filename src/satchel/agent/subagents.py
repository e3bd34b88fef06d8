"""The `agent` tool: work in another window, of which only a short report comes back."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from satchel.agent.budget import Budget
from satchel.agent.loop import Agent
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.settings import AgentLimits
from satchel.catalog.builtin import TEXT, Tool, schema_of
from satchel.context.items import Item, Kind
from satchel.formats.clients import text_of
from satchel.formats.wire import Result
from satchel.text.clip import clip, line_count, one_line

REPORT_CHARS = 4_000
REPORT_WORDS = REPORT_CHARS // 10
_LAST_CALLS = 5
_NAME = re.compile(r"[\w-]{1,40}")
_CITATION = re.compile(r"[\w/.-]:\d+")
_DESCRIPTION = (
    "Hand a search or a separate piece of work to a subagent with its own window. It sees only "
    "the brief, so say all that it needs. It returns a short conclusion with evidence. It is "
    "read-only unless write is true. Several calls in one reply run side by side. To ask for "
    "more, use the same name again."
)


@dataclass
class Subagents:
    """Those of a whole conversation. `make` takes a label, read-only or not, and a budget."""

    limits: AgentLimits
    make: Callable[[str, bool, Budget], Agent]
    started: int = 0  # since the user last spoke
    spent: list[tuple[str, Budget]] = field(default_factory=list)
    _running: set[str] = field(default_factory=set)

    def tools(self, parent: str, budget: Budget, parent_read_only: bool) -> list[Tool]:
        async def delegate(name: str, brief: str, write: bool = False) -> Result:
            # Checked here, since llama.cpp refuses many patterns in a schema.
            if not (_NAME.fullmatch(name) and brief.strip()):
                raise SatchelError("give a brief, and a name of up to 40 letters, digits, - or _")
            if write and parent_read_only:
                raise SatchelError("you are read-only, and so are your subagents")
            own = Budget(self.limits.subagent_dollars, budget)
            return await self._run(ConversationId(parent).subagent(name), brief, not write, own)

        is_deepest = ConversationId(parent).depth >= self.limits.subagent_depth
        if is_deepest or not self.limits.max_subagents:
            return []
        schema = schema_of("name", "brief", name=TEXT, brief=TEXT, write={"type": "boolean"})
        return [Tool("agent", _DESCRIPTION, schema, delegate, parallel=True)]

    async def _run(self, label: str, brief: str, read_only: bool, budget: Budget) -> Result:
        if label in self._running:
            raise SatchelError("a subagent of that name is at work; choose another")
        if self.started >= self.limits.max_subagents:
            raise SatchelError(f"the limit of {self.limits.max_subagents} subagents was reached")
        agent = self.make(label, read_only, budget)
        earlier = len(items_of(agent))
        self.started += 1
        self.spent.append((label, budget))
        self._running.add(label)
        try:
            async with asyncio.timeout(self.limits.subagent_seconds):
                return _report(agent, await agent.run(brief), "")
        except TimeoutError:
            stopped = f"its {self.limits.subagent_seconds:g} s ran out"
        except asyncio.CancelledError:
            stopped = "it was stopped"
        except SatchelError as error:
            stopped = str(error)
        finally:
            self._running.discard(label)
        return _report(agent, _so_far(items_of(agent)[earlier:]), stopped)


def items_of(agent: Agent) -> list[Item]:
    wire = agent.model.api.wire
    reading = wire.read({"model": agent.model.name, wire.field: agent.history})
    return reading.items if reading else []


def _report(agent: Agent, text: str, stopped: str) -> Result:
    transcript = "".join(
        f"--- {item.kind.name.lower()}\n{_text(item)}\n" for item in items_of(agent) if _text(item)
    )
    place = agent.records.keep(agent.label, transcript)
    notes = [
        f"Error: the subagent did NOT finish: {stopped}. It had this." if stopped else "Report:",
        clip(text, REPORT_CHARS),
        *(["[The rest of this report is in the transcript.]"] * (len(text) > REPORT_CHARS)),
        *([] if stopped or _CITATION.search(text) else ["[It cites no PATH:LINE.]"]),
        f"[Transcript: {place} ({line_count(transcript)} lines)]" if place else "[No transcript.]",
        f"[It used {agent.budget}.]",
    ]
    return Result("\n".join(notes), bool(stopped))


def _so_far(items: list[Item]) -> str:
    """Its last words, and its last calls with the start of each result."""
    said = [item.text for item in items if item.kind is Kind.SAID and item.text]
    results = {item.call_id: item.text for item in items if item.kind is Kind.RESULT}
    lines = [f"It last said: {one_line(said[-1], 1_000)}"] if said else []
    for call in [item for item in items if item.kind is Kind.CALL][-_LAST_CALLS:]:
        result = one_line(results.get(call.call_id, ""), 400)
        lines.append(f"{one_line(text_of(call), 150)}\n  -> {result}")
    return "\n".join(lines) or "Nothing yet."


def _text(item: Item) -> str:
    return text_of(item) if item.kind is Kind.CALL else item.text
