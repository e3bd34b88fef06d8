"""Claude Code. Start with `client.py`."""
