"""`satchel mcp`: Satchel's own tools, and a gateway to the user's other MCP servers.

`toolbox` holds the first and `servers` the second, both free of server code. `gateway` decides
what a client is offered, and `stdio` serves it.
"""
