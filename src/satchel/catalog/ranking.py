"""Ranks short documents that have a name, such as tools and skills.

The score is BM25F over name, summary and details. Each word of a query counts once for a document,
by the best of its readings there. An embedding model, if there is one, adds its cosine.
"""

import difflib
import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from satchel.catalog import lexicon
from satchel.catalog.embedding import Embedder
from satchel.catalog.words import spaced, stem, terms, words

# For name, summary and details: the field's weight, and how much its length counts against it.
_FIELDS = ((2.5, 0.2), (1.0, 0.5), (0.6, 0.5))
_RARITY_POWER = 1.2
# What a match counts for, where the word itself counts for 1.
_KIND_OF_VALUE = 0.8
_MISSPELT = 0.6
_SYNONYM = 0.5
_KIN = 0.4

_SHORTEST_KIN = 4
_SHARED_START = 6
_LONGEST_WORD = 40
_WORDS_BESIDE_COSINE = 0.4
_PHRASE_WORDS = 5
_PHRASE_STEP = 3
_PHRASED_WORDS = 40
_LEAST_BLENDED = 0.1
_WEAK_EVIDENCE = 0.3
_STRONG_COSINE = 0.5
_LONGEST_QUERY = 5000


class Document(NamedTuple):
    name: str
    summary: str
    details: str


