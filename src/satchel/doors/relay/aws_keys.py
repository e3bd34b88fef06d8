"""Finds the user's AWS keys with botocore. They are held in memory, and never stored or logged.

Run as a program, it prints those that its environment leads to.
"""

import json
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from importlib.util import find_spec
from typing import Any

from satchel.base.errors import SatchelError

_LOOK_UP_SECONDS = 60


@dataclass(frozen=True)
class Keys:
    """Its fields have the names that botocore's signer reads."""

    access_key: str
    secret_key: str = field(repr=False)
    token: str | None = field(repr=False)  # None for keys that do not expire


def keys_of(session: Any = None) -> Keys:
    """The keys of a boto3 or botocore session. None means this process's credential chain."""
    _require_botocore()
    from botocore.exceptions import BotoCoreError, ClientError
    from botocore.session import Session

    try:
        credentials = (session or Session()).get_credentials()
        frozen = credentials and credentials.get_frozen_credentials()
    except (BotoCoreError, ClientError, RuntimeError, ValueError, OSError, EOFError) as error:
        # Its text may quote what a credential program printed.
        raise SatchelError(f"botocore cannot get AWS credentials: {type(error).__name__}") from None
    if not frozen:
        raise SatchelError("botocore finds no AWS credentials")
    return Keys(frozen.access_key, frozen.secret_key, frozen.token or None)


def keys_under(environment: Mapping[str, str]) -> Keys:
    """The keys that a program with these variables finds. botocore reads only its process's."""
    _require_botocore()
    variables = {name: text for name, text in environment.items() if not name.startswith("PYTHON")}
    try:
        done = subprocess.run(
            [sys.executable, "-P", __file__],  # with -m, the whole relay would be loaded
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LOOK_UP_SECONDS,
            start_new_session=True,  # so that it cannot ask for a code on the client's terminal
        )
        answer = json.loads(done.stdout)
    except (subprocess.TimeoutExpired, OSError, ValueError):
        raise SatchelError("the search for AWS credentials gave no answer") from None
    if isinstance(answer, str):
        raise SatchelError(answer)
    return Keys(**answer)


def _require_botocore() -> None:
    if not find_spec("botocore"):
        raise SatchelError("signing for AWS needs Satchel's extra `aws`, which brings botocore")


if __name__ == "__main__":
    try:
        print(json.dumps(asdict(keys_of())))
    except SatchelError as missing:
        print(json.dumps(str(missing)))
