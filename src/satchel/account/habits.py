"""How long this user's pauses last, and from that, what is worth spending on the cache in one.

The model is a list: the latest long pauses of each kind, with those that never ended. The next
pause is taken to be like any one of them. Costs are in fresh input tokens, and times in seconds.
"""

from bisect import bisect
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from satchel.base.models import HOUR, Model

LONG = 300  # a shorter pause outlasts no cache
NEVER = 10**9  # the length of a pause that has not ended
KEEP_ALIVE_MARGIN = 15  # before the cache would expire
# The guard: a stake in a pause may take a conversation's bill this share above the client's own.
# Less is staked as pauses end more conversations, so that the likely loss stays the same.
_MOST_LOSS = 0.05
_LIKELY_LOSS = 0.005
_REMEMBERED = 100  # pauses of each kind
_PRIOR = (400, 800, NEVER, NEVER)  # every user is taken to have made these too
_WRITES_PER_TOKEN = 1.5  # a new token is written once, and some again at cuts

Pauses = Mapping[str, list[int]]
"""The lengths of long pauses by their kind, the oldest first."""


class Plan(NamedTuple):
    gain: float  # over all the pauses
    keep_alives: int


def pause_kind(client: str, *, is_unattended: bool, has_answered: bool) -> str:
    """The name under which a pause is counted. A subagent and a print-mode run are unattended."""
    run = "unattended" if is_unattended else "attended"
    return f"{client} {run} {'answer' if has_answered else 'tool'}"


def with_pauses(known: Pauses, seen: Iterable[tuple[str, float | None]]) -> Pauses:
    """The pauses known, and these later ones. A length of None is a pause that has not ended."""
    pauses = {kind: list(lengths) for kind, lengths in known.items()}
    for kind, seconds in seen:
        pauses.setdefault(kind, []).append(NEVER if seconds is None else round(seconds))
    return {kind: lengths[-_REMEMBERED:] for kind, lengths in pauses.items()}


def last_moment(lifetime: float) -> float:
    """The seconds after its last use at which a cache can still safely be read."""
    return lifetime - min(KEEP_ALIVE_MARGIN, lifetime / 4)


@dataclass(frozen=True)
class Habit:
    """The pauses that would outlast a model's cache."""

    model: Model
    lengths: list[float]  # the shortest first

    @classmethod
    def of(cls, model: Model, *known: list[int]) -> "Habit":
        """Each list has the pauses of one kind."""
        lengths = [*_PRIOR, *(each for kind in known for each in kind[-_REMEMBERED:])]
        return cls(model, sorted(each for each in lengths if each > model.cache_lifetime))

    @property
    def chance_to_end(self) -> float:
        """The chance that no request follows such a pause."""
        return self.lengths.count(NEVER) / len(self.lengths)

    @property
    def bearable_loss(self) -> float:
        """The share of the bill that may be staked on the user's return."""
        return min(_MOST_LOSS, _LIKELY_LOSS / self.chance_to_end)

    def after(self, keep_alives: int) -> "Habit":
        """What is left of the pauses that so many keep-alives do not bridge."""
        bridged = keep_alives * last_moment(self.model.cache_lifetime)
        left = (each - bridged for each in self.lengths)
        return Habit(self.model, [each for each in left if each > self.model.cache_lifetime])

    def best_plan(self, size: int, at_stake: int, room: float) -> Plan:
        """The most gainful number of keep-alives that cost no more than `room`, within an hour.

        Each reads `size` tokens. If the user is back in time, `at_stake` are not written again.
        """
        model = self.model
        every = last_moment(model.cache_lifetime)
        read = max(1, size * model.read)
        miss = at_stake * (model.write - model.read)
        best = Plan(0, 0)
        gain = 0.0
        waiting = len(self.lengths)
        for number in range(1, int(min(HOUR / every, room / read)) + 1):
            longer = len(self.lengths) - bisect(self.lengths, model.cache_lifetime + number * every)
            gain += (waiting - longer) * miss - waiting * read
            waiting = longer
            if gain > best.gain:
                best = Plan(gain, number)
        return best

    def gain_of_an_hour(self, tokens: int, growth: int = 0) -> float:
        """The gain from caching so many tokens for an hour, and `growth` more before each pause."""
        model = self.model
        outlasting = sum(each >= HOUR for each in self.lengths)
        spared = (len(self.lengths) - outlasting) * tokens * (model.short_write - model.read)
        written = outlasting * tokens + len(self.lengths) * _WRITES_PER_TOKEN * growth
        return spared - written * (model.long_write - model.short_write)
