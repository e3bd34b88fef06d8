"""Runs commands within bounds that the operating system keeps."""

from satchel.agent.sandbox._bounds import Bounds
from satchel.agent.sandbox._sandbox import Run, Sandbox, obstacle

__all__ = ["Bounds", "Run", "Sandbox", "obstacle"]
