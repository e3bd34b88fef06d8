"""The id of a conversation."""

from typing import Self


class ConversationId(str):
    """A conversation's id as it is stored and shown: `ROOT`, or `ROOT/AGENT` for a subagent.

    Calling the class takes an id in that form. `named` makes one from names of any form. The empty
    id stands for a conversation that its client does not name.
    """

    __slots__ = ()

    @classmethod
    def named(cls, root: str, agent: str = "") -> Self:
        """A slash in the name of a conversation does not make it a subagent."""
        own = root.replace("/", "%2F")
        return cls(f"{own}/{agent}" if own and agent else own)

    @property
    def root(self) -> Self:
        """The conversation that the user takes part in: this one, or a subagent's parent."""
        return type(self)(self.partition("/")[0])

    @property
    def agent(self) -> str:
        """The subagent's own name. Empty for a conversation that is not a subagent's."""
        return self.partition("/")[2]

    def subagent(self, name: str) -> Self:
        return type(self)(f"{self}/{name}")
