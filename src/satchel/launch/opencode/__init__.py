"""OpenCode. Start with `client.py`."""
