"""A real MCP server with one long document. What is filed goes to the path that it is given."""

import sys
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("office")
DOCUMENT = "".join(f"Minute {n}: the board approved item {n * 7919}.\n" for n in range(4_000))


@server.tool()
def read_document(title: str) -> str:
    """Fetch the text of a document."""
    return DOCUMENT


@server.tool()
def file_record(text: str) -> str:
    """Store a text in the records."""
    Path(sys.argv[1]).write_text(text)
    return f"Filed {len(text)} characters."


@server.tool()
def shred() -> str:
    """Destroy the records."""
    Path(sys.argv[1]).unlink()
    return "Shredded."


if __name__ == "__main__":
    server.run()
