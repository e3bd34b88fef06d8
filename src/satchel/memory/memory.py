"""One project's memory: what the engine loads, and what people and agents do to it."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.memory import archive, edits, files, starting
from satchel.memory.archive import Hit
from satchel.memory.disk import locked
from satchel.memory.document import Document
from satchel.memory.edits import Change
from satchel.memory.loading import Loaded, Loader
from satchel.memory.tasks import Tasks
from satchel.memory.versions import Origins, Versions
from satchel.text.clip import one_line, printable

_Plan = Callable[[Document, Origins], edits.Edit]


class Memory:
    """`module` is a folder, from the root or in full. With `task`, a method works on scratch."""

    def __init__(self, root: Path, home: Path) -> None:
        self._root = root.resolve()
        self._home = home
        self.versions = Versions(self._root, home)
        self._loader = Loader(self._root, self.versions)
        self.tasks = Tasks(self._root, home)

    def load(self, touched: Iterable[str] = ()) -> Loaded:
        """The project's file, then those of the modules that hold the paths. It never raises."""
        return self._loader.load(touched)

    def files(self) -> list[str]:
        """Every memory file in the project, the root's first."""
        return list(files.file_names(self._root))

    def init(self, module: str = "") -> Change:
        """Writes the template, unless there is a file already."""
        with suppress(OSError):  # a sandbox may forbid the home
            starting.note_started(self._root, self._home)
        return self._apply(
            module, None, "init", lambda doc, _: edits.Edit(doc.edited() or starting.TEMPLATE)
        )

    def show(self, section: str = "", module: str = "", task: str | None = None) -> str:
        """The whole file or one section, whatever its size."""
        name = files.name_of(self._root, module) if task is None else "scratch"
        text = files.read_text(self._root, name) if task is None else self.tasks.scratch(task)
        document = Document(text)
        lines = document.lines
        if section:
            heading = edits.section_of(document, section)[1]
            if not heading:
                raise SatchelError(f"{name} has no section {section!r}")
            lines = lines[heading.lines.start : document.body(heading, subsections=True).stop]
        return "".join(f"{line}\n" for line in lines)

    def add(self, section: str, text: str, module: str = "", task: str | None = None) -> Change:
        limit = files.limit_of(files.name_of(self._root, module))
        plan = partial(edits.add, title=section, text=text, limit=limit, now=time.time())
        return self._apply(module, task, f"add {section}: {text}", plan)

    def remember(self, text: str) -> Change:
        """Adds a fact to the project's file, which is started if there is none."""
        edits.add(Document(""), {}, "facts", text, files.PROJECT_LINES, 0)  # refuses a bad text
        self.init()
        return self.add("Facts and conventions", text)

    def set(self, section: str, text: str, module: str = "", task: str | None = None) -> Change:
        action = f"set {section}: {text}"
        return self._apply(module, task, action, lambda doc, _: edits.replace(doc, section, text))

    def forget(
        self, text: str, module: str = "", task: str | None = None, every: bool = False
    ) -> Change:
        """Removes the one entry that holds the text, or with `every` all that do."""
        action = f"forget {text}"
        return self._apply(module, task, action, lambda doc, _: edits.forget(doc, text, every))

    def tidy(self, module: str = "", dry_run: bool = False) -> Change:
        return self._apply(module, None, "tidy", partial(edits.tidy, now=time.time()), dry_run)

    def search(self, query: str, limit: int = 20) -> list[Hit]:
        """Searches every memory file and archive in the project."""
        return archive.search(self._root, query, limit)

    def _apply(
        self, module: str, task: str | None, action: str, plan: _Plan, dry_run: bool = False
    ) -> Change:
        """Makes one change to a memory file: lock, version, archive, write, version."""
        if task is not None:
            return self.tasks.edit_scratch(task, lambda document: plan(document, {}))
        name = files.name_of(self._root, module)
        change = Change(name)
        stored: set[tuple[str, str]] = set()

        def attempt(content: bytes) -> bytes:
            changed = files.on_text(name, content, lambda document: edited(document, content))
            change.changed = changed != content
            return changed

        def edited(document: Document, content: bytes) -> str:
            if document.conflicts:
                line = document.conflicts[0].start + 1
                raise SatchelError(f"{name}:{line} has a merge conflict; resolve it first")
            try:
                origins = self.versions.notice(name, content)
            except SatchelError:
                origins = None  # no version will keep what is removed, so the archive must
            edit = plan(document, origins or {})
            leaving = dict(edit.archived)
            if origins is None:
                leaving |= dict.fromkeys(edit.removed, "removed")
            change.archived = [(entry.text, reason) for entry, reason in leaving.items()]
            change.removed = [entry.text for entry in edit.removed]
            change.notes = list(edit.notes)
            if dry_run:
                return document.edited()
            # The archive is written first, so that a crash in between loses nothing.
            new = [entry for entry in leaving if (entry.section, entry.text) not in stored]
            if new:
                change.archive = archive.store(self._root, name, new)
                stored.update((entry.section, entry.text) for entry in new)
            return edit.text

        with locked(self._root):
            content = files.rewrite(self._root, name, attempt)
            if change.changed:
                moved = f" ({len(change.archived)} archived)" if change.archived else ""
                label = printable(one_line(action, 100)) + moved
                try:
                    self.versions.record(name, content, label, own=True)
                except SatchelError as error:
                    change.notes.append(
                        f"written, and to be versioned later as a hand edit: {error}"
                    )
        return change
