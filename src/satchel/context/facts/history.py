"""All the facts of one history, each worked out when it is first needed."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from satchel.context.facts.disk import Disk, GitState
from satchel.context.facts.files import File, Files
from satchel.context.facts.runs import Run, runs_in
from satchel.context.items import Act, Exchange, Step, exchanges
from satchel.text.file_paths import joined

_STALE_TURNS = 2
_STALE_STEPS = 40
_BRIEF_CHARS = 40  # a shorter message, such as "yes" or "go on", leans on the one before
_CLOSED = ("completed", "cancelled", "deleted")


@dataclass(frozen=True, eq=False)
class Turn:
    """One message of the user's, and the steps that answer it."""

    request: str  # what the user typed; empty if the history opens with something else
    steps: list[Step]  # the user's next message, if there is one, is in the last of them

    @property
    def closing(self) -> Step | None:
        """The reply that ended the turn. None if it is under way or was interrupted."""
        return self.steps[-1] if self.steps and not self.steps[-1].has_calls else None


@dataclass(frozen=True)
class OpenEntry:
    """An entry of the agent's to-do list that is not done."""

    text: str
    status: str
    made: Exchange  # the call that holds it in full
    step: int  # when it was last written


@dataclass(frozen=True)
class History:
    steps: list[Step]
    disk: Disk | None = None  # None where the agent's files are out of reach
    stated_folder: str = ""  # where the client says that it works

    @property
    def now(self) -> int:
        """The number of the newest step."""
        return len(self.steps) - 1

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return exchanges(self.steps)

    @cached_property
    def turns(self) -> list[Turn]:
        return _turns_of(self.steps)

    @cached_property
    def files(self) -> Files:
        return Files(self.exchanges, self.folder, will_confirm=self.disk is not None)

    @property
    def folder(self) -> str:
        """Where the client works; empty if that is not known."""
        return self.stated_folder or (self.disk.root if self.disk else "")

    @cached_property
    def git_answer(self) -> Callable[[], GitState | None]:
        """On the checkout in which the agent last edited or ran something. Git begins at once."""
        places = (
            call.action.paths[0] if call.changes_files else call.action.folder
            for call in reversed(self.exchanges)
        )
        place = joined(self.folder, next(filter(None, places), ""))
        return self.disk.ask_git(place) if self.disk else lambda: None

    @cached_property
    def checkouts(self) -> list[GitState]:
        """That checkout, and the client's own."""
        if self.disk is None:
            return []
        last = self.git_answer()
        own = last if last and last.folder == self.folder else self.disk.ask_git(self.folder)()
        # A file beside the project may lie in a checkout of the whole home.
        if last and f"{own.folder if own else self.folder}/".startswith(f"{last.folder}/"):
            last = None
        return [found for found in (last, own) if found]

    @cached_property
    def runs(self) -> list[Run]:
        return runs_in(self.steps)

    @cached_property
    def to_do(self) -> list[OpenEntry]:
        """The open entries, unless the agent has left the list alone for several tasks."""
        on_list = [call for call in self.exchanges if call.action.act in (Act.TODO, Act.TASK)]
        last = on_list[-1].step if on_list else self.now
        is_old = self.turns_since(last) >= _STALE_TURNS and self.now - last > _STALE_STEPS
        return [] if is_old else _open_entries(on_list)

    @cached_property
    def task(self) -> list[Turn]:
        """The turn under way, and before it those that its request leans on."""
        turns = self.turns
        start = len(turns) - 1
        while start and (len(turns[start].request) < _BRIEF_CHARS or not turns[start - 1].closing):
            start -= 1
        return turns[start:]

    @cached_property
    def task_start(self) -> int:
        """The number of the first step of the task under way."""
        steps = self.task[0].steps
        return steps[0].number if steps else self.now + 1

    @cached_property
    def files_in_hand(self) -> list[File]:
        """Those of the task under way, the one that was touched last first.

        An earlier turn is part of that work if the work has come back to a file that the turn
        edited. Until the agent touches a file for a new request, nothing shows that the last
        edits are finished, so all from then on count.
        """
        in_hand: set[File] = set()
        task = set(self.task)
        is_open = not any(map(self.files.of, exchanges(self.turns[-1].steps)))
        for turn in reversed(self.turns):
            calls = exchanges(turn.steps)
            edited = {file for call in calls if call.changes_files for file in self.files.of(call)}
            if is_open or edited & in_hand or turn in task:
                in_hand.update(file for call in calls for file in self.files.of(call))
            is_open = is_open and not edited
        return [file for file in self.files.all if file in in_hand]

    def turns_since(self, step: int) -> int:
        """How many times the user has spoken since the reply of this step."""
        return len(self._spoken) - bisect_left(self._spoken, step)

    @cached_property
    def _spoken(self) -> list[int]:
        return [step.number for step in self.steps if step.words]


def _turns_of(steps: list[Step]) -> list[Turn]:
    """The turns, of which the last is under way. That has no steps if the user has just spoken."""
    turns = [Turn(steps[0].words, [])]
    for step in steps[1:]:
        turns[-1].steps.append(step)
        if step.words:
            turns.append(Turn(step.words, []))
    return turns


def _open_entries(exchanges: list[Exchange]) -> list[OpenEntry]:
    """The open entries of the last whole to-do list, and of the tasks that were made one by one."""
    listed: list[OpenEntry] = []
    tasks: dict[str, OpenEntry] = {}
    for exchange in (e for e in exchanges if not e.outcome.failed):
        action = exchange.action
        step = exchange.step
        if action.act is Act.TODO:
            listed = [OpenEntry(text, status, exchange, step) for text, status in action.to_do]
        elif action.act is Act.TASK:
            number, (text, status) = exchange.outcome.task or action.job, action.to_do[0]
            if not action.job:
                tasks[number or exchange.call.call_id] = OpenEntry(text, status, exchange, step)
            elif old := tasks.get(number):
                tasks[number] = OpenEntry(text or old.text, status or old.status, old.made, step)
    return [e for e in (*listed, *tasks.values()) if e.text and e.status not in _CLOSED]
