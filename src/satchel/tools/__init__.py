"""The tools that Satchel gives a model, for any door.

`tool` says what a tool is, `builtin` lists Satchel's own, and `recall` reads back what was hidden.
"""
