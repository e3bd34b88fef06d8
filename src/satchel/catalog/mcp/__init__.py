"""`satchel mcp`: Satchel's own tools, and a gateway to the user's other MCP servers.

`satchel.catalog.builtin` holds the first and `servers` the second, each through a `connection`.
`gateway`
decides what a client is offered, and `stdio` serves it.
"""
