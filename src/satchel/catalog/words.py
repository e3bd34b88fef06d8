"""Text to search terms: identifiers split, endings removed, filler words dropped."""

import re
import threading
import unicodedata
from functools import lru_cache

import snowballstemmer

from satchel.text.terms import FILLER, search_terms

_RUN = re.compile(r"[^\W_]+")
_SEAM = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])|(?<=[A-Za-z]{2})(?=\d)|(?<=\d)(?=[A-Za-z]{2})"
)

_STEMMER = snowballstemmer.stemmer("english")
_STEMMING = threading.Lock()  # a stemmer holds state


def terms(text: str) -> list[str]:
    """The terms to index. `getUser` gives `get`, `user` and `getuser`."""
    return [term for run in _runs(text) for term in _terms_of(run)]


def words(text: str) -> list[str]:
    """The words of a query, in lower case and without filler."""
    return [word for run in _runs(text) for word in search_terms(run) if word not in FILLER]


def spaced(name: str) -> str:
    """An identifier as prose: `files.getByID` gives `files get By ID`."""
    return " ".join(_SEAM.sub(" ", run) for run in _runs(name))


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    with _STEMMING:
        return str(_STEMMER.stemWord(word))


def _runs(text: str) -> list[str]:
    return _RUN.findall(unicodedata.normalize("NFKC", text))


@lru_cache(maxsize=100_000)
def _terms_of(run: str) -> tuple[str, ...]:
    parts = search_terms(_SEAM.sub(" ", run))
    whole = [word for word in search_terms(run) if word not in parts]
    return tuple(stem(word) for word in parts + whole if word not in FILLER)
