"""What a cut keeps and writes. `plan.py` is the place to start."""
