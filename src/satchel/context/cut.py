"""Plans a cut. A plan is always made from the log, never from the last view."""

from satchel.context import audit, entry, gleanings, markers, messages, standing, working_set
from satchel.context.brief import Brief
from satchel.context.budget import Budget
from satchel.context.edits import Edits
from satchel.context.items import SPOKEN, Act, Exchange, Item, Kind, Step, exchanges
from satchel.context.originals import Originals
from satchel.context.pack import State, open_failures, pack, sections
from satchel.context.selection import Selection
from satchel.settings import Context
from satchel.text.excerpts import clip

_SMALLEST_PACK = 400
_USUAL_WORKING_SET = 2  # times `look_up_tokens`
# A cut that the user asks for ends a phase: it goes deeper, and less of the past will be needed.
_ASKED_SCALE, _ASKED_ODDS = 0.4, 0.2
_FAILURE_TOKENS, _FAILURE_STEPS = 1_500, 30
# The latest replies that were folded and that the user answered keep their opening.
_OPENINGS, _OPENING_CHARS = 12, 200
_TOO_SMALL_TO_SHORTEN = 200
_USER_SIDE = (Kind.SYSTEM, Kind.OTHER_INPUT, *SPOKEN)


def expected_size(steps: list[Step], budget: Budget, options: Context) -> int:
    """About what a cut would keep, without planning one."""
    spoken = sum(step.spoken for step in steps)
    chosen = options.recent_tokens + min(
        options.working_set_tokens, _USUAL_WORKING_SET * options.look_up_tokens
    )
    return min(budget.head + spoken + chosen + options.pack_tokens // 2, budget.goal)


def plan(brief: Brief) -> tuple[Edits, Originals]:
    """The gentlest cut that reaches the budget's goal, or failing that, the gentlest that fits."""
    budget, options = brief.budget, brief.options
    wanted = options.recent_tokens + brief.working_set_tokens + options.pack_tokens
    scale = min(1.0 if brief.focus is None else _ASKED_SCALE, (budget.goal - budget.head) / wanted)
    cut = _Cut(brief, scale).make()
    for _ in range(3):
        excess = brief.measure(cut[0]) - budget.goal
        # What must stay may alone be past the goal. The recent steps are not starved for that.
        least = min(scale, max(0, budget.trigger - budget.goal - excess) / wanted / 2)
        smaller = max(scale - 1.2 * excess / wanted, least)
        if smaller >= scale:
            break
        scale, cut = smaller, _Cut(brief, smaller).make()
    squeeze = 1.0
    while brief.measure(cut[0]) > budget.limit and squeeze > 0.001:
        squeeze /= 2
        cut = _Cut(brief, 0, squeeze).make()
    return cut


class _Cut:
    """`scale` shrinks what a cut chooses to keep, and `squeeze` what it would rather not touch."""

    def __init__(self, brief: Brief, scale: float, squeeze: float = 1.0) -> None:
        self.brief, self.scale, self.squeeze = brief, scale, squeeze
        self.steps, self.options, self.budget = brief.steps, brief.options, brief.budget
        self.exchanges = exchanges(self.steps)
        ceilings = {category: brief.ceiling(category) for category in ("files", "results")}
        self.selection = Selection(
            self.steps, brief.lasting.on_entry, ceilings, brief.folder, brief.bare
        )
        self.originals = Originals(brief.folder)
        self.edits = Edits() | brief.lasting
        self.open_turn = self._open_turn()

    def make(self) -> tuple[Edits, Originals]:
        brief = self.brief
        self._keep_last_step()
        self._keep_required()
        self._keep_failures()
        self._keep_recent()
        self._keep_conclusions()
        allowance = int(brief.working_set_tokens * self.scale)
        limit = self.selection.total + allowance
        working_set.keep_files_in_hand(self.selection, brief.chances, allowance // 2)
        body = sections(self._state(), self._pack_allowance())
        gleaned, host = self._glean(body, limit - self.selection.total)
        self._write_folds()
        self._write_results()
        if host:
            self._append(host.result, gleanings.render(gleaned, brief.files))
        self._write_notices()
        abridged = self._write_messages()
        self._write_pack(body, abridged)
        self.edits.originals |= self.originals.sources
        return self.edits, self.originals

    def _keep_last_step(self) -> None:
        """The model has yet to see these results, so only lack of room shortens them."""
        selection, last = self.selection, self.steps[-1]
        selection.keep(last.number)
        room = int(max(0, self.budget.limit - self.budget.head) * 0.8 * self.squeeze)
        sized = [(selection.size(e, selection.usual_form(e)), e) for e in last.exchanges]
        for done, (size, exchange) in enumerate(sorted(sized, key=lambda pair: pair[0])):
            share = room // (len(sized) - done)
            form = selection.usual_form(exchange)
            if size > max(share, _TOO_SMALL_TO_SHORTEN) and not self._is_exempt(exchange):
                form = markers.shortened(exchange, selection.draft, share)
            selection.show(exchange, form)
            room -= min(size, share)

    def _is_exempt(self, exchange: Exchange) -> bool:
        return entry.is_exempt(exchange, self.options)

    def _keep_required(self) -> None:
        selection = self.selection
        selection.keep(0)
        for step, before in zip(self.steps[1:], self.steps, strict=False):
            # OpenCode's summary is the reply to a question that it asks in the user's name.
            summary = before.holds(Kind.SUMMARY) and not step.has_calls
            if summary or any(item.fixed for item in step):
                selection.keep(step.number)
        for exchange in self.exchanges:
            if self._is_exempt(exchange):
                selection.show(exchange, None)
            elif exchange.outcome.trailer:
                selection.keep(exchange.step)
        for exchange in self._to_do_list():
            selection.show(exchange, selection.usual_form(exchange))
        for step in self.open_turn:
            if step is self.open_turn[0] or step.holds(*_USER_SIDE):
                selection.keep(step.number)

    def _keep_failures(self) -> None:
        selection = self.selection
        most = int(_FAILURE_TOKENS * max(self.scale, 0.2))
        failures = list(open_failures(self.steps[-_FAILURE_STEPS:])) if self.squeeze == 1 else []
        for failure in failures[: self.brief.profile.failures_kept]:
            if failure not in selection.forms:
                form = selection.usual_form(failure)
                if selection.size(failure, form) > most:
                    form = markers.shortened(failure, selection.draft, most)
                selection.show(failure, form)

    def _to_do_list(self) -> list[Exchange]:
        """The last whole list, and the tasks that were made one by one and are not finished."""
        valid = [exchange for exchange in self.exchanges if not exchange.outcome.failed]
        lists = [exchange for exchange in valid if exchange.action.act is Act.TODO]
        tasks: dict[str, list[Exchange]] = {}
        for exchange in (exchange for exchange in valid if exchange.action.act is Act.TASK):
            tasks.setdefault(exchange.outcome.task, []).append(exchange)
            if exchange.outcome.task_done:
                del tasks[exchange.outcome.task]
        return lists[-1:] + [e for calls in tasks.values() for e in (calls[0], calls[-1])]

    def _open_turn(self) -> list[Step]:
        """Where the API wants the turn under way to open with thinking: the steps of that turn.

        Its first step stays, and so does any whose folding would leave a user message that
        starts a new turn.
        """
        if not self.brief.turn_opens_with_thinking:
            return []
        opened = max(step.number for step in self.steps if not step.has_calls)
        return self.steps[opened + 1 :]

    def _keep_recent(self) -> None:
        selection = self.selection
        allowance = int(self.options.recent_tokens * self.scale)
        allowance -= min(allowance // 2, sum(item.tokens for item in self.steps[-1]))
        limit = selection.total + allowance
        for step in reversed(self.steps[-self.options.history_keep_rounds : -1]):
            if selection.total + selection.step_cost(step.number) <= limit:
                selection.keep(step.number)
            for exchange in (e for e in step.exchanges if not self._is_exempt(e)):
                form = selection.usual_form(exchange)
                cost = selection.cost(exchange, form)
                if selection.total + cost <= limit and selection.has_room(exchange, cost):
                    selection.show(exchange, form)

    def _keep_conclusions(self) -> None:
        """Replies that ended a turn: what the agent found, and what the user then answered."""
        wanted = int(self.brief.profile.conclusion_tokens * self.scale)
        allowance = min(wanted, self.brief.ceiling("history") // 2)
        for step in reversed(self.steps):
            cost = self.selection.step_cost(step.number)
            if not step.has_calls and cost <= allowance:
                self.selection.keep(step.number)
                allowance -= cost

    def _glean(
        self, packed: str, allowance: int
    ) -> tuple[list[gleanings.Gleaning], Exchange | None]:
        """The gleanings, and the call whose result they follow."""
        brief, selection = self.brief, self.selection
        price = 1 / (self.options.look_up_tokens * (1 if brief.focus is None else _ASKED_ODDS))
        found = working_set.glean(
            selection, brief.chances, brief.profile, brief.focus or "", packed, allowance, price
        )
        host = gleanings.host(selection, self.options) if found else None
        if host:
            selection.keep(host.step)
        return found, host

    def _state(self) -> State:
        brief, hidden = self.brief, set(range(len(self.steps))) - self.selection.kept
        focus = brief.focus or ""
        return State(
            self.steps, hidden, brief.words, brief.rules, brief.files, focus, brief.additions
        )

    def _pack_allowance(self) -> int:
        """The pack is the cheapest part of a view, so it is the last to shrink."""
        wanted = int(self.options.pack_tokens * min(1, 3 * self.scale))
        return max(
            min(wanted, self.brief.ceiling("history") // 2), int(_SMALLEST_PACK * self.squeeze)
        )

    def _write_folds(self) -> None:
        quoted = round(_OPENINGS * self.scale)
        for step in reversed(self.steps):
            if step.number in self.selection.kept:
                continue
            opening = ""
            if quoted and step.said and step.holds(Kind.TYPED):
                opening, quoted = clip(step.said, _OPENING_CHARS), quoted - 1
            self.edits.folded[step.key] = opening
        if self.brief.bare:
            self.edits.bare_through = self.steps[-1].key

    def _write_results(self) -> None:
        selection = self.selection
        for exchange in (e for e in self.exchanges if e.step in selection.kept):
            result, form = exchange.result, selection.final_form(exchange)
            shown = exchange in selection.forms and not self._is_exempt(exchange)
            if exchange.outcome.unchanged and shown and self.squeeze == 1:
                form = entry.restore(exchange, self.steps, self.edits)
            changes = self.brief.files.changes_after(exchange) if exchange.shows_file else []
            if shown and changes and not result.media:
                form = markers.outdated(result.text if form is None else form, changes)
            if form is not None:
                self.edits.texts[result.key] = form
                self.originals.pointer(result)

    def _append(self, result: Item, text: str) -> None:
        self.edits.texts[result.key] = f"{self.edits.texts.get(result.key, result.text)}\n\n{text}"
        self.originals.pointer(result)

    def _write_notices(self) -> None:
        """Notices go with their steps, and an instruction that was repeated stays once."""
        seen: set[str] = set()
        for step in reversed(self.steps):
            for item in step.inputs:
                repeated = item.kind is Kind.INSTRUCTION and item.text in seen
                seen.add(item.text if item.kind is Kind.INSTRUCTION else "")
                if step.key in self.edits.folded and (repeated or item.kind is Kind.NOTICE):
                    self.edits.dropped.add(item.key)
                elif self.squeeze < 1 and item.kind in (
                    Kind.INSTRUCTION,
                    Kind.NOTICE,
                    Kind.SUMMARY,
                ):
                    self._squeeze(item)

    def _squeeze(self, item: Item) -> None:
        """The last resort, where one text is more than the window holds."""
        most = max(int(self.budget.room * self.squeeze), _TOO_SMALL_TO_SHORTEN)
        if item.tokens > 2 * most and not item.fixed:
            chars = len(item.text) * most // item.tokens
            self.edits.texts[item.key] = markers.clipped(item, self.originals, chars)

    def _write_messages(self) -> bool:
        """Whether any of the user's messages had to be shortened."""
        typed = [
            messages.Message(item, item.tokens, may_go=step.key in self.edits.folded)
            for step in (self.steps if self.squeeze < 1 else self.steps[:-1])
            for item in step.inputs
            if item.kind is Kind.TYPED
        ]
        ceiling = int(self.brief.ceiling("history") * self.squeeze)
        most = int(max(ceiling, self.budget.goal - self.budget.head) * self.squeeze)
        texts = messages.abridge(typed, ceiling, most, self.originals)
        self.edits.texts |= {key: text for key, text in texts.items() if text}
        self.edits.dropped |= {key for key, text in texts.items() if not text}
        return bool(texts)

    def _write_pack(self, body: str, abridged: bool) -> None:
        brief, edits, state = self.brief, self.edits, self._state()
        place = max(state.hidden, default=len(self.steps) - 2)
        if place < 1:
            return
        index = self.originals.index(self.steps[: place + 1])
        key = self.steps[min([place, *(step.number - 1 for step in self.open_turn[:1])])].key
        edits.notes[key] = pack(state, body, index, brief.search, abridged)
        pins = [text for source, text in edits.known.items() if source.startswith(standing.PIN)]
        if self.squeeze > 0.1 and (lines := list(audit.missing(self.steps, edits, state, pins))):
            edits.notes[key] += "\n" + "\n".join(lines)
