"""What a model loads on demand, so that it need not sit in the window. Nothing here prints.

Each level uses only those below it:

    mcp                  `satchel mcp`: serves the built-in tools, and is a gateway to other servers
    builtin              Satchel's own tools for a model, from the three below, memory and history
    tools, skills, code  search over tool definitions, Agent Skills, and a project's source
    ranking              orders tools and skills by a query; `lexicon` widens it
    words, embedding     a text as search terms, and as a vector
    servers_file         the user's `mcpServers` file, which is read without loading the MCP SDK
    reading              the files that a user or a model names

This file imports none of them, so that a command loads only the one that it needs.
"""
