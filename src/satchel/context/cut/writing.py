"""Turns what a cut has chosen into edits."""

from satchel.context import attachments, entry, file_text, markers
from satchel.context.cut import user_text
from satchel.context.cut.pack import pack
from satchel.context.cut.required import TOO_SMALL_TO_SHORTEN
from satchel.context.cut.selection import SHORT_RESULT, Copy, Selection
from satchel.context.edits import Edits
from satchel.context.facts.files import File
from satchel.context.facts.history import Turn
from satchel.context.items import Exchange, Item, Kind, Step, exchanges
from satchel.context.originals import Originals
from satchel.text.clip import listed

_SAME_TEXT = 0.9  # two instructions that share so much of their start are one, loaded twice
_INJECTED = (Kind.INSTRUCTION, Kind.NOTICE, Kind.SUMMARY)
_LONG_INSTRUCTION = 1_000  # characters
_MOST_FILES = 12


class Writer:
    """`squeeze` is below 1 where the view would otherwise not fit the window."""

    def __init__(self, selection: Selection, squeeze: float) -> None:
        self.selection = selection
        self.inputs = selection.inputs
        self.squeeze = squeeze
        self.history = self.inputs.history
        self.steps = selection.steps
        self.originals = selection.originals
        self.edits = Edits() | self.inputs.lasting

    def write(self, pack_tokens: int) -> tuple[Edits, Originals]:
        kept = self.selection.kept
        self.edits.left_out = {step.key for step in self.steps if step.number not in kept}
        if self.inputs.drops_thinking:
            self.edits.drop_thinking_through = self.steps[-1].key
        self._write_results()
        self._write_notes()
        self._write_injected_texts()
        self._write_user_messages()
        self._write_attachments()
        self._write_pack(pack_tokens)
        self.edits.originals |= self.originals.sources
        return self.edits, self.originals

    def _write_results(self) -> None:
        copies: dict[Exchange, list[tuple[File, Copy]]] = {}
        for file, copy in self.selection.copies.items():
            copies.setdefault(copy.carrier, []).append((file, copy))
        for exchange in self.history.exchanges:
            if exchange.step not in self.selection.kept:
                if exchange.result.kind is Kind.OUTPUT:
                    self.edits.dropped.add(exchange.result.key)
            elif exchange in copies:
                self._replace(exchange.result, self._with_copies(exchange, copies[exchange]))
            else:
                self._replace(exchange.result, self._form(exchange))
        # What a stub stands for depends on all else that is in view.
        for stub in (e for e in self.steps[-1].exchanges if e.outcome.unchanged):
            self.edits.texts.pop(stub.result.key, None)
            if self.squeeze == 1:
                self._replace(stub.result, entry.restore(stub, self.steps, self.edits))

    def _form(self, exchange: Exchange) -> str | None:
        """The text to show in place of a kept call's result; None is the result as it came."""
        selection = self.selection
        result = exchange.result
        outcome = exchange.outcome
        if entry.is_exempt(exchange, self.inputs.options):
            return selection.usual_form(exchange)
        if exchange not in selection.forms or outcome.unchanged:
            is_small = result.tokens <= SHORT_RESULT and not (outcome.parts or outcome.unchanged)
            return None if is_small else markers.cleared(exchange, self.originals)
        form = selection.forms[exchange]
        changes = self.history.files.changes_after(exchange) if exchange.shows_file else []
        if changes and not result.attachments:
            return markers.outdated(result.text if form is None else form, exchange, changes)
        return form

    def _with_copies(self, carrier: Exchange, copies: list[tuple[File, Copy]]) -> str:
        """The carrier's result. A copy takes the place of a read, and follows an edit."""
        texts = [
            file_text.render(file, self.inputs.text_of(file), copy.passages, self.history.now)
            for file, copy in copies
        ]
        if carrier.outcome.parts:
            return "\n".join(filter(None, [*texts, carrier.outcome.trailer]))
        is_short = carrier.changes_files or carrier.result.tokens <= SHORT_RESULT
        result = carrier.result.text if is_short else markers.cleared(carrier, self.originals)
        return "\n".join([result, *texts])

    def _write_notes(self) -> None:
        """Satchel's notes on hidden steps, and each of the model's where it was written."""
        selection = self.selection
        for turn in self.history.turns:
            for call, text in _notes_on(turn, selection).items():
                self._append(call.result, text)
        kept = (self.steps[number] for number in sorted(selection.kept))
        hosts = [step for step in kept if selection.can_host(step)]
        begun = [turn.steps[0].number for turn in self.history.turns if turn.steps]
        for note, text in selection.notes:
            # Not in an earlier turn, where it would speak of work that is yet to be asked for.
            start = max((number for number in begun if number <= note.step), default=0)
            places = [host for host in hosts if host.number >= start] or hosts
            covered = [host for host in places if host.number <= note.step]
            host = covered[-1] if covered else places[0]
            self._append(host.exchanges[-1].result, text)

    def _append(self, result: Item, note: str) -> None:
        if note:
            text = self.edits.texts.get(result.key, result.text)
            self._replace(result, "\n".join(filter(None, [text.rstrip("\n"), note])))

    def _write_injected_texts(self) -> None:
        """Notices go, and of an instruction that was given again only the last copy stays."""
        later: dict[str, list[str]] = {}
        for step in reversed(self.steps):
            for item in reversed(step.inputs):
                may_go = 0 < step.number < self.history.now
                if may_go and self._is_spent(item, later):
                    self.edits.dropped.add(item.key)
                elif self.squeeze < 1 and item.kind in _INJECTED:
                    self._squeeze(item)
                if item.kind in (Kind.INSTRUCTION, Kind.SYSTEM):
                    later.setdefault(item.text[:80], []).append(item.text)
            self._keep_a_prompt(step)

    def _is_spent(self, item: Item, later: dict[str, list[str]]) -> bool:
        if item.kind is Kind.NOTICE or item in self.selection.notices:
            return item not in self.selection.notices
        if item.kind not in (Kind.INSTRUCTION, Kind.SYSTEM) or item.configures:
            return False
        copies = later.get(item.text[:80], [])
        if item.transient or item.text in copies:
            return True
        if item.kind is Kind.SYSTEM or len(item.text) < _LONG_INSTRUCTION:
            return False
        start = item.text[: int(_SAME_TEXT * len(item.text))]
        return any(text.startswith(start) for text in copies)

    def _keep_a_prompt(self, step: Step) -> None:
        """Keeps a message after each reply that stays, and before each such reply with no call."""
        kept = self.selection.kept
        following = self.steps[step.number + 1 : step.number + 2]
        prompts_a_reply = any(one.number in kept and not one.has_calls for one in following)
        if step.has_calls or not (step.number in kept or prompts_a_reply):
            return
        texts = [item for item in step.inputs if item.kind is not Kind.SYSTEM]
        if texts and all(item.key in self.edits.dropped for item in texts):
            item = texts[-1]
            self.edits.dropped.remove(item.key)
            if item.tokens > SHORT_RESULT:
                reports = [report for report in step.meaning.reports if report.item is item]
                self._replace(item, markers.notice(item, reports, self.originals))

    def _squeeze(self, item: Item) -> None:
        """The last resort, where one text is more than the window holds."""
        most = max(int(self.inputs.budget.room * self.squeeze), TOO_SMALL_TO_SHORTEN)
        if item.tokens > 2 * most and not item.fixed:
            chars = len(item.text) * most // item.tokens
            self.edits.texts[item.key] = markers.clipped(item, self.originals, chars)

    def _write_user_messages(self) -> None:
        budget = self.inputs.budget
        desperate = self.squeeze < 1
        prompted = self.selection.kept | {self.history.now}
        typed = [
            user_text.Message(item, item.tokens, may_go=step.number not in prompted)
            for step in self.steps
            for item in step.inputs
            if item.kind is Kind.TYPED
        ]
        ceiling = int(self.inputs.ceiling("history") * self.squeeze)
        most = int(max(ceiling, budget.goal - budget.head) * self.squeeze)
        texts = user_text.abridge(typed, ceiling, most, self.originals, desperate=desperate)
        for item in () if desperate else self.steps[-1].inputs:
            texts.pop(item.key, None)  # the model has yet to see it
        self.edits.texts |= {key: text for key, text in texts.items() if text}
        self.edits.dropped |= {key for key, text in texts.items() if not text}

    def _write_attachments(self) -> None:
        budget = self.inputs.budget
        sent = self.inputs.sent
        allowance = int((budget.goal - budget.head) * self.squeeze)
        for item in attachments.spent(self.history, sent, allowance, desperate=self.squeeze < 1):
            self._replace(
                item, sent.texts.get(item.key) or markers.attachment(item, self.originals)
            )

    def _write_pack(self, allowance: int) -> None:
        """Puts the pack after the newest results that no call of the API's own is still using."""
        place = next(s for s in reversed(self.steps) if not any(item.fixed for item in s.reply))
        if len(self.steps) > 1:
            self.edits.notes[place.key] = pack(self.selection, allowance)

    def _replace(self, item: Item, text: str | None) -> None:
        if text is not None:
            self.edits.texts[item.key] = text
            self.originals.pointer(item)


