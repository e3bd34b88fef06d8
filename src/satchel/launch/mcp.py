"""How a client is to start `satchel mcp`."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from satchel.catalog.servers_file import load

NAME = "satchel"
# These run unasked. `code` and `call_read_only` write nothing either, but they can show what the
# user has forbidden the client to read.
HARMLESS = ("recall", "skill", "search_tools")
# Where Satchel finds its state, the skills and the network.
_VARIABLES = (
    "SATCHEL_",
    "XDG_",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "PI_CODING_AGENT_",
    "HF_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "SSL_CERT_",
)
_OWN_SECONDS = 20  # for Satchel's own start, and its work on a result


@dataclass(frozen=True)
class McpServer:
    command: list[str]
    variables: list[str]
    """The names of those that it needs, for a client that passes on no others."""
    start_seconds: float
    call_seconds: float


def describe(root: Path, servers: Path | None, flags: list[str]) -> McpServer:
    """Reads the servers' file now, since a client would hide what is wrong with it."""
    file = servers and servers.expanduser().absolute()
    entries = list(load(file).values()) if file else []
    # -P keeps a project's own files from standing in for Satchel's modules.
    command = [sys.executable, "-P", "-m", "satchel", "mcp", f"--project={root}"]
    command += [f"--set={flag}" for flag in flags] + ([f"--servers={file}"] if file else [])
    variables = {name for name in os.environ if name.upper().startswith(_VARIABLES)}
    return McpServer(
        command,
        sorted(variables.union(["SATCHEL_TASK"], *(entry.variables() for entry in entries))),
        _OWN_SECONDS + max((entry.start_seconds for entry in entries), default=0),
        _OWN_SECONDS + max((entry.call_seconds for entry in entries), default=300),
    )
