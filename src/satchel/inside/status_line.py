"""Prints the status line. Run as `python -m satchel.inside.status_line HOME CLIENT`.

The client's description of the conversation comes on standard input, as JSON.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

from satchel.base import board
from satchel.base.board import Board
from satchel.text.amounts import short, with_plan

_PLAN_WINDOWS = {"five_hour": "5h", "seven_day": "7d"}
_MODES = {"observe": " · off", "lossless": " · lossless"}


def status_line(home: Path, client: str, event: dict[str, Any]) -> str:
    own = Board(home, event["session_id"])
    has_proxy = board.has_proxy(home, client)
    line = (own.read(board.STATUS) or "satchel") if has_proxy else without_proxy(own)
    line += _MODES.get(own.read(board.MODE) or os.environ.get("SATCHEL_MODE", ""), "")
    limits = event.get("rate_limits") or {}
    windows = filter(limits.get, _PLAN_WINDOWS)
    return with_plan(line, {_PLAN_WINDOWS[key]: limits[key]["used_percentage"] for key in windows})


def without_proxy(own: Board) -> str:
    """The line for a conversation that only the hooks work on."""
    from satchel.text.clip import counted

    results = own.shortened()
    if not results:
        return "satchel · no proxy"
    kept_out = short(sum(result.whole - result.shown for result in results))
    return f"satchel · no proxy · {counted(len(results), 'result')} shortened by {kept_out} tokens"


def main(home: str, client: str) -> None:
    try:
        line = status_line(Path(home), client, json.load(sys.stdin.buffer))
    except Exception:  # the user's own line must still be shown
        return
    sys.stdout.buffer.write(f"{line}\n".encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
