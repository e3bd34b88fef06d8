"""Agent Skills, in three levels: the index, a skill's body, and its files."""

from satchel.catalog.skills._check import check
from satchel.catalog.skills._library import Found, Library, render
from satchel.catalog.skills._skill import Finding, Skill

__all__ = ["Finding", "Found", "Library", "Skill", "check", "render"]
