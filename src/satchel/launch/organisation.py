"""Whether Claude Code takes settings from an organisation's server. No credential is read."""

import json
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_PLANS = {"team": "a Team login", "enterprise": "an Enterprise login"}
_EMPTY_SETTINGS_BYTES = len("{}\r\n")
_STATUS_SECONDS = 20


def sign_of_organisation(program: str, environment: Mapping[str, str], folder: Path) -> str | None:
    """What shows it, in words; None if nothing does. `folder` holds the client's own settings."""
    with suppress(OSError):  # only the size, since such settings may hold a key
        if (folder / "remote-settings.json").stat().st_size > _EMPTY_SETTINGS_BYTES:
            return "cached settings from your organisation's server"
    try:
        status = subprocess.run(
            [program, "auth", "status"],
            env=environment,
            cwd=Path.cwd().anchor,  # away from the project, whose settings may not be trusted yet
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_STATUS_SECONDS,
        )
        return _PLANS.get(json.loads(status.stdout).get("subscriptionType"))
    except subprocess.TimeoutExpired:
        return "a login that it did not describe in time"
    except (OSError, ValueError, AttributeError):
        return None
