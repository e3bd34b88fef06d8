"""Read the transcripts of Claude Code, Codex and OpenCode as the requests that each one made."""

from satchel.report.replay.transcripts.files import MAX_BYTES, read
from satchel.report.replay.transcripts.locate import find, own_transcripts
from satchel.report.replay.transcripts.runs import (
    Run,
    SeenRequests,
    TranscriptError,
    Turn,
    reading_requests,
)

__all__ = [
    "MAX_BYTES",
    "Run",
    "SeenRequests",
    "TranscriptError",
    "Turn",
    "find",
    "own_transcripts",
    "read",
    "reading_requests",
]
