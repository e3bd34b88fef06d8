"""Whether a ChatGPT workspace ties its requests to a region. Codex says; no credential is read."""

import asyncio
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from satchel.launch.start import Start, UnmanagedError

_USUAL_ROUTE = {"backendOrigin": "https://chatgpt.com", "accountRoutingOverride": "NO_CONSTRAINT"}
_HELLO = {
    "clientInfo": {"name": "satchel", "version": "0"},
    "capabilities": {"experimentalApi": True},
}
_MESSAGES = (
    {"id": "hello", "method": "initialize", "params": _HELLO},
    {"method": "initialized"},
    {"id": "account", "method": "account/read", "params": {}},
)
_ANSWER_SECONDS = 20


def require_usual_route(start: Start) -> None:
    """Raises UnmanagedError if the workspace has its own route, which a proxy would skip."""
    answer = asyncio.run(_read_account(start))
    if "error" in answer:
        raise UnmanagedError("Codex cannot say whether your workspace has residency rules")
    route = answer.get("result", {}).get("workspaceRouting") or {}
    if any(route.get(name) not in (None, usual) for name, usual in _USUAL_ROUTE.items()):
        raise UnmanagedError("your ChatGPT workspace has residency rules, which a proxy would skip")


async def _read_account(start: Start) -> dict[str, Any]:
    """The app server's answer. Empty from a Codex that has no such server."""
    pipe = asyncio.subprocess.PIPE
    nowhere = asyncio.subprocess.DEVNULL
    server = await asyncio.create_subprocess_exec(
        start.program,
        "app-server",
        env=start.environment,
        cwd=Path.cwd().anchor,  # away from any project and its settings
        stdin=pipe,
        stdout=pipe,
        stderr=nowhere,
    )
    assert server.stdin and server.stdout
    server.stdin.write("".join(f"{json.dumps(message)}\n" for message in _MESSAGES).encode())
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            async for line in server.stdout:
                with suppress(ValueError, AttributeError):
                    if (answer := json.loads(line)).get("id") == "account":
                        return dict(answer)
        return {}
    except TimeoutError:
        server.terminate()
        return {"error": "no answer in time"}
    finally:
        server.stdin.close()  # which ends it
        await server.wait()
