"""Decides one request's edits: what was stored, what is added on entry, and whether to cut."""

from dataclasses import dataclass, field, replace

from satchel.context import entry, markers, preamble
from satchel.context.budget import Budget, budget
from satchel.context.cut import lossless
from satchel.context.cut import plan as cut
from satchel.context.cut.inputs import CutInputs
from satchel.context.edits import Edits
from satchel.context.facts.history import History
from satchel.context.originals import Originals
from satchel.context.timing import CostAccount, CutTiming, Reason, stage_after
from satchel.engine import summaries, words
from satchel.engine.checkpoints import Layer, layer, merged
from satchel.engine.situation import Decision, Situation, checkpoint, void_thinking

_REMEMBERED_STEPS = 250  # for so long, a cut shows a result in the form that it had on entry


@dataclass(frozen=True)
class News:
    """What has come from outside the log."""

    restored: list[str] = field(default_factory=list)  # the user's words from before a compaction
    standing: dict[str, str] = field(default_factory=dict)  # changed since last given, by source
    has_memory: bool = False
    focus: str | None = None  # set if the user has asked for a cut


class Decider:
    def __init__(self, situation: Situation, news: News) -> None:
        self.situation, self.news, self.log = situation, news, situation.log
        self.options = situation.settings.context
        self.originals = Originals(situation.folder)
        self.notices: dict[str, str] = {}
        self.base = checkpoint(situation, ())
        self.ratio = self.base.ratio or situation.model.tokens_per_count
        self.budget = self._budget()

    def decide(self) -> Decision:
        situation, news = self.situation, self.news
        repeat = situation.past.exact and not situation.opens
        layers, voided = self._layers_without_a_cut(repeat)
        edits = merged(layers)
        moment = self._moment(edits, cold=voided)
        asked = news.focus is not None and len(self.log.steps) > 2
        as_before = (
            situation.past.checkpoint.model == situation.model.name
            and not situation.request.refused_size
        )
        if repeat and not asked and (as_before or moment.size <= self.budget.limit):
            return Decision(replace(self.base, layers=tuple(one.id for one in layers)), layers)

        size, reason, kept = moment.size, None, moment.meter.kept
        expected = min(
            size, max(kept, cut.expected_size(self.log.steps, self.budget, self.options))
        )
        if asked or size > self.budget.limit or moment.reason(expected):
            inputs = self._brief(edits)
            planned, originals = (lossless if self.options.is_lossless else cut).plan(inputs)
            expected = kept = self._size(planned)
            if reason := Reason.ASKED if asked else moment.reason(kept, planned=True):
                errand, additions = summaries.consult(situation, inputs, edits, self.ratio)
                if errand:
                    return Decision(self.base, layers, summary_call=errand)
                if additions:
                    planned, originals = cut.plan(replace(inputs, additions=additions))
                    expected = kept = self._size(planned)
                layers, size, self.originals = (layer(planned),), kept, originals
            # The newest step must stay now, however large, but by the next cut it need not.
            kept -= sum(item.tokens for item in self.log.steps[-1]) // 2
        self._warn(size, reason)
        before, meter = moment.meter, moment.advance(size, expected, cut=bool(reason))
        decided = replace(
            self.base,
            layers=tuple(one.id for one in layers),
            summary=self.log.summary,
            meter=replace(meter, kept=kept, spent=meter.spent + moment.fee * bool(reason)),
            cut=reason or "",
            cold=moment.cold,
            saving=(meter.unmanaged_spent - before.unmanaged_spent) - (meter.spent - before.spent),
        )
        return Decision(decided, layers, self.originals.files, self.notices)

    def _budget(self) -> Budget:
        situation, log = self.situation, self.log
        model, asked = situation.model, log.reading.max_output or 0
        head = log.fixed_tokens + situation.request.unseen_head
        found = budget(model, situation.settings, head, asked, self.ratio)
        refused = situation.request.refused_size
        if refused and refused <= found.limit:
            # No window that we know of explains the refusal, so that size itself is too much.
            self.base = replace(self.base, ceiling=int(0.9 * refused))
        if self.base.ceiling and self.base.ceiling < found.limit:
            ratio = self.ratio * found.limit / self.base.ceiling
            return budget(model, situation.settings, head, asked, ratio)
        return found

    def _size(self, edits: Edits) -> int:
        return self.log.size(edits) + self.situation.request.unseen_head

    def _layers_without_a_cut(self, repeat: bool) -> tuple[tuple[Layer, ...], bool]:
        """The layers, and whether they have had to drop thinking."""
        situation = self.situation
        layers = () if situation.opens else situation.past.layers
        front = self._at_the_front() if not repeat else Edits()
        voided = void_thinking(situation, edited=bool(layers), opening_changed=bool(front))
        if not repeat:
            edits = merged(layers) | front
            added = front | self._on_entry(edits) | self._standing_changes(edits)
            layers += (layer(added),) if added else ()
        return layers + voided, bool(voided)

    def _at_the_front(self) -> Edits:
        """What goes before the whole history, which is free only while none of it is cached."""
        news, edits = self.news, Edits()
        if news.restored:
            edits = words.restoration(news.restored, self.budget, self.options, self.originals)
        if self.situation.opens:
            edits.guide = self._guide()
            edits.known = news.standing
            edits.preface = preamble.opening(news.standing, self.log.instructions)
        return edits

    def _guide(self) -> str:
        """The lines that explain Satchel's notes. They come with the first request or cut."""
        guides = [] if self.options.is_lossless else [markers.GUIDE]
        if self.situation.recall_tool:
            guides.append(f"To read such a file: {self.situation.search}")
        if self.news.has_memory:
            guides.append(preamble.GUIDE)
        return "\n".join(guides) if self.log.reading.has_tools else ""

    def _standing_changes(self, edits: Edits) -> Edits:
        last, changed = self.log.steps[-1], self.news.standing
        # The API takes no added text while one of its own tool calls is under way.
        if self.situation.opens or not changed or any(item.fixed for item in last.reply):
            return Edits()
        note = preamble.changes(edits.known, changed, self.log.instructions)
        notes = "\n".join(filter(None, [edits.notes.get(last.key), note]))
        return Edits(known=changed, notes={last.key: notes} if note else {})

    def _on_entry(self, edits: Edits) -> Edits:
        log, options = self.log, self.options
        if self.situation.past.step == len(log.steps) - 1 and not self.situation.opens:
            return Edits()  # these results have been sent before
        log.classify(-1 - entry.ASKED_AGAIN_WITHIN)
        texts, shrinking = {}, options.shrink_on_entry and not options.is_lossless
        for exchange in log.steps[-1].exchanges:
            text = None
            if exchange.outcome.unchanged:
                log.classify()
                text = entry.restore(exchange, History(log.steps), edits)
            elif shrinking and not entry.asked_again(exchange, log.steps, edits):
                text = entry.shrink(exchange, options, self.originals)
            if text:
                texts[exchange.result.key] = text
        return Edits(texts=texts, on_entry=texts, originals=self.originals.sources)

    def _moment(self, edits: Edits, cold: bool) -> CutTiming:
        situation, log, earlier = self.situation, self.log, self.situation.past.checkpoint
        log.classify(-1)
        model, last = situation.model, log.steps[-1]
        meter, size, log_size = (
            earlier.meter,
            self._size(edits),
            log.tokens + situation.request.unseen_head,
        )
        if situation.opens:
            meter, cold = CostAccount(), True
        elif situation.past.step is None:
            # Joining a conversation under way: its last request is probably in the cache.
            sent = log_size - sum(item.tokens for item in last)
            meter = CostAccount(size=sent, log_size=sent, unmanaged_size=sent)
            cold = cold or not model.cache_lifetime
        else:
            expired = situation.request.now - earlier.time >= model.cache_lifetime
            cold = cold or expired or (earlier.model, earlier.head) != (model.name, log.head_key)
        return CutTiming(
            meter=meter,
            model=model,
            budget=self.budget,
            size=size,
            log_size=log_size,
            cold=cold,
            stage=stage_after(last),
            turn_steps=next(
                (at for at, s in enumerate(reversed(log.steps)) if s.words), last.number
            ),
            looked_up=entry.is_look_up(last, situation.folder),
            window=int(model.window / self.ratio),
            fee=summaries.fee(situation, size),
        )

    def _brief(self, edits: Edits) -> CutInputs:
        log = self.log
        log.classify()
        within_reach = {item.key for step in log.steps[-_REMEMBERED_STEPS:] for item in step.inputs}
        known = {key: text for key, text in (edits.known | self.news.standing).items() if text}
        lasting = Edits(
            guide=edits.guide or self._guide(),
            restored=edits.restored,
            opening=edits.opening,
            known=known,
            preface=preamble.opening(known, log.instructions),
            on_entry={key: text for key, text in edits.on_entry.items() if key in within_reach},
            bare_through=edits.bare_through,
            originals={
                n: key for n, key in edits.originals.items() if key.startswith(words.RESTORED)
            },
        )
        return CutInputs(
            history=History(log.steps),
            sent=edits,
            lasting=lasting,
            budget=self.budget,
            options=self.options,
            write_price=self.situation.model.write,
            folder=self.situation.folder,
            search=self.situation.search,
            bare=self.situation.model.binds_thinking,
            turn_opens_with_thinking=log.reading.turn_opens_with_thinking,
            measure=self._size,
            focus=self.news.focus,
        )

    def _warn(self, size: int, reason: Reason | None) -> None:
        sizes = (self.budget.head, self.budget.limit, self.budget.trigger, size)
        head, limit, trigger, size = (round(tokens * self.ratio) for tokens in sizes)
        if self.situation.request.unseen_head:
            return  # in a transcript, the head is a guess
        if head >= trigger:
            self.notices["head"] = (
                f"the system prompt and tools alone take {head:,} tokens, and the threshold for a "
                f"cut is {trigger:,}; load fewer tools or use a larger window"
            )
        elif self.options.is_lossless:
            if size > limit:
                self.notices["full"] = (
                    f"in lossless mode the window cannot hold this conversation: {size:,} tokens "
                    f"against {limit:,}; start a new one or use --mode manage"
                )
        elif size >= trigger or (reason and size > 0.8 * trigger):
            self.notices["full"] = (
                f"a cut cannot get far below the threshold of {trigger:,} tokens: the system "
                f"prompt and tools take {head:,}, and your messages, instructions and the newest "
                f"results another {size - head:,}"
            )
