"""What a decision needs from outside the log: the store, memory, and the disk."""