class Ranker:
    def __init__(self, documents: Sequence[Document], embedder: Embedder | None = None) -> None:
        self._names = [document.name.casefold() for document in documents]
        self._postings = _postings(documents)
        self._terms = sorted(self._postings)
        self._compare = embedder and embedder.compare_with(list(map(_as_prose, documents)))

    def rank(self, query: str, among: Container[int]) -> tuple[list[int], bool]:
        """The positions of the documents that match, best first, and whether the best is weak."""
        query = query[:_LONGEST_QUERY].strip().casefold()
        asked = self._words(query)
        by_word = self._by_word(asked, lexicon.kinds_of_values(query))
        scores = by_word
        cosines = self._cosines(query)
        if cosines:
            blended = enumerate(self._with_best_phrase(query, _blend(cosines, by_word)))
            scores = {at: s for at, s in blended if s >= _LEAST_BLENDED or at in by_word}
        scores = scores | {at: math.inf for at, name in enumerate(self._names) if name == query}
        allowed = [at for at in scores if at in among]
        if not allowed:
            return [], True
        best = sorted(allowed, key=lambda at: (-scores[at], at))
        top = best[0]
        scores_well = by_word.get(top, 0) >= _WEAK_EVIDENCE * math.sqrt(max(1, len(asked)))
        has_every_word = bool(asked) and all(top in self._postings.get(stem(w), ()) for w in asked)
        means_the_same = bool(cosines) and cosines[top] >= _STRONG_COSINE
        is_strong = self._names[top] == query or scores_well or has_every_word or means_the_same
        return best, not is_strong

    def _words(self, query: str) -> list[str]:
        """One word for each stem. An unknown word that is made of known ones adds those."""
        found = [part for word in words(query) for part in (word, *self._split(word))]
        return list({stem(word): word for word in found}.values())

    def _split(self, word: str, most: int = 4) -> list[str]:
        """The known words that make up this one, as in `readtextfile`; else an empty list."""
        if stem(word) in self._postings:
            return [word]
        if most > 1 and len(word) <= _LONGEST_WORD:
            for cut in range(len(word) - 3, 2, -1):
                is_known = stem(word[:cut]) in self._postings
                if is_known and (rest := self._split(word[cut:], most - 1)):
                    return [word[:cut], *rest]
        return []

    def _readings(self, term: str) -> dict[str, float]:
        """The known terms that this one may mean, each with its best weight."""
        found = dict.fromkeys(lexicon.synonyms(term), _SYNONYM)
        if term.isalpha() and _SHORTEST_KIN <= len(term) <= _LONGEST_WORD:
            # The longer and shorter forms that a stemmer misses, as `config` and `configure`.
            shorter = [term[:length] for length in range(_SHORTEST_KIN, len(term))]
            found = dict.fromkeys(self._starting(term[:_SHARED_START]) + shorter, _KIN) | found
            if term not in self._postings and len(term) > _SHORTEST_KIN:
                alike = [t for t in self._starting(term[0]) if abs(len(t) - len(term)) < 3]
                found |= dict.fromkeys(difflib.get_close_matches(term, alike, 1, 0.84), _MISSPELT)
        found[term] = 1.0
        return {other: weight for other, weight in found.items() if other in self._postings}

    def _starting(self, start: str) -> list[str]:
        known = self._terms
        return known[bisect_left(known, start) : bisect_left(known, start + "\U0010ffff")]

    def _by_word(self, asked: list[str], kinds: list[str]) -> dict[int, float]:
        """Scores in which a full match of a word that only one document has comes near 1."""
        scores: dict[int, float] = defaultdict(float)
        for word, share in (dict.fromkeys(kinds, _KIND_OF_VALUE) | dict.fromkeys(asked, 1)).items():
            # A rare synonym must not outweigh the common word that was asked for.
            ceiling = self._rarity(len(self._postings.get(stem(word), ())) or 1)
            best: dict[int, float] = {}
            for term, weight in self._readings(stem(word)).items():
                postings = self._postings[term]
                factor = share * weight * min(ceiling, self._rarity(len(postings)))
                for at, strength in postings.items():
                    best[at] = max(factor * strength, best.get(at, 0))
            for at, score in best.items():
                scores[at] += score
        return scores

    def _rarity(self, documents: int) -> float:
        def idf(count: int) -> float:
            return math.log((len(self._names) + 2) / (count + 0.5))

        return math.pow(idf(documents) / idf(1), _RARITY_POWER)

    def _cosines(self, query: str) -> list[float]:
        """The mean of the cosines for the query as written and for the query without filler."""
        if not self._compare or not query:
            return []
        keywords = " ".join([*lexicon.in_english(query), *words(query)]) or query
        pairs = zip(self._compare(query), self._compare(keywords), strict=True)
        return [(whole + bare) / 2 for whole, bare in pairs]

    def _with_best_phrase(self, query: str, whole: list[float]) -> list[float]:
        """Each document's mean of its score for the whole query and for its best phrase.

        A long query may ask for several things, and a tool need only do one of them.
        """
        asked = words(query)[:_PHRASED_WORDS]
        if not self._compare or len(asked) <= _PHRASE_WORDS:
            return whole
        best = [-math.inf] * len(whole)
        for start in range(0, len(asked) - _PHRASE_WORDS + _PHRASE_STEP, _PHRASE_STEP):
            phrase = " ".join(asked[start : start + _PHRASE_WORDS])
            by_word = self._by_word(self._words(phrase), [])
            cosines = self._compare(" ".join([*lexicon.in_english(phrase), phrase]))
            best = list(map(max, best, _blend(cosines, by_word)))
        return [(one + part) / 2 for one, part in zip(whole, best, strict=True)]


def _blend(cosines: list[float], by_word: dict[int, float]) -> list[float]:
    scale = _WORDS_BESIDE_COSINE / (1 + max(by_word.values(), default=0))
    return [cosine + scale * by_word.get(at, 0) for at, cosine in enumerate(cosines)]


def _as_prose(document: Document) -> str:
    """The text to embed. The default model reads only English."""
    english = lexicon.in_english(document.summary)
    return " ".join([f"{spaced(document.name)}:", *english, document.summary, document.details])


def _postings(documents: Sequence[Document]) -> dict[str, dict[int, float]]:
    """For each term, how strongly each document holds it, from 0 to 1."""
    counts: dict[str, dict[int, float]] = defaultdict(dict)
    for texts, (weight, damping) in zip(zip(*documents, strict=True), _FIELDS, strict=False):
        fields = [terms(text) for text in texts]
        mean_length = sum(map(len, fields)) / len(fields) or 1
        for at, field in enumerate(fields):
            unit = weight / (1 - damping + damping * len(field) / mean_length)
            for term, count in Counter(field).items():
                counts[term][at] = counts[term].get(at, 0) + unit * count
    return {term: {at: n / (n + 1) for at, n in found.items()} for term, found in counts.items()}
