"""`satchel mcp`: Satchel's own tools, and a gateway to the user's other MCP servers.

A call goes from `stdio` to `gateway`, which decides what the client is offered; to `servers`, the
pool of all their tools; and over one server's `connection` and its `transports`. On the way back,
`results` shortens it.
"""

from satchel.catalog.mcp.servers import Pool, open_pool
from satchel.catalog.mcp.stdio import serve

__all__ = ["Pool", "open_pool", "serve"]
