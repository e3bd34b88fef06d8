"""The id of a conversation, and how the start of one is resolved."""

import re
from collections.abc import Iterable
from itertools import accumulate
from typing import Self

from satchel.base.errors import SatchelError


class ConversationId(str):
    """A conversation's id as it is stored and shown: `ROOT`, or `ROOT/AGENT` for a subagent.

    Calling the class takes an id in that form. `named` makes one from names of any form. The empty
    id stands for a conversation that its client does not name.
    """

    __slots__ = ()

    @classmethod
    def named(cls, root: str, agent: str = "") -> Self:
        """A slash in the name of a conversation does not make it a subagent."""
        # What looks like an escape is escaped too, so that two names never share an id.
        own = re.sub("%(?=2F|25)", "%25", root).replace("/", "%2F")
        return cls(f"{own}/{agent}" if own and agent else own)

    @property
    def root(self) -> Self:
        """The conversation that the user takes part in: this one, or a subagent's parent."""
        return type(self)(self.partition("/")[0])

    @property
    def agent(self) -> str:
        """The subagent's own name. Empty for a conversation that is not a subagent's."""
        return self.partition("/")[2]

    @property
    def depth(self) -> int:
        """0 for the user's conversation, 1 for its subagent, 2 for a subagent of that."""
        return self.count("/")

    @property
    def lineage(self) -> list[str]:
        """The ids of the user's conversation and of each subagent down to this one."""
        return list(accumulate(self.split("/"), "{}/{}".format))

    def subagent(self, name: str) -> Self:
        return type(self)(f"{self}/{name}")

    def includes(self, other: str) -> bool:
        """Whether `other` is this conversation or a subagent below it."""
        return other == self or other.startswith(self.subagent(""))


def matching(start: str, known: Iterable[str]) -> list[ConversationId]:
    """The conversations that a user may mean by the start of an id.

    A whole id means itself alone. A subagent is meant only if `start` goes past its parent's id.
    """
    ids = {ConversationId(id_) for id_ in known if start and id_}
    roots = {id_.root for id_ in ids}
    for whole in (ConversationId(start), ConversationId.named(start)):
        if whole in ids | roots:
            return [whole]
    return sorted(id_ for id_ in (ids if "/" in start else roots) if id_.startswith(start))


def resolve(start: str, known: Iterable[str]) -> ConversationId:
    """The one conversation that `start` means. None or several are the user's mistake."""
    found = matching(start, known)
    if len(found) != 1:
        raise SatchelError(
            f"{len(found) or 'no'} conversations start with {start!r}; see `satchel gc --list`"
        )
    return found[0]
