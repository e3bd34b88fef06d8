"""The checks. One made-up conversation goes through an engine whose store is in memory."""

import os
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from satchel.agent.budget import OverBudgetError
from satchel.agent.live.line import MOST_OUTPUT, Answer, Line, RefusedError, UnansweredError
from satchel.base.conversation import ConversationId
from satchel.base.settings import Settings
from satchel.context.items import Kind
from satchel.doors.library import recall
from satchel.engine import SWITCHES, Engine, NoteRequest, Prepared
from satchel.formats.wire import Result, ToolDefinition, json_text, with_deferred
from satchel.store import Database, MemoryArchive
from satchel.text.jsonio import Json
from satchel.text.tokens import count

_LABEL = ConversationId("live")
_SMALL = {"recent_tokens": 100, "working_set_tokens": 100, "shrink_on_entry": False}
_WORD = "heron"
_TASK = (
    f"The code word of this order is {_WORD}. Work out the smallest prime above 37 * 43, and call "
    "the stock tool with it as the shelf. Then say only: ready."
)
_SHELF = {"type": "object", "properties": {"shelf": {"type": "integer"}}}
_STOCK = ToolDefinition("stock", "Lists a shelf's bins, each as: bin,bolts", _SHELF)
_SEARCH = ToolDefinition("load_tools", "Loads the stock tool.", _SHELF | {"properties": {}})
# The ways to ask for thinking, to try in turn. Some models take none.
_THINKING: dict[str, list[Json]] = {
    "messages": [
        {"thinking": {"type": "adaptive"}},
        {"thinking": {"type": "enabled", "budget_tokens": 1_024}},
    ],
    "responses": [{"reasoning": {"effort": "low"}}],
}
_HEAD_LINES = 700  # some 4,200 tokens, since the smallest prompt that is cached can be 4,096
_BINS = 250
_MOST_LOOK_UPS = 3
_VOID_THINKING = "is bound to a different conversation"  # makes the engine leave thinking out
_HELD = 0.8  # of a prompt, for the cache to count as holding; some keep only whole blocks
Verdict = tuple[bool, str]  # whether a check passed, and its figures


@dataclass(frozen=True)
class Row:
    name: str
    status: Literal["pass", "fail", "skip"]
    detail: str


