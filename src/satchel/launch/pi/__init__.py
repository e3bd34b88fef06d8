"""pi. Start with `client.py`."""
