"""What `gc` does to every store that may hold a conversation's text.

`run`, `enable`, the agent, the plugin and the gateway write to the home even if `database_url` is
set. So the home's store is always one of them.
"""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from satchel import memory, store
from satchel.base import history_file, paths
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.settings import Retention
from satchel.store import Conversation, Copies, Database, Store, open_shared


class Stores:
    """A store that cannot be reached stops no other. `problems` has a line for each."""

    def __init__(self, options: Retention) -> None:
        self._home = paths.home()
        self._options = options
        self._stores: list[Store] = [Database(self._home)]
        self._shared = None
        self.problems: list[str] = []
        self.freed: list[int] = []  # the size of each file that went
        if options.database_url:
            with self._noting_problems():
                self._shared = open_shared(options)
                self._stores.insert(0, self._shared)

    def conversations(self) -> list[tuple[Conversation, Store]]:
        """Each with the store that has most of its requests, the latest first."""
        tasks = memory.known_tasks(self._home)
        with self._noting_problems():
            tasks.update(history_file.conversations(self._home))
        found: list[tuple[Conversation, Store]] = []
        for db in self._stores:
            with self._noting_problems():
                found += [(one, db) for one in store.stored(self._home, db, tasks)]
        found.sort(key=lambda pair: pair[0].requests)
        by_id = {conversation.id: (conversation, db) for conversation, db in found}
        return sorted(by_id.values(), key=lambda pair: (-pair[0].last_used, pair[0].id))

    def erase(self, chosen: ConversationId) -> None:
        memory.erase_task(self._home, chosen)
        self._note_copies_elsewhere(chosen.includes)
        self._delete(lambda db: store.erase(self._home, db, chosen))
        with self._noting_problems():
            history_file.erase(self._home, chosen)

    def erase_all(self) -> None:
        self._note_copies_elsewhere(lambda conversation: True)
        self._delete(lambda db: store.erase_all(self._home, db))
        memory.erase_conversation_pins(self._home)
        with self._noting_problems():
            history_file.erase_all(self._home)

    def collect(self, now: float) -> None:
        self._delete(lambda db: store.collect(self._home, db, self._options, now))

    def close(self) -> None:
        for db in self._stores:
            db.close()

    def _delete(self, delete: Callable[[Store], list[int]]) -> None:
        for db in self._stores:
            with self._noting_problems():
                self.freed += delete(db)
        if self._shared:
            with self._noting_problems():
                Copies(self._shared, self._options).prune()

    def _note_copies_elsewhere(self, is_erased: Callable[[str], bool]) -> None:
        if not self._shared:
            return
        with self._noting_problems():
            ids = [found.id for found in self._shared.stored_conversations() if is_erased(found.id)]
            for host in sorted(self._shared.hosts_with_copies(ids) - {socket.gethostname()}):
                self.problems.append(
                    f"{host} has copies of the originals until its proxy's next request; "
                    "run `satchel gc` there, and erase `unclaimed` if `--list` shows it"
                )

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except (SatchelError, OSError) as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))
