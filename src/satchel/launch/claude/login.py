"""How Claude Code is logged in, and what a proxy means for that login.

The client is asked. No credential is read.
"""

import json
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.launch.start import Start

_PLANS = {"team": "a Team login", "enterprise": "an Enterprise login"}
_EMPTY_SETTINGS_BYTES = len("{}\r\n")


@dataclass(frozen=True)
class Login:
    method: str = ""  # in the client's words, such as "api_key" or "none"; empty if it does not say
    organisation: str = ""  # what shows one, in words
    is_subscription: bool = False


def login_of(start: Start) -> Login:
    try:
        status = json.loads(start.ask("auth", "status").stdout)
        method = status.get("authMethod", "")
        is_subscription = method in ("claude.ai", "oauth_token") and not status.get("apiKeySource")
        return Login(method, _PLANS.get(status.get("subscriptionType"), ""), is_subscription)
    except subprocess.TimeoutExpired:
        return Login(organisation="a login that it did not describe in time")
    except (OSError, ValueError, AttributeError):
        return Login()


def policy_at_stake(profile: Path, login: Login) -> str:
    """Why a proxy may take the user out of an organisation's settings. Empty if it cannot."""
    sign = login.organisation
    with suppress(OSError):  # only the size, since such settings may hold a key
        if (profile / "remote-settings.json").stat().st_size > _EMPTY_SETTINGS_BYTES:
            sign = "cached settings from your organisation's server"
    return sign and (
        f"Claude Code has {sign}. Behind a proxy it does not fetch an organisation's "
        "settings, so their deny rules and hooks may not apply"
    )
