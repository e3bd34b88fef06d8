"""What runs inside a client: the hook, the status line and the commands.

A client starts `status_line.py` and `hook.py` at every step, so they load almost nothing, and read
what was left for them on the conversation's `base/board.py`. The service leaves it there, through
`account/status.py`. `guard.py`, `commands.py` and `without_proxy.py` are loaded only when there is
work for them. `satchel.launch` tells each client to run all this.
"""

import shlex
import sys
from pathlib import Path

HOOK = "satchel.inside.hook"
# Claude Code has these on for Anthropic's address, but may have them off behind a proxy.
FOR_ANTHROPIC = ("ENABLE_TOOL_SEARCH", "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING")
ON = "Yes"  # Claude Code reads it as "true", and the spelling shows that Satchel set it


def hook_command(
    home: Path, client: str, job: str = "plugin", service: Path | None = None, port: int = 0
) -> list[str]:
    """The hook's command line, for "claude", "codex" or "opencode". Give no event a job twice.

    The jobs are:

    - "guard" starts the service whose folder is `service`, and stops the client if the port is not
      that service's. Claude Code runs it on SessionStart, UserPromptSubmit and PermissionRequest
      (for Read, Grep, Glob and Bash), and exit status 2 stops it. Codex runs it as a required MCP
      server. It and OpenCode do not show their address, so `port` is the one that they were given.
      To OpenCode it prints the folder of the project's archive.
    - "plugin" does all else, and always exits with 0. Claude Code runs it on UserPromptSubmit,
      PostToolUse and Stop. Where a conversation may have no proxy, it also runs it on SessionStart,
      SubagentStart and PermissionRequest. Codex runs it on the first three.
    - "both" is those two in one process, on any of those events of Claude Code's.
    - "1" and "2" each add to UserPromptSubmit one more part of a long text, with no proxy.
    """
    guarded = [str(service), str(port)] if service else []
    # -P keeps a project's own files from being imported.
    return [sys.executable, "-P", "-m", HOOK, str(home), client, job, *guarded]


def lines_that_restore(variables: dict[str, str]) -> list[str]:
    """A shell's lines that set these variables, and unset the empty ones."""
    return [
        f"export {name}={shlex.quote(value)}" if value else f"unset {name}"
        for name, value in variables.items()
    ]
