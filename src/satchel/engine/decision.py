"""Decides one request's edits: what was stored, what is added on entry, and whether to cut."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from satchel.context import cut, entry, markers
from satchel.context.budget import Budget, budget
from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.context.originals import Originals
from satchel.context.timing import Meter, Moment, Reason
from satchel.engine import words
from satchel.engine.checkpoints import Checkpoint, Layer, Past, layer, merged
from satchel.engine.log import Log
from satchel.models import Model
from satchel.settings import Settings


@dataclass(frozen=True)
class Situation:
    log: Log
    past: Past
    model: Model
    settings: Settings
    folder: str
    label: str
    now: float
    unseen_head: int  # tokens of system prompt and tools that a transcript does not record

    @property
    def compacted(self) -> bool:
        """Whether the client has started again from a summary that is new to us."""
        opening = len(self.log.steps) == 1
        return bool(self.summary) and (opening or self.summary != self.past.checkpoint.summary)

    @cached_property
    def summary(self) -> str:
        items = reversed(self.log.reading.items)
        return next((item.key for item in items if item.kind is Kind.SUMMARY), "")

    @property
    def unseen_replies(self) -> bool:
        """Whether some reply in the log answered a request that did not pass through here."""
        return len(self.log.steps) - 1 > (0 if self.past.step is None else self.past.step + 1)


@dataclass
class Decision:
    checkpoint: Checkpoint
    layers: tuple[Layer, ...]
    files: dict[str, bytes] = field(default_factory=dict)
    notices: dict[str, str] = field(default_factory=dict)


def without_void_thinking(
    situation: Situation, layers: tuple[Layer, ...], known_void: bool = False
) -> tuple[Layer, ...]:
    """Adds an edit that drops all thinking so far, if what it was signed over has changed."""
    log, past = situation.log, situation.past
    if not (known_void or (situation.model.binds_thinking and _frame_changed(situation, layers))):
        return layers
    thinking = [step for step in log.steps if step.holds(Kind.THINKING)]
    if not thinking or merged(past.layers).bare_through in (
        s.key for s in log.steps[thinking[-1].number :]
    ):
        return layers
    return (*layers, layer(Edits(bare_through=log.steps[-1].key)))


def _frame_changed(situation: Situation, layers: tuple[Layer, ...]) -> bool:
    log, past = situation.log, situation.past
    if situation.unseen_replies or past.step is None:
        return bool(layers)  # those replies were signed over the log, or some other view
    before, after = past.checkpoint.frames
    replied = past.step < len(log.steps) - 1
    return (
        after != log.frames[past.step] if replied else before != log.frames[max(0, past.step - 1)]
    )


def unchanged(situation: Situation, known_void: bool = False) -> Decision:
    """The stored edits and no new ones."""
    layers = without_void_thinking(situation, situation.past.layers, known_void)
    return Decision(_checkpoint(situation, layers), layers)


def _checkpoint(situation: Situation, layers: tuple[Layer, ...]) -> Checkpoint:
    log, earlier = situation.log, situation.past.checkpoint
    # With no name from the client, a conversation is named by its first reply.
    own = next((key for key, step in log.marks if step), log.key)[:12]
    same_model = earlier.model == situation.model.name
    return replace(
        earlier,
        conversation=situation.label or (earlier.conversation if situation.past.step else own),
        layers=tuple(layer.id for layer in layers),
        time=situation.now,
        model=situation.model.name,
        head=log.head_key,
        frames=(log.frames[max(0, len(log.frames) - 2)], log.frames[-1]),
        ratio=earlier.ratio if same_model else None,
        ceiling=earlier.ceiling if same_model else None,
        cut=earlier.cut if situation.past.exact else "",
    )


class Decider:
    def __init__(self, situation: Situation) -> None:
        self.situation, self.log, self.past = situation, situation.log, situation.past
        self.options = situation.settings.context
        self.originals = Originals(situation.folder)
        self.notices: dict[str, str] = {}
        self.base = _checkpoint(situation, ())
        self.ratio = self.base.ratio or situation.model.tokens_per_count
        self.budget = self._budget()

    def decide(self, restored: Edits, known_void: bool = False) -> Decision:
        situation, log, past = self.situation, self.log, self.past
        opening = len(log.steps) == 1
        repeat = past.exact and not opening
        layers = () if opening else past.layers
        if not repeat and (added := restored | self._on_entry(merged(layers) | restored)):
            # An edit of the newest results comes after all thinking; restored words come before.
            earlier = (*layers, layer(restored)) if restored else layers
            voided = without_void_thinking(situation, earlier, known_void)[len(earlier) :]
            layers = (*layers, layer(added), *voided)
        else:
            voided = without_void_thinking(situation, layers, known_void)[len(layers) :]
            layers = (*layers, *voided)
        edits = merged(layers)
        moment = self._moment(edits, cold=bool(voided))
        if repeat and moment.size <= self.budget.limit:
            return Decision(replace(self.base, layers=tuple(one.id for one in layers)), layers)

        size, reason = moment.size, None
        expected = cut.expected_size(log.steps, self.budget, self.options)
        kept = min(size, max(expected, moment.meter.kept))
        if size > self.budget.limit or moment.reason(kept):
            planned, originals = self._plan(edits)
            kept = self._size(planned)
            if reason := moment.reason(kept):
                layers, size, self.originals = (layer(planned),), kept, originals
            meter = moment.advance(size, kept, cut=bool(reason))
        else:
            meter = replace(moment.advance(size, kept, cut=False), kept=moment.meter.kept)
        self._warn(size, reason)
        before = moment.meter
        checkpoint = replace(
            self.base,
            layers=tuple(one.id for one in layers),
            summary=situation.summary,
            meter=meter,
            cut=reason or "",
            cold=moment.cold,
            saving=(meter.unmanaged_spent - before.unmanaged_spent) - (meter.spent - before.spent),
        )
        return Decision(checkpoint, layers, self.originals.files, self.notices)

    def _budget(self) -> Budget:
        situation, log = self.situation, self.log
        model, asked = situation.model, log.reading.max_output or 0
        head = log.fixed_tokens + situation.unseen_head
        found = budget(model, situation.settings, head, asked, self.ratio)
        if self.base.ceiling and self.base.ceiling < found.limit:
            # The provider counts more than we do, by at least this much.
            ratio = self.ratio * found.limit / self.base.ceiling
            return budget(model, situation.settings, head, asked, ratio)
        return found

    def _size(self, edits: Edits) -> int:
        return self.log.size(edits) + self.situation.unseen_head

    def _on_entry(self, edits: Edits) -> Edits:
        log, options = self.log, self.options
        managing = options.mode != "lossless"
        if len(log.steps) == 1:
            return Edits(guide=markers.GUIDE if log.reading.has_tools and managing else "")
        if self.past.step == len(log.steps) - 1:
            return Edits()  # these results have been sent before
        log.explain(-1 - entry.ASKED_AGAIN_WITHIN)
        texts, shrinking = {}, managing and options.shrink_on_entry
        for exchange in log.steps[-1].exchanges:
            text = None
            if exchange.outcome.unchanged:
                log.explain()
                text = entry.restore(exchange, log.steps, edits)
            elif shrinking and not entry.asked_again(exchange, log.steps, edits):
                text = entry.shrink(exchange, options, self.originals)
            if text:
                texts[exchange.result.key] = text
        return Edits(texts=texts, on_entry=texts, originals=self.originals.sources)

    def _moment(self, edits: Edits, cold: bool) -> Moment:
        situation, log, earlier = self.situation, self.log, self.past.checkpoint
        model, last = situation.model, log.steps[-1]
        meter, log_size = earlier.meter, self._size(Edits())
        if len(log.steps) == 1 or situation.compacted:
            meter, cold = Meter(), True
        elif self.past.step is None:
            # Joining a conversation under way: its last request is probably in the cache.
            sent = log_size - sum(item.tokens for item in last)
            meter = Meter(size=sent, log_size=sent, unmanaged_size=sent)
            cold = cold or not model.cache_lifetime
        else:
            expired = situation.now - earlier.time >= model.cache_lifetime
            cold = cold or expired or (earlier.model, earlier.head) != (model.name, log.head_key)
        look_ups = [entry.reads_archive(exchange, situation.folder) for exchange in last.exchanges]
        return Moment(
            meter=meter,
            model=model,
            budget=self.budget,
            size=self._size(edits),
            log_size=log_size,
            cold=cold,
            user_spoke=last.holds(Kind.TYPED),
            looked_up=bool(look_ups) and all(look_ups),
            window=int(model.window / self.ratio),
        )

    def _plan(self, edits: Edits) -> tuple[Edits, Originals]:
        log = self.log
        log.explain()
        lasting = Edits(
            guide=edits.guide,
            restored=edits.restored,
            opening=edits.opening,
            bare_through=edits.bare_through,
        )
        brief = cut.Brief(
            steps=log.steps,
            words=words.typed(log, edits),
            on_entry=edits.on_entry,
            budget=self.budget,
            options=self.options,
            folder=self.situation.folder,
            bare=self.situation.model.binds_thinking,
            turn_opens_with_thinking=log.reading.turn_opens_with_thinking,
            measure=lambda planned: self._size(lasting | planned),
        )
        plan = cut.plan_lossless if self.options.mode == "lossless" else cut.plan
        planned, originals = plan(brief)
        return lasting | planned, originals

    def _warn(self, size: int, reason: Reason | None) -> None:
        budget = self.budget
        head, limit, trigger, size = (
            round(tokens * self.ratio)
            for tokens in (budget.head, budget.limit, budget.trigger, size)
        )
        if head >= trigger and self.situation.unseen_head:
            return  # a transcript that starts in the middle of its conversation
        if head >= trigger:
            self.notices["head"] = (
                f"the system prompt and tools alone take {head:,} tokens, and the threshold for a "
                f"cut is {trigger:,}; load fewer tools or use a larger window"
            )
        elif size > limit and self.options.mode == "lossless":
            self.notices["full"] = (
                f"in lossless mode the window cannot hold this conversation: {size:,} tokens "
                f"against {limit:,}; start a new one or use --mode manage"
            )
        elif self.options.mode != "lossless" and (
            size >= trigger or (reason and size > 0.8 * trigger)
        ):
            self.notices["full"] = (
                f"a cut cannot get far below the threshold of {trigger:,} tokens: the system prompt "
                f"and tools take {head:,}, and your messages, instructions and the newest results "
                f"another {size - head:,}"
            )
