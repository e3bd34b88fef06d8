"""Runs commands within bounds that the operating system keeps."""

from satchel.sandbox._bounds import Bounds
from satchel.sandbox._sandbox import Run, Sandbox, obstacle

__all__ = ["Bounds", "Run", "Sandbox", "obstacle"]
