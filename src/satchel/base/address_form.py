"""Tells Satchel's addresses by their form. `service/address.py` says what they mean.

This stands apart because each hook asks it, and loading the service would double a hook's time.
"""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

ADDRESS = re.compile(r"(?:http://127\.0\.0\.1:\d+)?/satchel/(?P<client>[a-z]+)/(?P<token>[\w-]+)")
_FORM_OF_0_2 = re.compile(r"http://127\.0\.0\.1:(?P<port>\d+)/(claude|codex|opencode)(/.*)?")
_GUARD_OF_0_2 = "satchel.launch.hook"


def is_address(url: str, home: Path, settings: str | None = None) -> bool:
    """Whether a base URL is Satchel's.

    A user's own gateway may have the form of 0.2's addresses. So one of those counts only on the
    port of a service in that home, or beside 0.2's hook in `settings`, which is the text of a
    settings file; by default, that of the user's file for Claude Code.
    """
    found = _FORM_OF_0_2.fullmatch(url)
    if not found:
        return bool(ADDRESS.match(url))
    for record in (home / "service/service.json", *home.glob("service/runs/*/service.json")):
        with suppress(OSError, ValueError, KeyError, TypeError):
            if json.loads(record.read_bytes())["port"] == int(found["port"]):
                return True
    text = _settings_of_claude() if settings is None else settings
    return url in text and _GUARD_OF_0_2 in text


def _settings_of_claude() -> str:
    with suppress(OSError, RuntimeError):
        profile = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        return Path(profile, "settings.json").read_bytes().decode(errors="replace")
    return ""
