"""The tasks that come with Satchel.

Each folder is a task as a user would write it. Each module is one that is too large for that:
it has a PROMPT; `story()`, which gives the files at the start and those of a solution, as texts by
path; and `check`, which takes those two and raises unless the current folder holds the finished
work. They run in the sandbox, with the standard library alone, and from a fixed seed.
"""

NAMES = ("refactoring", "log_hunt", "early_rule", "bug_sweep", "minutes", "migration")
