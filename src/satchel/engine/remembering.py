"""Between a conversation and the project's memory: what to give it, and what to keep of it."""

import time
from collections.abc import Callable
from pathlib import Path

from satchel.context import preamble
from satchel.context.edits import Edits
from satchel.context.facts.history import History
from satchel.context.items import Step, exchanges
from satchel.engine import words
from satchel.engine.log import mask
from satchel.engine.situation import Situation
from satchel.memory import Memory, Pins
from satchel.text.clip import clip, encodable, listed, one_line

_HANDOVER_EVERY = 5  # steps; and at the end of each turn
_A_REQUEST_OF_ITS_OWN = 40  # characters; a shorter message, such as "yes", leans on the one before
_NAMED_FILES = 12


class Remembering:
    """`task` names the scratch memory of a client whose shell has no conversation id."""

    def __init__(self, root: Path, home: Path, task: str = "") -> None:
        self.memory, self.pins, self.task = Memory(root, home), Pins(root, home), task
        self._root = root

    def serves(self, situation: Situation) -> bool:
        """A coding client's request without tools is a chore of its own, such as a title."""
        return situation.log.reading.has_tools or not situation.request.label

    def changed(
        self, situation: Situation, known: dict[str, str], tell: Callable[[str, str], None]
    ) -> dict[str, str]:
        """The sources whose text is not the one last given. One that is gone has an empty text."""
        log, conversation = situation.log, situation.conversation
        log.classify(situation.first_new_step)
        new = exchanges(log.steps[situation.first_new_step :])
        touched = [path for exchange in new for path in exchange.action.touched]
        given = [key.split("\n")[1] for key in known if key.startswith(preamble.MEMORY)]
        loaded = self.memory.load([*given, *touched])
        for problem in loaded.problems:
            tell(problem, problem)
        current = {
            preamble.source(preamble.MEMORY, name): text for name, text in loaded.files.items()
        }
        for pin in self.pins.texts(conversation):
            outdated = preamble.OUTDATED_PIN if self.pins.is_outdated(pin) else ""
            current[preamble.source(preamble.PIN, pin.source, pin.id)] = outdated + pin.text
        notes = [
            self.memory.scratch(task)
            for task in (conversation.partition("/")[0], self.task)
            if task
        ]
        current[preamble.source(preamble.SCRATCH)] = "\n".join(filter(None, notes))
        if situation.opens and not situation.compacted and "/" not in conversation:
            current |= self._handovers(situation)
        gone = {key: "" for key in known if not key.startswith(preamble.HANDOVER)}
        safe = {key: encodable(mask(text, log.secrets)) for key, text in (gone | current).items()}
        return {key: text for key, text in safe.items() if text != known.get(key, "")}

    def _handovers(self, situation: Situation) -> dict[str, str]:
        found = {}
        for earlier in self.memory.handovers(situation.request.now):
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(earlier.time))
            name = ", ".join(filter(None, [when, earlier.branch and f"branch {earlier.branch}"]))
            found[preamble.source(preamble.HANDOVER, name, earlier.task)] = (
                f"It had been asked: {earlier.goal}\nProgress: {earlier.progress}\n"
                f"Its next step: {earlier.next_step}"
            )
        return found

    def hand_over(self, situation: Situation, edits: Edits, said: str, turn_ended: bool) -> None:
        """Keeps where the work stands, from the user's and the agent's words and calls alone."""
        log = situation.log
        due = (
            turn_ended or len(log.steps) <= _HANDOVER_EVERY or not len(log.steps) % _HANDOVER_EVERY
        )
        if (
            not due
            or "/" in situation.conversation
            or not any(step.has_calls for step in log.steps)
        ):
            return
        log.classify()
        asked = words.typed(log, edits)
        if not asked:
            return
        last_full = max(
            (at for at, text in enumerate(asked) if len(text) >= _A_REQUEST_OF_ITS_OWN), default=0
        )
        goal = " Then: ".join(
            one_line(text, 600) for text in [asked[last_full], *asked[last_full + 1 :][-3:]]
        )
        said = encodable(mask(said, log.secrets)) or next(
            (s.said for s in reversed(log.steps) if s.said), ""
        )
        progress = " ".join(
            filter(
                None, [self._files_line(log.steps), said and f"It last said: {one_line(said, 500)}"]
            )
        )
        next_step = _next_step(History(log.steps))
        self.memory.save_handover(
            situation.conversation, goal, progress or "none yet", next_step, situation.request.now
        )

    def _files_line(self, steps: list[Step]) -> str:
        calls = exchanges(steps)[::-1]
        edited = [path for call in calls if call.changes_files for path in call.action.paths]
        paths = edited or [path for call in calls for path in call.action.paths]
        names = list(dict.fromkeys(path.removeprefix(f"{self._root}/") for path in paths))
        return f"{'Edited' if edited else 'Read'} {listed(names, _NAMED_FILES)}." if names else ""


def _next_step(history: History) -> str:
    parts = []
    if history.to_do:
        parts.append(f"To do: {clip('; '.join(entry.text for entry in history.to_do), 500)}.")
    checks = [run for run in history.runs if run.line]
    if checks and checks[-1].is_unresolved:
        parts.append(f"Still failing: {clip(checks[-1].label, 150)}")
    return " ".join(parts) or "not stated"
