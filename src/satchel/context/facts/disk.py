"""What a cut may ask of the machine that the agent works on. A door supplies the answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol


class Commit(NamedTuple):
    hash: str  # abbreviated
    subject: str


@dataclass(frozen=True)
class GitState:
    """A checkout as git describes it. Paths are relative to its folder."""

    folder: str
    branch: str  # empty on a detached head
    commits: tuple[Commit, ...]  # the head and its latest ancestors, newest first
    changes: dict[str, list[str]] | None
    """Paths under a word for what is not committed, such as "modified" or "untracked".

    It is empty for a clean tree, and None if git took too long to say.
    """


class Disk(Protocol):
    @property
    def root(self) -> str:
        """The project's folder."""

    def lines(self, path: str) -> list[str] | None:
        """The present lines at this absolute path, without their ends. None if it is no text."""

    def ask_git(self, path: str) -> Callable[[], GitState | None]:
        """What waits for the state of the checkout that holds this path, or for None with none."""
