"""An engine for each project. They share one store, and one bound on what they hold in memory."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from satchel.account import StatusWriter
from satchel.base import paths, settings
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.lru_cache import LruCache
from satchel.base.settings import Context, Settings
from satchel.context import profiles
from satchel.engine import Engine, Engines
from satchel.service.instance import Instance
from satchel.store import StoreError

_NO_VARIABLES: Mapping[str, str] = {}
_MOST_ENGINES = 32
_MOST_CONVERSATIONS = 1_000


class Projects:
    def __init__(self, instance: Instance, notify: Callable[[str], None]) -> None:
        self._instance = instance
        self._lock = threading.Lock()
        self._open: LruCache[tuple[object, Engine]] = LruCache(_MOST_ENGINES)
        self._roots: LruCache[Path] = LruCache(_MOST_CONVERSATIONS)
        self.engines = Engines(self._settings(None, lambda problem: None).store, notify)
        self.engines.after_receipt = StatusWriter(self.engines.store, paths.home()).note_receipt

    def engine(
        self, root: Path | None, mode: str = "", variables: Mapping[str, str] = _NO_VARIABLES
    ) -> Engine:
        """The engine for a project, or for None, with the settings as they are now.

        `variables` are those of the caller, and `mode` is the one chosen for its conversation.
        """
        key = repr((root, mode, variables))
        files = [paths.user_settings(), *([root / paths.SETTINGS_FILE] if root else [])]
        stamp = [_modified(file) for file in files] if self._instance.settings is None else None
        with self._lock:
            found = self._open.get(key)
            if not found or found[0] != stamp:
                chosen = self._settings(root, self.engines.tell, variables)
                if not variables:  # one client's variable must not expire what others have left
                    self.engines.keeping = chosen.store
                if mode:
                    context = chosen.context.model_copy(update={"mode": mode})
                    chosen = chosen.model_copy(update={"context": context})
                engine = self.engines.open(chosen, root, self._instance.task)
                found = self._open.put(key, (stamp, engine))
        return found[1]

    def root_of(self, conversation: ConversationId) -> Path | None:
        """The project that a conversation began in. None if it is new, or that folder has gone."""
        try:
            stored = self.engines.store.project_root(conversation.root)
            root = self._roots.put(conversation.root, Path(stored)) if stored else None
        except StoreError:
            root = self._roots.get(conversation.root)
        return root if root and root.is_dir() else None

    def assign(self, conversation: ConversationId, root: Path) -> None:
        self._roots.put(conversation.root, root)
        with suppress(StoreError):  # the engine reports this
            self.engines.store.save_project_root(conversation.root, str(root))

    def _settings(
        self,
        root: Path | None,
        tell: Callable[[str], None],
        variables: Mapping[str, str] = _NO_VARIABLES,
    ) -> Settings:
        """A file with a mistake stops no request. Without the user's own, nothing new is hidden."""
        if self._instance.settings is not None:
            return Settings.model_validate(self._instance.settings)
        try:
            loaded = settings.load(root, (), {**os.environ, **variables}).settings
            if loaded.context.profile != "auto":
                profiles.named(loaded.context.profile)
            return loaded
        except SatchelError as error:
            tell(f"{error}; that is not used")
        if root or variables:
            return self._settings(None, tell, variables if root else _NO_VARIABLES)
        keeps_all = settings.Retention(keep_days=sys.maxsize, max_megabytes=sys.maxsize)
        return Settings(context=Context(mode="observe"), store=keeps_all)


def _modified(file: Path) -> int | None:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return None
