"""Satchel: a context engine for coding agents."""
