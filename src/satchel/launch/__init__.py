"""Sets a client up: `run.py` for one process, and `enable.py` in its files.

Both apply the `Setup` of `client.py`. Each client has a folder, and a place in `known.py`. Others
import that module, and this one loads nothing, since 0.2's `hook.py` starts through it.
"""
