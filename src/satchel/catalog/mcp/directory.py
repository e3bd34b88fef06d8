"""Which servers and tools there are, in as much detail as a budget allows."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence

from satchel.catalog.mcp.servers import RemoteTool
from satchel.text.clip import one_line
from satchel.text.tokens import count

# Claude Code cuts a description off at 2,048 characters, and other text precedes this.
_MOST_CHARS = 1_800


def directory(tools: Sequence[RemoteTool], budget: int) -> str:
    """Each server with as many of its tools' names as fit; or as many servers as fit."""
    names: dict[str, list[str]] = defaultdict(list)
    for tool in tools:
        names[one_line(tool.server, 60)].append(one_line(tool.original.name, 60))

    def with_tools(most: int) -> str:
        return "\n".join(f"{server}: {_first(own, most)}" for server, own in names.items())

    def servers_only(most: int) -> str:
        return f"Servers: {_first(list(names), most)}"

    longest = max(map(len, names.values()), default=0)
    return _fullest(with_tools, longest, budget) or _fullest(servers_only, len(names), budget)


def _first(names: list[str], most: int) -> str:
    more = [f"+{len(names) - most}"] if len(names) > most else []
    return ", ".join(names[:most] + more)


def _fullest(render: Callable[[int], str], most: int, budget: int) -> str:
    best = ""
    for size in range(1, most + 1):
        text = render(size)
        if len(text) > _MOST_CHARS or count(json.dumps(text, ensure_ascii=False)) > budget:
            break
        best = text
    return best
