"""The terms of an index, and which of them a word of a query may stand for."""

import difflib
from bisect import bisect_left
from collections.abc import Iterable, Iterator

from satchel.base.lru_cache import LruCache
from satchel.catalog import lexicon
from satchel.catalog.words import stem

# What a match counts for, where the word itself counts for 1.
_MISSPELT = 0.6
_SYNONYM = 0.5
_KIN = 0.4

_SHORTEST_KIN = 4
_SHARED_START = 6
_LONGEST_WORD = 40


class Vocabulary:
    def __init__(self, terms: Iterable[str]) -> None:
        self._terms = set(terms)
        self._sorted = sorted(self._terms)
        self._known: LruCache[dict[str, float]] = LruCache(5000)

    def readings(self, word: str) -> dict[str, float]:
        """The terms that the word may mean, each with a weight."""
        found = self._known.get(word)
        if found is None:
            guesses = sorted(self._guesses(word), key=lambda guess: guess[1])
            found = self._known.put(word, {t: weight for t, weight in guesses if t in self._terms})
        return found

    def split(self, word: str, most: int = 4) -> list[str]:
        """The known words that make up this one, as in `readtextfile`; else an empty list."""
        if stem(word) in self._terms:
            return [word]
        if most > 1 and len(word) <= _LONGEST_WORD:
            for cut in range(len(word) - 3, 2, -1):
                if stem(word[:cut]) not in self._terms:
                    continue
                if rest := self.split(word[cut:], most - 1):
                    return [word[:cut], *rest]
        return []

    def _guesses(self, word: str) -> Iterator[tuple[str, float]]:
        term = stem(word)
        yield term, 1.0
        yield from ((other, _SYNONYM) for other in lexicon.synonyms(term))
        if not term.isalpha() or not _SHORTEST_KIN <= len(term) <= _LONGEST_WORD:
            return
        yield from ((other, _KIN) for other in self._kin(term))
        if term not in self._terms and len(term) > _SHORTEST_KIN:
            alike = [t for t in self._starting(term[0]) if abs(len(t) - len(term)) < 3]
            yield from ((t, _MISSPELT) for t in difflib.get_close_matches(term, alike, 1, 0.84))

    def _kin(self, term: str) -> Iterator[str]:
        """The longer and shorter forms that a stemmer misses, as `config` and `configure`."""
        yield from self._starting(term[:_SHARED_START])
        yield from (term[:length] for length in range(_SHORTEST_KIN, len(term)))

    def _starting(self, start: str) -> list[str]:
        terms = self._sorted
        return terms[bisect_left(terms, start) : bisect_left(terms, start + "\U0010ffff")]
