"""Keeps secrets out of what is stored."""

import json
import re
from collections.abc import Iterable

from satchel.text.clip import encodable

MASK = "[key masked by Satchel]"
_NEEDS_ESCAPES = re.compile(r'["\\]|[^ -~]')


def mask(text: str, secrets: Iterable[str]) -> str:
    """The text as it may be stored: with no secret in it, and fit to be written as UTF-8."""
    for secret in spellings(tuple(secrets)):
        text = text.replace(secret, MASK)
    return encodable(text)


def spellings(secrets: tuple[str, ...]) -> list[str]:
    """Each as it is and as JSON escapes it. The longest come first, as one may hold another."""
    found = set(filter(None, secrets))
    for secret in filter(_NEEDS_ESCAPES.search, secrets):
        found |= {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    return sorted(found, key=lambda spelling: (-len(spelling), spelling))


def real_keys(keys: Iterable[str]) -> tuple[str, ...]:
    """Without placeholders such as "dummy" or "ollama", which may be ordinary words."""
    return tuple(k for k in keys if len(k) >= 16 or (len(k) >= 8 and re.search(r"[\d-]", k)))
