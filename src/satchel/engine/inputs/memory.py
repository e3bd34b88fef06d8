"""Between a conversation and the project's memory: what to give it, and what to tell it of."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from satchel.base.conversation import ConversationId
from satchel.base.own_command import own_command
from satchel.base.settings import Settings
from satchel.context import preamble
from satchel.context.items import exchanges
from satchel.engine.position import RequestState
from satchel.memory import FILE_NAME, Memory, Pins
from satchel.text.secrets import Secrets, mask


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
        self._command = own_command()
        self._has_memory_tool = has_memory_tool

    def serves(self, state: RequestState) -> bool:
        """A coding client's request without tools is a chore of its own, such as a title."""
        return state.log.parsed.has_tools or not state.request.label

    def changed(self, state: RequestState, tell: Callable[[str], None]) -> dict[str, str]:
        """The sources whose text is not the one last given. One that is gone has an empty text."""
        known = {} if state.rules.starts_afresh else state.match.edits.known
        new = exchanges(state.log.steps[state.first_new_step :])
        touched = [path for exchange in new for path in exchange.action.touched]
        current = self.sources(state.conversation, known, touched, tell)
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
        notes = [self.memory.tasks.scratch(task) for task in (conversation.root, self.task) if task]
        current[preamble.source(preamble.SCRATCH)] = "\n".join(filter(None, notes))
        return current

    def guide(self, conversation: ConversationId, settings: Settings, recall_tool: str = "") -> str:
        """How to add to the memory, if there is a file for it, and how to reach the history.

        Only the library has a `recall_tool`, and it reaches no history.
        """
        lines = [preamble.GUIDE] if (self._root / FILE_NAME).is_file() else []
        has_history = settings.store.has_history
        if has_history and not (conversation.agent or recall_tool):
            lines.append(preamble.HISTORY_TOOLS if self._has_memory_tool else preamble.HISTORY)
        return "\n".join(lines).format(satchel=self._command)


def differences(
    known: Mapping[str, str], current: dict[str, str], secrets: Secrets
) -> dict[str, str]:
    gone = {key: "" for key in known if not key.startswith(preamble.HANDOVER)}
    safe = {key: mask(text, secrets) for key, text in (gone | current).items()}
    return {key: text for key, text in safe.items() if text != known.get(key, "")}
