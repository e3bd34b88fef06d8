"""Read the clients' transcripts as the requests that each one made."""

from satchel.formats.transcripts.files import MAX_BYTES, read, sessions_in
from satchel.formats.transcripts.messages import (
    MISSING_RESULT,
    UNRECORDED,
    message,
    result_block,
    text_block,
)
from satchel.formats.transcripts.runs import (
    History,
    Run,
    SeenRequests,
    TranscriptError,
    Turn,
    reading_requests,
)
