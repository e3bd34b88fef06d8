"""Keeps secrets out of what is stored."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from satchel.text.clip import encodable

MASK = "[key masked by Satchel]"
_NEEDS_ESCAPES = re.compile(r'["\\]|[^ -~]')

# What counts as a credential, for every door and the plugin.
KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key", "x-amz-security-token")
KEY_VARIABLES = (
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_AWS_API_KEY",
    "ANTHROPIC_FOUNDRY_API_KEY",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
)


class KeyPrint(NamedTuple):
    """Recognises a key in a text, and cannot give it back. It is part of the store's format."""

    start: str  # at most three characters, such as `sk-`, which make the search quick
    length: int
    salt: str
    hash: str

    def matches(self, text: str) -> bool:
        return _salted_hash(self.salt, text) == self.hash

    def find_in(self, text: str) -> str:
        """The key, if the text holds it; else an empty string."""
        at = -1
        while (at := text.find(self.start, at + 1)) >= 0:
            candidate = text[at : at + self.length]
            if self.matches(candidate):
                return candidate
        return ""


Secrets = tuple[str | KeyPrint, ...]


def new_prints(keys: Iterable[str], known: Collection[KeyPrint]) -> tuple[KeyPrint, ...]:
    """A print for each spelling of these keys that has none among the `known`."""
    prints = []
    for key in spellings(real_keys(keys)):
        if not any(earlier.matches(key) for earlier in known):
            salt = os.urandom(8).hex()
            start = key[: min(3, len(key) // 8)]
            prints.append(KeyPrint(start, len(key), salt, _salted_hash(salt, key)))
    return tuple(prints)


def _salted_hash(salt: str, text: str) -> str:
    return hashlib.sha256((salt + text).encode(errors="surrogatepass")).hexdigest()[:16]


def environment_keys(environ: Mapping[str, str] = os.environ) -> tuple[str, ...]:
    """The providers' keys in an environment, by default this process's."""
    return real_keys(environ.get(name, "").strip() for name in KEY_VARIABLES)


def keys_in(headers: Iterable[tuple[str, str]]) -> tuple[str, ...]:
    """The credentials in a request's headers, whose names are in lower case."""
    values = (value.split() for name, value in headers if name in KEY_HEADERS)
    return real_keys(words[-1] for words in values if words)


def mask(text: str, secrets: Iterable[str | KeyPrint]) -> str:
    """The text as it may be stored: with no secret in it, and fit to be written as UTF-8."""
    for secret in spellings(keys_for(text, secrets)):
        text = text.replace(secret, MASK)
    return encodable(text)


def mask_within(value: Any, secrets: Secrets) -> Any:
    """A JSON value, with each of its strings masked."""
    if isinstance(value, dict):
        return {key: mask_within(part, secrets) for key, part in value.items()}
    if isinstance(value, list):
        return [mask_within(part, secrets) for part in value]
    return mask(value, secrets) if isinstance(value, str) else value


def keys_for(text: str, secrets: Iterable[str | KeyPrint]) -> tuple[str, ...]:
    """The secrets in the clear: those that are so already, and those that prints find in `text`."""
    return tuple(s.find_in(text) if isinstance(s, KeyPrint) else s for s in secrets)


def spellings(secrets: tuple[str, ...]) -> list[str]:
    """Each as it is and as JSON escapes it. The longest come first, as one may hold another."""
    found = set(filter(None, secrets))
    for secret in filter(_NEEDS_ESCAPES.search, secrets):
        found |= {json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]}
    return sorted(found, key=lambda spelling: (-len(spelling), spelling))


def real_keys(keys: Iterable[str]) -> tuple[str, ...]:
    """Without placeholders such as "dummy" or "ollama", which may be ordinary words."""
    return tuple(k for k in keys if len(k) >= 16 or (len(k) >= 8 and re.search(r"[\d-]", k)))
