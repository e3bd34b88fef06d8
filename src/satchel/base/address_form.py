"""Tells Satchel's addresses by their form. `service/address.py` says what they mean.

This stands apart because each hook asks it, and loading the service would double a hook's time.
"""

import re

_ORIGIN = r"http://127\.0\.0\.1:\d+"
ADDRESS = re.compile(rf"(?:{_ORIGIN})?/satchel/(?P<client>[a-z]+)/(?P<token>[\w-]+)")
_ADDRESS_OF_0_2 = re.compile(rf"{_ORIGIN}/(claude|codex|opencode)(/.*)?")


def is_address(url: str) -> bool:
    """Whether a base URL is Satchel's. For one of 0.2's, only the record says what it meant."""
    return bool(ADDRESS.match(url) or _ADDRESS_OF_0_2.fullmatch(url))
