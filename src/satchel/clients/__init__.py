"""Reads the tools and messages of a coding client, by that client's profile."""
