"""Weighs hidden passages and lines against their tokens.

A token in view has a price. A passage or a single line stays if the chance that it spares a look-up
is worth its tokens. The best bargains are taken first and nothing counts twice, so of several
copies of a file the latest stays.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from satchel.context.chances import Chances
from satchel.context.gleanings import Gleaning
from satchel.context.passages import Passage, contents, names_with_parts
from satchel.context.profiles import Profile
from satchel.context.selection import Selection, category

_EDIT_WEIGHT = 7.0  # a missing line spoils an edit, where a missing name only delays a step
_FOCUS_WEIGHT = 5.0
_GAP_TOKENS, _ORIGIN_TOKENS, _TITLE_TOKENS = 3, 9, 3
_FIRST_PAYS = 0.35  # of a heading, since other lines are likely to share it


class Offer(NamedTuple):
    source: Gleaning
    passage: Passage
    tokens: float
    favour: float
    chance: float  # that its very lines will be needed, in look-ups


def offers(
    sources: list[Gleaning],
    worth: dict[str, float],
    chances: Chances,
    profile: Profile,
    focus: frozenset[str],
    price: float,
) -> Iterator[Offer]:
    """All that would be worth its tokens if nothing else were taken."""
    of_name = worth.__getitem__
    for source in sources:
        exchange, item = source.exchange, source.item
        found, favour = contents(item), profile.favour(exchange)
        if favour <= 0:
            continue
        per_char, own_price = item.tokens / max(1, len(item.text)), price / favour
        titled = names_with_parts(source.title)
        if sum(map(of_name, titled)) > own_price * (tokens := _title_tokens(source)):
            yield Offer(source, Passage(0, 0, 0, tuple(sorted(titled))), tokens, favour, 0)
        for passage, chance in zip(
            found.passages, _chances_of_lines(source, chances, focus), strict=False
        ):
            tokens = passage.chars * per_char + _GAP_TOKENS
            if chance + sum(map(of_name, passage.names)) > own_price * tokens:
                yield Offer(source, passage, tokens, favour, chance)
        for mention in found.mentions:
            tokens = mention.chars * per_char + _GAP_TOKENS
            if sum(map(of_name, mention.names)) > own_price * tokens and not (
                mention.start < source.first_line or titled.issuperset(mention.names)
            ):
                yield Offer(source, mention, tokens, favour, 0)


def _title_tokens(source: Gleaning) -> float:
    return _TITLE_TOKENS + len(source.title) / 3.5


def _chances_of_lines(source: Gleaning, chances: Chances, focus: frozenset[str]) -> list[float]:
    """For each passage; none at all where only the names in the text count."""
    exchange, passages = source.exchange, contents(source.item).passages
    found = []
    if source.item is chances.editable(exchange):
        found = [_EDIT_WEIGHT * chance for chance in chances.of_passages(exchange, passages)]
    if not focus:
        return found
    label, lines = exchange.action.label, source.item.text.split("\n")
    texts = ("\n".join([label, *lines[p.start : p.end]]).lower() for p in passages)
    return [
        chance + _FOCUS_WEIGHT * sum(term in text for term in focus) / len(focus)
        for chance, text in zip(found or [0] * len(passages), texts, strict=True)
    ]


class Market:
    """`names` and `lines` are those in view already."""

    def __init__(
        self,
        selection: Selection,
        chances: Chances,
        allowance: float,
        names: set[str],
        lines: set[int],
    ) -> None:
        self.worth = defaultdict(float, chances.names)  # of bringing each name into view
        self._lines, self._allowance = lines, allowance
        self._titles: set[str] = set()
        self._opened: set[Gleaning] = set()
        self._room = {
            kind: float(most - selection.spent[kind]) for kind, most in selection.ceilings.items()
        }
        self._show(names)

    def grant(self, source: Gleaning, rows: set[int], tokens: int) -> None:
        """Takes these lines whatever they are worth."""
        if self._pay(source, tokens + self._overhead(source)):
            self._opened.add(source)
            for row in rows:
                source.add(Passage(row, row + 1, 0, ()))
            for mention in contents(source.item).mentions:
                self._show(mention.names if mention.start in rows else ())

    def buy(self, offered: Iterable[Offer], price: float) -> None:
        at_first = self.worth.copy()
        taken = list(self._best_first(offered, price))
        # A line goes again if passages that were taken later show what it was wanted for.
        self.worth = at_first
        for offer in sorted(taken, key=lambda offer: (not offer.chance, not offer.passage.chars)):
            if offer.chance or offer.favour * self._of_names(offer) > price * offer.tokens:
                self._show(offer.passage.names)
                self._show(() if offer.source.wanted else names_with_parts(offer.source.title))
                offer.source.add(offer.passage)

    def _best_first(self, offered: Iterable[Offer], price: float) -> Iterator[Offer]:
        """An offer's worth falls as others are taken, so only the best need be weighed again."""
        heap = [(-self._rate(offer), -at, offer) for at, offer in enumerate(offered)]
        heapq.heapify(heap)
        while heap and -heap[0][0] > price:
            _, order, offer = heapq.heappop(heap)
            if (rate := self._rate(offer)) <= price:
                continue
            if heap and rate < -heap[0][0]:
                heapq.heappush(heap, (-rate, order, offer))
                continue
            source, passage = offer.source, offer.passage
            if self._pay(source, offer.tokens + (self._overhead(source) if passage.chars else 0)):
                self._opened.update([source] if passage.chars else [])
                self._show(passage.names)
                self._lines |= passage.lines
                yield offer

    def _rate(self, offer: Offer) -> float:
        worth, lines = self._of_names(offer), offer.passage.lines
        if offer.chance and lines:
            worth += offer.chance * min(1, 2 * len(lines - self._lines) / len(lines))
        overhead = self._overhead(offer.source) if offer.passage.chars else 0
        return offer.favour * worth / (offer.tokens + _FIRST_PAYS * overhead)

    def _of_names(self, offer: Offer) -> float:
        return sum(map(self.worth.__getitem__, offer.passage.names))

    def _show(self, names: Iterable[str]) -> None:
        self.worth |= dict.fromkeys(names, 0)

    def _overhead(self, source: Gleaning) -> float:
        """What the first lines from a source bring with them."""
        if source in self._opened:
            return 0
        return _ORIGIN_TOKENS + (0 if source.title in self._titles else _title_tokens(source))

    def _pay(self, source: Gleaning, tokens: float) -> bool:
        kind = category(source.exchange)
        if tokens > min(self._allowance, self._room[kind]):
            return False
        self._allowance -= tokens
        self._room[kind] -= tokens
        if source.title not in self._titles:
            self._titles.add(source.title)
            self._show(names_with_parts(source.title))
        return True
