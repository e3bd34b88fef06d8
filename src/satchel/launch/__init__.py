"""Sets a client up: `run.py` for one process, and `enable.py` in its files.

Both apply the `Setup` of `client.py`. Each client has a folder, and a place in `known.py`.
"""