class Checks:
    def __init__(self, line: Line, own: Settings) -> None:
        self._line = line
        self._api = line.api
        self._wire = line.api.wire
        settings = Settings.model_validate({"context": _SMALL, "models": own.models})
        self._engine = Engine(
            settings,
            Database(None),
            MemoryArchive(10**7),
            "live",
            notify=lambda notice: None,
            recall_tool=recall.NAME,
        )
        self._rows: dict[str, Row] = {}
        self._thinking: Json = {}
        self._history: list[Json] = []
        self._turns: list[tuple[Prepared, Answer]] = []
        self._system = _system()
        self._bins = _table(_BINS)

    async def run(self) -> list[Row]:
        """A row for each check. One that rests on a step which did not come off is skipped."""
        reason = "it needs a cut that is accepted"
        try:
            await self._open()
            await self._check("note", self._note)
            await self._check("keep-alive", self._keep_alive)
            await self._check("cut", self._cut)
            if self._rows["cut"].status == "pass":
                await self._check("thinking", self._thinking_is_kept)
                await self._check("view", self._view)
                await self._check("pointer", self._pointer)
            await self._check("cache", self._cache)
            await self._check("hour", self._hour)
            await self._check("deferred", self._deferred)
        except (UnansweredError, OverBudgetError) as error:
            reason = f"the opening, which no cut had touched, did not come off: {error}"
        finally:
            await self._line.upstream.client.aclose()
            self._engine.store.close()
        return [self._rows.get(name, Row(name, "skip", reason)) for name in SWITCHES]

    async def _check(self, name: str, check: Callable[[], Awaitable[Verdict]]) -> None:
        try:
            passed, detail = await check()
            self._rows[name] = Row(name, "pass" if passed else "fail", detail)
        except RefusedError as error:
            self._rows[name] = Row(name, "fail", str(error))
        except (UnansweredError, OverBudgetError) as error:
            self._rows[name] = Row(name, "skip", str(error))

    # The conversation.

    async def _open(self) -> None:
        """The model calls the stock tool, and reads the result that the cut is to hide."""
        self._say(_TASK)
        for form in _THINKING.get(self._wire.name, []):
            self._thinking = form
            with suppress(RefusedError):
                await self._step()
                break
        else:
            self._thinking = {}
            await self._step()
        self._line.complaints.clear()
        if not self._last.reply.calls:
            raise UnansweredError("the model called no tool")
        await self._step()

    def _say(self, text: str) -> None:
        self._wire.append(self._history, self._wire.message(text, False, self._history))

    def _body(self, system: str, tools: list[ToolDefinition], history: list[Json]) -> Json:
        name = self._line.model.name
        return self._api.request(name, system, tools, list(history), MOST_OUTPUT) | self._thinking

    def _prepare(self) -> Prepared:
        body = self._body(self._system, [_STOCK], self._history)
        body["tools"].append(recall.recall_definition(self._wire.name, _LABEL))
        return self._engine.prepare(replace(self._line.request(body), label=_LABEL))

    async def _step(self, prepared: Prepared | None = None) -> None:
        """Sends the conversation, and adds the reply and the results of its calls."""
        prepared = prepared or self._prepare()
        if not prepared.state:
            raise UnansweredError("Satchel could not read the model's reply")
        answer = await self._line.send(prepared.body)
        if answer.reply.cut_short:
            raise UnansweredError(f"the reply did not end within {MOST_OUTPUT:,} tokens")
        self._engine.record(prepared, answer.state)
        self._turns.append((prepared, answer))
        self._history += answer.reply.messages
        results = {c: Result(self._result(c.name, c.arguments or {})) for c in answer.reply.calls}
        self._history += self._api.results(results) if results else []

    def _result(self, tool: str, arguments: Json) -> str:
        if tool == recall.NAME:
            with suppress(TypeError):
                return recall.recall_function(self._engine, _LABEL)(**arguments)
            return "The arguments are not those of this tool."
        return self._bins if len(self._turns) == 1 else "The shelf cannot be listed again."

    @property
    def _last(self) -> Answer:
        return self._turns[-1][1]

    # The checks.

    async def _note(self) -> Verdict:
        prepared = self._turns[-1][0]
        assert prepared.state
        note = NoteRequest(
            state=prepared.state,
            conversation=_LABEL,
            model=prepared.state.model,
            last_use=0,
            lifetime=0,
            sent=prepared.body,
            earlier=[],
            fee=0,
        )
        answer = await self._line.send(note.body)
        found = note.note_in(answer.state)
        if answer.reply.cut_short and not found:
            raise UnansweredError(f"the reply did not end within {MOST_OUTPUT:,} tokens")
        words = len(f"{found.findings} {found.outlook}".split()) if found else 0
        return bool(found), f"{words} words of the answer could be kept"

    async def _keep_alive(self) -> Verdict:
        """Each form that the engine sends: the whole view, then the system prompt and tools."""
        sent = self._turns[-1][0].body
        forms = {
            "whole": self._wire.keep_alive(sent),
            "no history": self._wire.keep_alive_of_head(sent),
        }
        used = {name: (await self._line.send(body)).usage for name, body in forms.items() if body}
        if not used:
            raise UnansweredError("Satchel sends none with this API or this form of thinking")
        figures = (
            f"{name}: {each.read:,} of {each.prompt:,} tokens read, {each.output:,} of output"
            for name, each in used.items()
        )
        only_read = all(not each.output and 2 * each.read >= each.prompt for each in used.values())
        return only_read, "; ".join(figures)

    async def _cut(self) -> Verdict:
        self._say("What is the code word of this order? Call no tool.")
        uncut = self._prepare()
        self._engine.store.request_cut(_LABEL, "")
        cut = self._prepare()
        if not cut.cut:
            raise UnansweredError("the conversation gave nothing to cut")
        with suppress(RefusedError):
            return await self._accepted(cut, uncut)
        with suppress(RefusedError):
            if without_thinking := self._engine.recover(cut, _VOID_THINKING):
                return await self._accepted(without_thinking, uncut)
        try:
            await self._line.send(uncut.body)
        except RefusedError:
            raise UnansweredError("the request was refused without the cut too") from None
        return False, "the request was refused with the cut, and accepted without"

    async def _accepted(self, cut: Prepared, uncut: Prepared) -> Verdict:
        await self._step(cut)
        return True, f"a view was accepted with {uncut.size - cut.size:,} tokens hidden"

    async def _thinking_is_kept(self) -> Verdict:
        cut = self._turns[-1][0]
        state = cut.state
        assert state
        tried = self._wire.read(cut.request.body if state.model.binds_thinking else cut.body)
        if not (tried and any(item.kind is Kind.THINKING for item in tried.items)):
            raise UnansweredError("there was no thinking that a cut could leave out")
        if state.attempt.remedies:
            return False, "the view was refused with earlier thinking, and accepted without"
        if self._last.state.dropped_thinking:
            return False, "the provider left out the earlier thinking"
        kept = "left out, as this model needs" if state.model.binds_thinking else "kept"
        return True, f"the view was accepted with earlier thinking {kept}"

    async def _view(self) -> Verdict:
        knows = _WORD in self._last.state.text.lower()
        return knows, f"the model {'gave' if knows else 'did not give'} a word from before the cut"

    async def _pointer(self) -> Verdict:
        seen = json_text(self._turns[-1][0].body)
        pairs = (line.split(",") for line in self._bins.splitlines()[_BINS // 2 :])
        bin_, bolts = next((pair for pair in pairs if pair[1] not in seen), ("", ""))
        if not bolts:
            raise UnansweredError("the cut did not hide the result")
        self._say(f"How many bolts did that listing give for bin {bin_}? Do not list it again.")
        for look_ups in range(_MOST_LOOK_UPS + 1):
            await self._step()
            if not self._last.reply.calls:
                found = bolts in self._last.state.text.replace(",", "")
                return found, f"{'a right' if found else 'no right'} answer, {look_ups} look-up(s)"
        return False, f"no answer after {_MOST_LOOK_UPS} look-ups"

    async def _cache(self) -> Verdict:
        """The best of the requests that extend the last, since a cache may miss by chance."""
        pairs = [(a, b) for (_, a), (sent, b) in pairwise(self._turns) if not sent.cut]
        read, prompt = max(((b.usage.read, a.usage.prompt) for a, b in pairs), key=_share)
        if read < _HELD * prompt and len(pairs) < 2:
            raise UnansweredError("there was only one request to judge by")
        return read >= _HELD * prompt, f"{read:,} of {prompt:,} repeated tokens were read"

    async def _hour(self) -> Verdict:
        plain = self._body(_system(), [_STOCK], [self._wire.message("Say: ready.", False, [])])
        body = self._wire.with_long_cache(plain, history_too=True)
        if body is plain:
            raise UnansweredError("Satchel asks for none with this API")
        usage = (await self._line.send(body)).usage
        if usage.written_long is None:
            raise UnansweredError("it was accepted, but the reply does not give the lifetime")
        figures = f"{usage.written_long:,} of {usage.prompt:,} tokens were written for an hour"
        return 2 * usage.written_long >= usage.prompt, figures

    async def _deferred(self) -> Verdict:
        if self._wire.name != "messages":
            raise UnansweredError("Satchel defers none with this API")
        stock = replace(_STOCK, description=f"{_STOCK.description}\n{_table(_BINS)}")
        history = [self._wire.message("Call load_tools, then list shelf 7.", False, [])]

        async def ask() -> Answer:
            body = self._body("You keep a stock of bolts.", [_SEARCH, stock], history)
            return await self._line.send(with_deferred(body, [stock.name]))

        before = await ask()
        if not before.reply.calls:
            raise UnansweredError("the model called no tool")
        results = self._api.results(dict.fromkeys(before.reply.calls, Result("Not loaded yet.")))
        results[0]["content"][0]["content"] = [{"type": "tool_reference", "tool_name": stock.name}]
        history += [*before.reply.messages, *results]
        added = (await ask()).usage.prompt - before.usage.prompt - before.usage.output
        size = count(stock.description)
        return 2 * added > size, f"loading a tool of {size:,} tokens added {added:,} to the prompt"


def _share(tokens: tuple[int, int]) -> float:
    return tokens[0] / max(1, tokens[1])


def _system() -> str:
    """A system prompt that no cache holds yet."""
    opening = f"You keep a stock of bolts, in depot {os.urandom(4).hex()}."
    return f"{opening} Last year's counts, which no longer hold:\n{_table(_HEAD_LINES, 1_000)}"


def _table(bins: int, first: int = 1) -> str:
    """Made-up counts. Digits are used since they take the fewest bytes for a token."""
    counts = random.Random(first).sample(range(10_000, 100_000), bins)
    return "\n".join(f"{number},{bolts}" for number, bolts in enumerate(counts, first))
