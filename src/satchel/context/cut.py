"""Plans a cut. A plan is always made from the log, never from the last view."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from satchel.context import entry, markers, working_set
from satchel.context.budget import Budget
from satchel.context.chances import HORIZON
from satchel.context.edits import Edits
from satchel.context.files import Files
from satchel.context.items import Act, Exchange, Item, Kind, Step, exchanges
from satchel.context.originals import Originals
from satchel.context.pack import State, open_failure, pack
from satchel.context.selection import Selection
from satchel.settings import Context
from satchel.text.excerpts import clip

P = dict(expect=12000, pack=4000, conclusions=2000, stand_in=200, stand_ins=12)
_FAILURE_TOKENS = 1_500
_FAILURE_STEPS = 30
_REPEATED_TOKENS = 200
_USER_SIDE = (Kind.SYSTEM, Kind.OTHER_INPUT, Kind.TYPED, Kind.INSTRUCTION, Kind.SUMMARY, Kind.ASIDE)


@dataclass(frozen=True)
class Brief:
    """What a cut is planned from."""

    steps: list[Step]
    words: list[str]  # all that the user has typed, oldest first
    on_entry: dict[str, str]
    budget: Budget
    options: Context
    folder: str
    bare: bool  # the cut voids thinking, which goes
    turn_opens_with_thinking: bool
    measure: Callable[[Edits], int]  # the size of the view under these edits


def expected_size(steps: list[Step], budget: Budget, options: Context) -> int:
    """About what a cut would keep, without planning one."""
    spoken = sum(
        item.tokens for step in steps for item in step.inputs if item.kind in _USER_SIDE[2:]
    )
    chosen = options.recent_tokens + min(options.working_set_tokens, P["expect"]) + P["pack"] // 2
    return min(budget.head + spoken + chosen, budget.goal)


def plan(brief: Brief) -> tuple[Edits, Originals]:
    """The gentlest cut that reaches the budget's goal, or failing that, the gentlest that fits."""
    budget, options = brief.budget, brief.options
    wanted = options.recent_tokens + options.working_set_tokens + P["pack"] + P["conclusions"]
    scale = min(1.0, (budget.goal - budget.head) / wanted)
    cut = _Cut(brief, scale).make()
    for _ in range(3):
        excess = brief.measure(cut[0]) - budget.goal
        if excess <= 0 or scale <= 0.05:
            break
        # What must stay may alone be past the goal. The recent steps are not starved for that.
        least = min(scale, max(0, budget.trigger - budget.goal - excess) / wanted / 2)
        scale, before = max(scale - 1.2 * excess / wanted, least), scale
        if scale == before:
            break
        cut = _Cut(brief, scale).make()
    squeeze = 1.0
    while brief.measure(cut[0]) > budget.limit and squeeze > 0.001:
        squeeze /= 2
        cut = _Cut(brief, 0, squeeze).make()
    return cut


