"""How Claude Code is logged in, and whether it takes settings from an organisation's server.

The client is asked. No credential is read.
"""

import json
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_PLANS = {"team": "a Team login", "enterprise": "an Enterprise login"}
_EMPTY_SETTINGS_BYTES = len("{}\r\n")
_STATUS_SECONDS = 20


@dataclass(frozen=True)
class Login:
    method: str = ""  # in the client's words, such as "api_key" or "none"; empty if it does not say
    organisation: str | None = None  # what shows one, in words; None if nothing does


def cached_sign_of_organisation(folder: Path) -> str | None:
    """In words; None if there is none. `folder` holds the client's own settings."""
    with suppress(OSError):  # only the size, since such settings may hold a key
        if (folder / "remote-settings.json").stat().st_size > _EMPTY_SETTINGS_BYTES:
            return "cached settings from your organisation's server"
    return None


def login_of(program: str, environment: Mapping[str, str]) -> Login:
    try:
        answer = subprocess.run(
            [program, "auth", "status"],
            env=environment,
            cwd=Path.cwd().anchor,  # away from the project, whose settings may not be trusted yet
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_STATUS_SECONDS,
        )
        status = json.loads(answer.stdout)
        return Login(status.get("authMethod", ""), _PLANS.get(status.get("subscriptionType")))
    except subprocess.TimeoutExpired:
        return Login(organisation="a login that it did not describe in time")
    except (OSError, ValueError, AttributeError):
        return Login()
