"""Text to shorter text: what matters in a tool's output, verbatim, with every gap marked.

The steps, one module each: `_reader` cleans the input and cuts it into sections, `_kinds` and
`_data` say what it is, `_survey` finds what repeats and what signals a failure, `_rank` gives each
line a worth (by `_report` for logs, by `_entries` for data), and `_render` fits the best lines into
the budget. A JSON document goes to `_json` instead.
"""

from satchel.distill._distill import Distilled, distill, distill_pieces, distill_stream
from satchel.distill._outcome import failure_line, verdict_line
from satchel.distill._reader import without_escapes

__all__ = [
    "Distilled",
    "distill",
    "distill_pieces",
    "distill_stream",
    "failure_line",
    "verdict_line",
    "without_escapes",
]
