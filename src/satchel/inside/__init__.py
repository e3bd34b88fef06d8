"""What runs inside a client: the hook, the status line and the commands.

A client starts `status_line.py` and `hook.py` at every step, so they load almost nothing, and read
what was left for them on the conversation's `base/board.py`. The service leaves it there, through
`account/status.py`. The other modules are loaded only when there is work for them.
`satchel.launch` tells each client to run all this.
"""
