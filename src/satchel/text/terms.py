"""Search terms, and the names that code and commands refer to."""

import re

_HAN = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(f"([{_HAN}]+)|(?:(?![{_HAN}])\\w)+")
NAME_LIKE = re.compile(r"[A-Za-z_0-9][\w./-]{4,200}", re.ASCII)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|[\d./-]+")


def search_terms(text: str) -> list[str]:
    """Lower-case words. Chinese has no spaces, so it gives each pair of neighbouring characters."""
    terms: list[str] = []
    for match in _WORD.finditer(text.lower()):
        run = match[1]
        terms += [run[at : at + 2] for at in range(max(1, len(run) - 1))] if run else [match[0]]
    return terms


def names_in(text: str) -> set[str]:
    """Paths and compound identifiers: what nobody can guess without having seen it."""
    found = {token.rstrip("./-") for token in set(NAME_LIKE.findall(text))}
    return {name for name in found if len(name) > 5 and not _PLAIN_WORD.fullmatch(name)}
