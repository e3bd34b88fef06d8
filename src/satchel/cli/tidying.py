"""What `gc` does to each kind of store, and to the memory that conversations left in the home."""

from satchel import memory, paths
from satchel.conversation import ConversationId
from satchel.settings import Retention
from satchel.store import Conversation, Database, retention, shared
from satchel.store.retention import Freed


class LocalTidying:
    def __init__(self, options: Retention) -> None:
        self._home, self._options = paths.home(), options
        self.db = Database(self._home)

    def conversations(self) -> list[Conversation]:
        return retention.stored(self._home, self.db, memory.known_tasks(self._home))

    def erase(self, chosen: ConversationId) -> Freed:
        memory.erase_task(self._home, chosen)
        return retention.erase(self._home, self.db, chosen)

    def erase_all(self) -> Freed:
        freed = retention.erase_all(self._home, self.db)
        memory.erase_conversation_pins(self._home)
        return freed

    def collect(self, now: float) -> Freed:
        return retention.collect(self._home, self.db, self._options, now)

    def close(self) -> None:
        self.db.close()


class SharedTidying:
    """For one tenant. This machine's own store is left as it is."""

    def __init__(self, options: Retention) -> None:
        self.db, self._options = shared.open_shared(options), options

    def conversations(self) -> list[Conversation]:
        return sorted(self.db.stored_conversations(), key=lambda found: -found.last_used)

    def erase(self, chosen: ConversationId) -> Freed:
        memory.erase_task(paths.home(), chosen)
        return shared.erase(self.db, self._options, chosen)

    def erase_all(self) -> Freed:
        here = set(memory.known_tasks(paths.home()))
        for found in self.conversations() if here else ():
            if found.id in here:
                memory.erase_task(paths.home(), found.id)
        return shared.erase_all(self.db, self._options)

    def collect(self, now: float) -> Freed:
        return shared.collect(self.db, self._options, now)

    def close(self) -> None:
        self.db.close()
