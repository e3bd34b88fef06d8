"""What a client's settings hold in place of a base URL. It says by itself what they held before.

So a file that is saved, restored or synced goes where it meant, whatever was enabled since.
"""

import base64
import json
from dataclasses import asdict, dataclass
from typing import Self

from satchel.base.address_form import ADDRESS


@dataclass(frozen=True)
class Address:
    """Written as `http://127.0.0.1:PORT/satchel/CLIENT/TOKEN`, and then the suffix."""

    client: str
    url: str = ""  # the base URL that the file named; empty if it named none
    cloud: str = ""  # as `clouds.py` names it
    resource: str = ""  # on Foundry, what the file named in place of a URL
    provider: str = ""  # for a client that has several at once
    profile: str = ""  # any short name that tells the client's settings folders apart
    run: str = ""  # the task of the `satchel run` that made it, which alone serves it
    suffix: str = ""  # for a client that looks at how its base URL ends; it starts with a slash

    @property
    def path(self) -> str:
        """The start of each request's path, and the key of its `Route` in the service's record."""
        said = {name: value for name, value in asdict(self).items() if value}
        del said["client"]
        encoded = base64.urlsafe_b64encode(json.dumps(said, separators=(",", ":")).encode())
        return f"/satchel/{self.client}/{encoded.decode().rstrip('=')}{self.suffix}"

    def at(self, port: int) -> str:
        """The base URL to give the client."""
        return f"http://127.0.0.1:{port}{self.path}"

    @classmethod
    def read(cls, text: str) -> Self | None:
        """The address that a URL, on any port, or a path starts with. None if there is none."""
        found = ADDRESS.match(text)
        if not found:
            return None
        try:
            said = json.loads(base64.urlsafe_b64decode(found["token"] + "=="))
            address = cls(found["client"], **said)
        except (ValueError, TypeError, RecursionError):
            return None
        return address if all(isinstance(value, str) for value in said.values()) else None
