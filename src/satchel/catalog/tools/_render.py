"""A page of tools as text for a model."""

import json

from satchel.catalog.tools._definitions import IndexedTool
from satchel.catalog.tools._index import Found
from satchel.text.clip import one_line, printable

_MOST_SERVERS = 100


def render(found: Found, *, schemas: bool = True) -> str:
    """With `schemas`, all that a call needs. Without, one short line for each tool."""
    lines = []
    if not found.total:
        lines.append("No tool matches. Try other words, or a regular expression.")
    elif found.weak:
        lines.append("Weak match: these may not do it. Try other words, or a regular expression.")
    lines += [_entry(tool, schemas=schemas) for tool in found.tools]
    shown = found.offset + len(found.tools)
    if shown < found.total:
        lines.append(f"[{found.total - shown} more; continue at offset {shown}]")
    elif found.total and not found.tools:
        lines.append(f"[offset {found.offset} is past the last of {found.total} matches]")
    if found.weak and found.servers:
        names = [f"{name} ({count})" for name, count in found.servers.items()]
        rest = f" and {len(names) - _MOST_SERVERS} more" if len(names) > _MOST_SERVERS else ""
        lines.append(f"Servers (tools): {', '.join(names[:_MOST_SERVERS])}{rest}")
    return printable("\n".join(lines))


def _entry(tool: IndexedTool, *, schemas: bool) -> str:
    label = tool.name if tool.server in tool.name else f"{tool.name} ({tool.server})"
    line = f"{label}: {one_line(tool.description, 2000 if schemas else 120)}".removesuffix(": ")
    if not schemas:
        return line
    schema = {key: value for key, value in tool.schema.items() if key != "$schema"}
    return f"{line}\n  input: {json.dumps(schema, ensure_ascii=False, separators=(',', ':'))}"
