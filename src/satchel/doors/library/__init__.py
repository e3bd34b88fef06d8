"""The door for a program of your own. Its public names are exported by `satchel` itself."""
