"""Search terms, how texts rank by them, and the names that code and commands refer to."""

import math
import re
from collections import Counter
from collections.abc import Iterable

_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"([{_HAN}]+)|(?:(?![{_HAN}])\\w)+")
NAME_LIKE = re.compile(r"[A-Za-z_0-9][\w./-]{4,200}", re.ASCII)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[\d./-]+")
_FILLER_TEXT = """
a about also am an and any are as at be because been being both but by can could d did do does doing
for from had has have having he hello her here hey hi him his how i if im in into is it its just
kindly like ll m may me might must my need of on or our please re really s shall she should so some
such t than thank thanks that the their them then there these they this those to too us ve very want
was we were what when where whether which while who whom whose why will with would you your
"""
FILLER = frozenset(_FILLER_TEXT.split())


def search_terms(text: str) -> list[str]:
    """Lower-case words. Chinese has no spaces, so it gives each pair of neighbouring characters."""
    terms: list[str] = []
    for match in _WORD.finditer(text.lower()):
        run = match[1]
        terms += [run[at : at + 2] for at in range(max(1, len(run) - 1))] if run else [match[0]]
    return terms


def best_first(texts: Iterable[str], query: str) -> tuple[list[int], dict[str, float]]:
    """The indexes of the texts that hold some of the query, and the weight of each term found.

    Texts with the whole phrase come first. Then come those with most of its terms, where a rare
    term counts for more. Equal texts stay in the order given.
    """
    phrase = query.strip().lower()
    terms = sorted(set(search_terms(query))) or [phrase]
    matches = []
    for index, text in enumerate(map(str.lower, texts)):
        found = [term for term in terms if term in text]
        if found:
            matches.append((index, phrase in text, found))
    spread = Counter(term for _, _, found in matches for term in found)
    weights = {term: math.log(1 + len(matches) / holders) for term, holders in spread.items()}
    scores = {
        index: (has_phrase, sum(weights[term] for term in found))
        for index, has_phrase, found in matches
    }
    return sorted(scores, key=scores.__getitem__, reverse=True), weights


def names_in(text: str) -> set[str]:
    """Paths and compound identifiers: what nobody can guess without having seen it."""
    found = {token.rstrip("./-") for token in set(NAME_LIKE.findall(text))}
    return {name for name in found if len(name) > 5 and not _PLAIN_WORD.fullmatch(name)}
