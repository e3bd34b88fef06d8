"""The tasks that come with Satchel.

Each module has a PROMPT, `files()` and `solution()` that give texts by path, and `check()`, which
raises unless the current folder holds the finished work. They run in the sandbox, with the standard
library alone, and make their bulk from a fixed seed.
"""

NAMES = ("refactoring", "log_hunt", "early_rule", "bug_sweep", "minutes", "migration")
