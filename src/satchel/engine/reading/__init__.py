"""Reads the JSON of a request as a log of steps."""
