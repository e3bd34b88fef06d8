"""Ranks short documents that have a name, such as tools and skills.

The score is BM25F over name, summary and details. Each word of a query counts once for a document,
by the best of its readings there. An embedding model, if there is one, adds its cosine.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from satchel.catalog import lexicon
from satchel.catalog.embedding import Embedder
from satchel.catalog.vocabulary import Vocabulary
from satchel.catalog.words import spaced, stem, terms, words

# For name, summary and details: the field's weight, and how much its length counts against it.
_FIELDS = ((2.5, 0.2), (1.0, 0.5), (0.6, 0.5))
_RARITY_POWER = 1.2
_KIND_OF_VALUE = 0.8
_WORDS_BESIDE_COSINE = 0.4
_PHRASE_WORDS = 5
_PHRASE_STEP = 3
_PHRASED_WORDS = 40
_LEAST_BLENDED = 0.1
_WEAK_EVIDENCE = 0.3
_STRONG_COSINE = 0.5
_LONGEST_QUERY = 5000


@dataclass(frozen=True)
class Document:
    name: str
    summary: str
    details: str = ""


@dataclass(frozen=True)
class Ranking:
    best: list[int]
    """Positions in the list of documents, best first."""
    total: int
    weak: bool


class Ranker:
    def __init__(self, documents: Sequence[Document], embedder: Embedder | None = None) -> None:
        self._size = len(documents)
        self._postings = _postings(documents)
        self._vocabulary = Vocabulary(self._postings)
        self._named: dict[str, list[int]] = defaultdict(list)
        for at, document in enumerate(documents):
            self._named[document.name.casefold()].append(at)
        self._compare = embedder and embedder.compare_with(list(map(_as_prose, documents)))

    def rank(self, query: str, limit: int, among: Container[int] | None = None) -> Ranking:
        query = query[:_LONGEST_QUERY].strip().casefold()
        asked = self._words(query)
        by_word = self._by_word(asked, lexicon.kinds_of_values(query))
        scores = by_word
        cosines = self._cosines(query)
        if cosines:
            blended = enumerate(self._with_best_phrase(query, _blend(cosines, by_word)))
            scores = {at: s for at, s in blended if s >= _LEAST_BLENDED or at in by_word}
        named = self._named.get(query, [])
        scores = scores | dict.fromkeys(named, math.inf)
        allowed = sorted(scores if among is None else (at for at in scores if at in among))
        best = heapq.nlargest(limit, allowed, key=scores.__getitem__)
        if not best:
            return Ranking([], len(allowed), weak=True)
        top = best[0]
        scores_well = by_word.get(top, 0) >= _WEAK_EVIDENCE * math.sqrt(max(1, len(asked)))
        has_every_word = bool(asked) and all(top in self._postings.get(stem(w), ()) for w in asked)
        means_the_same = bool(cosines) and cosines[top] >= _STRONG_COSINE
        is_strong = top in named or scores_well or has_every_word or means_the_same
        return Ranking(best, len(allowed), weak=not is_strong)

    def _words(self, query: str) -> list[str]:
        """One word for each stem. An unknown word that is made of known ones adds those."""
        found = [part for word in words(query) for part in (word, *self._vocabulary.split(word))]
        return list({stem(word): word for word in found}.values())

    def _by_word(self, asked: list[str], kinds: list[str]) -> dict[int, float]:
        """Scores in which a full match of a word that only one document has comes near 1."""
        scores: dict[int, float] = defaultdict(float)
        for word, share in (dict.fromkeys(kinds, _KIND_OF_VALUE) | dict.fromkeys(asked, 1)).items():
            # A rare synonym must not outweigh the common word that was asked for.
            ceiling = self._rarity(len(self._postings.get(stem(word), ())) or 1)
            best: dict[int, float] = {}
            for term, weight in self._vocabulary.readings(word).items():
                postings = self._postings[term]
                factor = share * weight * min(ceiling, self._rarity(len(postings)))
                for at, strength in postings.items():
                    best[at] = max(factor * strength, best.get(at, 0))
            for at, score in best.items():
                scores[at] += score
        return scores

    def _rarity(self, documents: int) -> float:
        def idf(count: int) -> float:
            return math.log((self._size + 2) / (count + 0.5))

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
    columns = zip(*((d.name, d.summary, d.details) for d in documents), strict=True)
    for texts, (weight, damping) in zip(columns, _FIELDS, strict=False):
        fields = [terms(text) for text in texts]
        mean_length = sum(map(len, fields)) / len(fields) or 1
        for at, field in enumerate(fields):
            unit = weight / (1 - damping + damping * len(field) / mean_length)
            for term, count in Counter(field).items():
                counts[term][at] = counts[term].get(at, 0) + unit * count
    return {term: {at: n / (n + 1) for at, n in found.items()} for term, found in counts.items()}
