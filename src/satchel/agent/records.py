"""What a conversation leaves on disk: its history, its audit log and its commands' output.

The first two are under `agent/ID`, out of the sandbox's sight. Output goes to the project's
archive, where a command can search it. Every key that the conversation has
carried is masked in all of them.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from satchel.agent import FOLDER_NAME
from satchel.base import paths
from satchel.base.conversation import ConversationId, matching
from satchel.base.errors import SatchelError
from satchel.context.originals import file_name
from satchel.engine import Engine, carried_keys
from satchel.memory import FORMAT, digest, read_state, write_state
from satchel.store import EXPIRES_MARK, StoreError, keep_originals, last_used
from satchel.text.jsonio import Json
from satchel.text.secrets import environment_keys, mask

_ABOUT, _AUDIT = "about.json", "audit.jsonl"


@dataclass(frozen=True)
class About:
    id: str
    project: str
    model: str
    api: str
    provider: str


def find(project: str, start: str) -> About:
    """The project's conversation whose id starts so; with no start, its latest."""
    files = (paths.home() / FOLDER_NAME).glob(f"*/{_ABOUT}")
    own: dict[str, About] = {}  # the latest last
    for file in sorted(files, key=lambda file: last_used(file.parent)):
        with suppress(SatchelError, TypeError):
            about = About(**read_state(file))
            if about.project == project:
                own[about.id] = about
    ids: Sequence[str] = matching(start, own) if start else list(own)[-1:]
    if len(ids) != 1:
        which = f" that start with {start!r}" if start else ""
        raise SatchelError(f"this project has {len(ids) or 'no'} agent conversations{which}")
    return own[ids[0]]


class Records:
    def __init__(self, about: About, engine: Engine, notify: Callable[[str], None]) -> None:
        self.folder = paths.home() / FOLDER_NAME / about.id
        self._engine, self._notify = engine, notify
        self._secrets = carried_keys(engine.store, about.id, environment_keys())
        is_new = not self.folder.exists()
        write_state(self.folder / _ABOUT, asdict(about))
        if is_new:
            (self.folder / EXPIRES_MARK).touch(0o600)

    def safe(self, text: str) -> str:
        return mask(text, self._secrets)

    def load(self, label: str) -> list[Json]:
        history: list[Json] = read_state(self._history(label)).get("history", [])
        return history

    def save(self, label: str, history: list[Json]) -> None:
        try:
            state = json.loads(self.safe(json.dumps({"label": label, "history": history})))
            write_state(self._history(label), state)
        except OSError as error:
            self._notify(f"the conversation cannot be saved in {self.folder}: {error.strerror}")

    def keep(self, label: str, text: str) -> str | None:
        """Puts a text in the archive, and gives its path if that could be done."""
        text = self.safe(text)
        name = file_name(text.encode())
        engine = self._engine
        files = {name: text.encode()}
        try:
            keep_originals(
                engine.store, engine.archive, files, conversation=label, project=engine.project
            )
        except StoreError as error:
            self._notify(str(error))
            return None
        return str(Path(engine.archive.folder, name))

    def audit(self, label: str, tool: str, command: str, began: float, **outcome: object) -> None:
        time = datetime.fromtimestamp(began, UTC).isoformat(timespec="milliseconds")
        entry = {"format": FORMAT, "time": time, "agent": label, "tool": tool, "command": command}
        try:
            (self.folder / _AUDIT).touch(0o600)
            with (self.folder / _AUDIT).open("a", encoding="ascii") as file:
                file.write(self.safe(json.dumps(entry | outcome)) + "\n")
        except OSError as error:
            self._notify(f"the audit log cannot be written in {self.folder}: {error.strerror}")

    def _history(self, label: str) -> Path:
        is_subagent = ConversationId(label).agent
        return self.folder / (f"subagent-{digest(label)}.json" if is_subagent else "history.json")
