"""Code search by structure: outlines, definitions, references, imports and words."""

from satchel.catalog.code._answers import BUDGET, Deps, Matches, Outline, Piece, render
from satchel.catalog.code._codebase import Codebase

__all__ = ["BUDGET", "Codebase", "Deps", "Matches", "Outline", "Piece", "render"]
