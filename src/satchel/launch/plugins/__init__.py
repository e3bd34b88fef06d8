"""What tells each client to run `satchel.inside`: its status line, hooks and commands."""