class _Cut:
    """`scale` shrinks what a cut chooses to keep; `squeeze` shrinks what it would rather not touch."""

    def __init__(self, brief: Brief, scale: float, squeeze: float = 1.0) -> None:
        self.brief, self.scale, self.squeeze = brief, scale, squeeze
        self.steps, self.options, self.budget = brief.steps, brief.options, brief.budget
        self.exchanges = exchanges(self.steps)
        self.files = Files(self.exchanges)
        ceilings = {"files": self.budget.files, "results": self.budget.results}
        self.selection = Selection(self.steps, brief.on_entry, ceilings, brief.folder, brief.bare)
        self.originals = Originals(brief.folder)
        self.edits = Edits()

    def make(self) -> tuple[Edits, Originals]:
        self._keep_last_step()
        self._keep_required()
        self._keep_recent()
        allowance = int(self.options.working_set_tokens * self.scale)
        self._keep_conclusions()
        working_set.choose(self.selection, self.files, allowance)
        self._write_folds()
        self._write_results()
        self._write_messages()
        self._write_pack()
        self.edits.originals = self.originals.sources
        within_reach = {item.key for step in self.steps[-HORIZON:] for item in step}
        self.edits.on_entry = {k: v for k, v in self.brief.on_entry.items() if k in within_reach}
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
            if size > max(share, _REPEATED_TOKENS) and not entry.is_exempt(exchange, self.options):
                form = markers.shortened(exchange, selection.draft, share)
            selection.show(exchange, form)
            room -= min(size, share)

    def _keep_required(self) -> None:
        selection = self.selection
        selection.keep(0)
        for step, before in zip(self.steps[1:], self.steps, strict=False):
            # OpenCode's summary is the reply to a question that it asks in the user's name.
            summary = before.holds(Kind.SUMMARY) and not step.has_calls
            if summary or any(item.fixed for item in step):
                selection.keep(step.number)
        for exchange in self.exchanges:
            if entry.is_exempt(exchange, self.options):
                selection.show(exchange, None)
            elif exchange.outcome.trailer:
                selection.keep(exchange.step)
        for exchange in self._to_do_list():
            selection.show(exchange, selection.usual_form(exchange))
        for step in self._open_turn():
            if step is self._open_turn()[0] or step.holds(*_USER_SIDE):
                selection.keep(step.number)
        failure = open_failure(self.steps[-_FAILURE_STEPS:])
        if failure and failure not in selection.forms and self.squeeze == 1:
            form, most = selection.usual_form(failure), int(_FAILURE_TOKENS * max(self.scale, 0.2))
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
            for exchange in step.exchanges:
                form = selection.usual_form(exchange)
                cost = selection.cost(exchange, form)
                if selection.total + cost <= limit and selection.has_room(exchange, cost):
                    selection.show(exchange, form)

    def _keep_conclusions(self) -> None:
        """Replies that ended a turn: what the agent found, and what the user then answered."""
        allowance = min(int(P["conclusions"] * self.scale), self.budget.history // 2)
        for step in reversed(self.steps):
            cost = self.selection.step_cost(step.number)
            if not step.has_calls and cost <= allowance:
                self.selection.keep(step.number)
                allowance -= cost

    def _write_folds(self) -> None:
        quoted = int(P["stand_ins"] * self.scale)
        for step in reversed(self.steps):
            if step.number in self.selection.kept:
                continue
            opening = ""
            if quoted and step.said and step.holds(Kind.TYPED):
                opening, quoted = clip(step.said, P["stand_in"]), quoted - 1
            self.edits.folded[step.key] = opening
        if self.brief.bare:
            self.edits.bare_through = self.steps[-1].key

    def _write_results(self) -> None:
        for exchange in self.exchanges:
            if exchange.step not in self.selection.kept:
                continue
            result, form = exchange.result, self.selection.final_form(exchange)
            if exchange.outcome.unchanged and exchange in self.selection.forms and self.scale:
                form = entry.restore(exchange, self.steps, self.edits)
            shown = exchange in self.selection.forms and not entry.is_exempt(exchange, self.options)
            changes = self.files.changes_after(exchange) if exchange.shows_file else []
            if shown and changes and not result.media:
                form = markers.outdated(result.text if form is None else form, changes)
            if form is not None:
                self.edits.texts[result.key] = form
                self.originals.pointer(result)

    def _write_messages(self) -> None:
        """Notices go with their steps, and an instruction that was repeated stays once."""
        seen: set[str] = set()
        for step in reversed(self.steps):
            folded = step.key in self.edits.folded
            for item in step.inputs:
                repeated = item.kind is Kind.INSTRUCTION and item.text in seen
                seen.add(item.text if item.kind is Kind.INSTRUCTION else "")
                if folded and (repeated or item.kind is Kind.NOTICE):
                    self.edits.dropped.add(item.key)
                elif self.squeeze < 1:
                    self._squeeze_message(item)

    def _squeeze_message(self, item: Item) -> None:
        """The last resort, where the messages alone are more than the window holds."""
        most = int(max(0, self.budget.limit - self.budget.head) * self.squeeze)
        text_kinds = (Kind.TYPED, Kind.INSTRUCTION, Kind.NOTICE, Kind.SUMMARY)
        if item.kind in text_kinds and not item.fixed and item.tokens > max(most, _REPEATED_TOKENS):
            chars = len(item.text) * max(most, _REPEATED_TOKENS // 2) // item.tokens
            self.edits.texts[item.key] = markers.clipped(item, self.originals, chars)

    def _write_pack(self) -> None:
        hidden = {step.number for step in self.steps if step.key in self.edits.folded}
        place = max(hidden, default=len(self.steps) - 2)
        if place < 1:
            return
        index = self.originals.index(self.steps[: place + 1])
        state = State(self.steps, hidden, self.brief.words, self.files)
        allowance = max(
            min(int(P["pack"] * self.scale), self.budget.history // 2), int(400 * self.squeeze)
        )
        at = min([place, *(step.number - 1 for step in self._open_turn()[:1])])
        self.edits.notes[self.steps[at].key] = pack(state, index, self.brief.folder, allowance)


def plan_lossless(brief: Brief) -> tuple[Edits, Originals]:
    """Hides only results that a later one repeats, and copies of a file that one replaces."""
    edits, originals = Edits(), Originals(brief.folder)
    later_texts: set[str] = set()
    later_copies: dict[tuple[str, ...], Exchange] = {}
    known = Files(exchanges(brief.steps))
    for exchange in reversed(exchanges(brief.steps)):
        result, paths = exchange.result, exchange.action.paths
        why = "a later result repeats it exactly" if result.text in later_texts else ""
        newer = later_copies.get(paths) if exchange.shows_file else None
        if newer and any(change.step < newer.step for change in known.changes_after(exchange)):
            why = "the file was edited and then read again whole"
        small = result.tokens < _REPEATED_TOKENS
        if exchange.outcome.unchanged and result.key in brief.on_entry:
            edits.texts[result.key] = edits.on_entry[result.key] = brief.on_entry[result.key]
        elif why and not (small or result.media or entry.is_exempt(exchange, brief.options)):
            edits.texts[result.key] = markers.superseded(exchange, originals, why)
        else:
            later_texts.add(result.text)
            if exchange.shows_file and not exchange.action.span:
                later_copies.setdefault(paths, exchange)
    bare_through = brief.steps[-1].key if brief.bare else ""
    return replace(edits, bare_through=bare_through, originals=originals.sources), originals
