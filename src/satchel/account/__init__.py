"""The bill: what a request cost, what it would have cost without Satchel, and their sums."""
