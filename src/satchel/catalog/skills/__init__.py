"""Agent Skills, in three levels: the index, a skill's body, and its files."""

from satchel.catalog.skills._check import Finding, check
from satchel.catalog.skills._discovery import Problem
from satchel.catalog.skills._library import Found, Library, render
from satchel.catalog.skills._skill import Skill

__all__ = ["Finding", "Found", "Library", "Problem", "Skill", "check", "render"]