def _notes_on(turn: Turn, selection: Selection) -> dict[Exchange, str]:
    """The notes that stand for a turn's hidden steps, each by the call that it follows.

    The gap that opens a turn has no call before it, so its note follows the first one.
    """
    hosts = [s for s in turn.steps if s.number in selection.kept and selection.can_host(s)]
    if not hosts:
        return {}
    gaps: dict[Step, list[Step]] = {host: [] for host in hosts}
    host = hosts[0]
    for step in turn.steps:
        if step in gaps:
            host = step
        elif step.number not in selection.kept:
            gaps[host].append(step)
    return {host.exchanges[-1]: _note(gap, turn, selection) for host, gap in gaps.items() if gap}


def _note(gap: list[Step], turn: Turn, selection: Selection) -> str:
    facts = []
    edits = [call for call in exchanges(gap) if call.changes_files]
    paths = dict.fromkeys("/".join(p.split("/")[-2:]) for e in edits for p in e.action.paths)
    if paths and turn is not selection.inputs.history.turns[-1]:  # the state pack has those
        facts.append(f"Your edit tools changed {listed(list(paths), _MOST_FILES)}.")
    if turn.closing in gap:
        facts.append("The last was your closing reply.")
    lines = []
    for step in gap:
        if step.number in selection.quoted:
            lines.append(f"At step {step.number} you said: {step.said}")
        lines += [selection.listed[call] for call in step.exchanges if call in selection.listed]
    opening = " ".join([f"[Satchel: left out: {_numbers(gap)}.", *facts])
    return "\n".join([opening, *lines]) + "]"


def _numbers(gap: list[Step]) -> str:
    first = gap[0].number
    last = gap[-1].number
    if first == last:
        return f"step {first}"
    is_unbroken = len(gap) == last - first + 1
    return f"steps {first}-{last}" if is_unbroken else f"some of steps {first}-{last}"
