"""Between a conversation and the project's memory: what to give it, and what to keep of it."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from satchel.base.conversation import ConversationId
from satchel.context import preamble
from satchel.context.edits import Edits
from satchel.context.facts.history import History
from satchel.context.facts.runs import State
from satchel.context.items import Kind, Step, exchanges
from satchel.engine.inputs import user_messages
from satchel.engine.position import Position, RequestState
from satchel.formats.wire import ReplyState
from satchel.memory import FILE_NAME, Memory, Pins
from satchel.text.clip import clip, listed, one_line
from satchel.text.secrets import Secrets, mask

_HANDOVER_EVERY = 5  # steps; and at the end of each turn
_A_REQUEST_OF_ITS_OWN = 40  # characters; a shorter message, such as "yes", leans on the one before
_NAMED_FILES = 12
_CLEAR = re.compile(r"<command-name>/(clear|new|reset)</command-name>")


class ProjectMemory:
    """`task` names the scratch memory of a client whose shell has no conversation id.

    `has_memory_tool` is for Satchel's own agent, whose shell cannot see the home.
    """

    def __init__(
        self, root: Path, home: Path, task: str = "", *, has_memory_tool: bool = False
    ) -> None:
        self.memory = Memory(root, home)
        self.pins = Pins(root, home)
        self.task = task
        self._root = root
        self._home = home
        self._has_memory_tool = has_memory_tool
        self._run_has_handed_over = False  # only a run of one client has a `task`

    def serves(self, state: RequestState) -> bool:
        """A coding client's request without tools is a chore of its own, such as a title."""
        return state.log.parsed.has_tools or not state.request.label

    def changed(self, state: RequestState, tell: Callable[[str], None]) -> dict[str, str]:
        """The sources whose text is not the one last given. One that is gone has an empty text."""
        known = {} if state.rules.starts_afresh else state.match.edits.known
        new = exchanges(state.log.steps[state.first_new_step :])
        touched = [path for exchange in new for path in exchange.action.touched]
        current = self.sources(state.conversation, known, touched, tell)
        if self._mentions_handover(state):
            line = preamble.HANDOVER_LINE.format(self._how_to_read())
            current[preamble.source(preamble.HANDOVER)] = line
        return differences(known, current, state.secrets)

    def sources(
        self,
        conversation: ConversationId,
        known: Mapping[str, str],
        touched: Iterable[str],
        tell: Callable[[str], None],
    ) -> dict[str, str]:
        """The memory, pins and notes that hold now, for one that has `known` and touches paths."""
        given = [key.split("\n")[1] for key in known if key.startswith(preamble.MEMORY)]
        loaded = self.memory.load([*given, *touched])
        for problem in loaded.problems:
            tell(problem)
        current = {
            preamble.source(preamble.MEMORY, name): text for name, text in loaded.files.items()
        }
        for pin in self.pins.texts(conversation):
            outdated = preamble.OUTDATED_PIN if self.pins.is_outdated(pin) else ""
            current[preamble.source(preamble.PIN, pin.source, pin.id)] = outdated + pin.text
        notes = [self.memory.scratch(task) for task in (conversation.root, self.task) if task]
        current[preamble.source(preamble.SCRATCH)] = "\n".join(filter(None, notes))
        return current

    def guide(self) -> str:
        """How to add to the memory. Empty unless the user has made a memory file."""
        if not (self._root / FILE_NAME).is_file():
            return ""
        return preamble.GUIDE.format(satchel=_own_command())

    def _mentions_handover(self, state: RequestState) -> bool:
        """Only at the opening, to a model with a shell, and never once the user has cleared."""
        opens_a_conversation = state.position is Position.FIRST and not state.conversation.agent
        if not opens_a_conversation or state.recall_tool:
            return False
        opening = (item.text for item in state.log.steps[0].inputs if item.kind is not Kind.SYSTEM)
        # Where a client does not say so, a second conversation in one run shows that it cleared.
        if self._run_has_handed_over or any(map(_CLEAR.search, opening)):
            return False
        earlier = self.memory.handovers(state.request.now)
        return any(handover.task != state.conversation for handover in earlier)

    def _how_to_read(self) -> str:
        """The command works from any folder, whatever the shell's PATH and SATCHEL_HOME are."""
        if self._has_memory_tool:
            return "call the memory tool with the action `handovers`"
        home, root = (shlex.quote(str(path)) for path in (self._home, self._root))
        return f"`SATCHEL_HOME={home} {_own_command()} memory show --project {root}`"

    def hand_over(self, state: RequestState, edits: Edits, reply: ReplyState) -> None:
        """Keeps where the work stands, from the user's and the agent's words and calls alone."""
        log = state.log
        turn_ended = not reply.first_call
        due = (
            turn_ended or len(log.steps) <= _HANDOVER_EVERY or not len(log.steps) % _HANDOVER_EVERY
        )
        is_wanted = due and not state.conversation.agent
        if not (is_wanted and any(step.has_calls for step in log.steps)):
            return
        asked = user_messages.typed(log, edits)
        if not asked:
            return
        last_full = max(
            (at for at, text in enumerate(asked) if len(text) >= _A_REQUEST_OF_ITS_OWN), default=0
        )
        goal = " Then: ".join(
            one_line(text, 600) for text in [asked[last_full], *asked[last_full + 1 :][-3:]]
        )
        said = mask(reply.text, state.secrets) or next(
            (s.said for s in reversed(log.steps) if s.said), ""
        )
        progress = " ".join(
            filter(
                None, [self._files_line(log.steps), said and f"It last said: {one_line(said, 500)}"]
            )
        )
        next_step = _next_step(History(log.steps))
        self.memory.save_handover(
            state.conversation, goal, progress or "none yet", next_step, state.request.now
        )
        self._run_has_handed_over = bool(self.task)

    def _files_line(self, steps: list[Step]) -> str:
        calls = exchanges(steps)[::-1]
        edited = [path for call in calls if call.changes_files for path in call.action.paths]
        paths = edited or [path for call in calls for path in call.action.paths]
        names = list(dict.fromkeys(path.removeprefix(f"{self._root}/") for path in paths))
        return f"{'Edited' if edited else 'Read'} {listed(names, _NAMED_FILES)}." if names else ""


def differences(
    known: Mapping[str, str], current: dict[str, str], secrets: Secrets
) -> dict[str, str]:
    gone = {key: "" for key in known if not key.startswith(preamble.HANDOVER)}
    safe = {key: mask(text, secrets) for key, text in (gone | current).items()}
    return {key: text for key, text in safe.items() if text != known.get(key, "")}


def _own_command() -> str:
    """Runs Satchel in a shell that may not have it on its PATH."""
    return shlex.join([sys.executable, "-P", "-m", "satchel"])


def _next_step(history: History) -> str:
    parts = []
    if history.to_do:
        parts.append(f"To do: {clip('; '.join(entry.text for entry in history.to_do), 500)}.")
    checks = [run for run in history.runs if run.start.action.checks]
    if checks and checks[-1].state is State.FAILED:
        parts.append(f"Still failing: {clip(checks[-1].start.action.label, 150)}")
    return " ".join(parts) or "not stated"
