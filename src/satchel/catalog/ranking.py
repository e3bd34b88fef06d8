"""Ranks short documents that have a name, such as tools and skills, by BM25F."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

from satchel.catalog.embedding import Embedder
from satchel.catalog.words import stem, terms, words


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
        self._postings: dict[str, dict[int, float]] = defaultdict(dict)
        for at, d in enumerate(documents):
            for term, n in Counter(terms(f"{d.name} {d.name} {d.summary} {d.details}")).items():
                self._postings[term][at] = n / (n + 1.2)
        self._size = len(documents)

    def rank(self, query: str, limit: int, among: Container[int] | None = None) -> Ranking:
        scores: dict[int, float] = defaultdict(float)
        for word in set(words(query)):
            found = self._postings.get(stem(word), {})
            for at, score in found.items():
                if among is None or at in among:
                    scores[at] += score * math.log(1 + self._size / len(found))
        best = heapq.nsmallest(limit, scores, key=lambda at: (-scores[at], at))
        return Ranking(best, len(scores), not scores)
