"""Codex. Start with `client.py`."""
