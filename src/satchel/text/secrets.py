"""Keeps secrets out of what is stored."""

import re
from collections.abc import Iterable

from satchel.text.clip import encodable

MASK = "[key masked by Satchel]"


def mask(text: str, secrets: Iterable[str]) -> str:
    """The text as it may be stored: with no secret in it, and fit to be written as UTF-8."""
    for secret in filter(None, secrets):
        text = text.replace(secret, MASK)
    return encodable(text)


def real_keys(keys: Iterable[str]) -> tuple[str, ...]:
    """Without placeholders such as "dummy" or "ollama", which may be ordinary words."""
    return tuple(k for k in keys if len(k) >= 16 or (len(k) >= 8 and re.search(r"[\d-]", k)))
