"""What a refusal says is wrong with a request, as far as its status and its words tell."""

import re
from enum import Enum, auto


class Cause(Enum):
    VOID_THINKING = auto()  # thinking was signed over another view
    TOO_LONG = auto()  # more tokens than the window holds
    TOO_LARGE = auto()  # more bytes than the server takes
    # The rest are guesses, since each gateway has words of its own.
    PERHAPS_THINKING = auto()
    PERHAPS_MEDIA = auto()
    PERHAPS_LENGTH = auto()
    UNKNOWN = auto()

    @property
    def is_certain(self) -> bool:
        return self in (Cause.VOID_THINKING, Cause.TOO_LONG, Cause.TOO_LARGE)


_REFUSING_STATUSES = (400, 413, 422)
_TOO_LONG = re.compile(
    r"(?:prompt|input)[ _](?:is )?too[ _]long|context_length_exceeded|input tokens exceed"
    r"|maximum (?:context|prompt|allowed input) length|reduce the length of the messages"
    r"|exceeds? (?:the )?(?:maximum number of tokens|available context|context (?:limit|window))"
    r"|input token count.{0,40}exceeds|exceeded model token limit|greater than the context length",
    re.IGNORECASE,
)
# Bedrock also says these with a 400, and inside a stream. With a colon, it is Cohere's overflow.
_THROTTLED = re.compile(
    r"throttl|too many (?:tokens(?!:)|requests|connections)|resource.?exhausted"
    r"|quota.?exceeded|RateLimitReached",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile(
    r"request_too_large|payload size exceeds the limit|at 'body' failed to satisfy constraint"
)
_WINDOW = re.compile(
    r"(?:(?:tokens|\+ ?\d{1,8}) (?:>|\\u003e) |maximum (?:context|prompt) length is |token limit: "
    r"|context size \(|\"n_ctx\": ?|tokens allowed \(|n_ctx: "
    r"|allowed input length of |configured limit of )(\d{3,8})"
)
# In order: the first that matches gives the guess. None is a cause that no view can cure.
_HINTS = (
    (r"rate.?limit|quota|credit|billing|content.?(?:filter|policy|management)|moderation", None),
    (r"model identifier|inference profile|on-demand throughput|not servable", None),
    (r"timeoutException|unavailableException|internalServerException", None),
    (r"signature|encrypted.content", Cause.PERHAPS_THINKING),
    (r"image|\bpdf|document|media|audio|attachment", Cause.PERHAPS_MEDIA),
    (r"too (?:long|large|big|many)|exceed|overflow|context.(?:length|size)", Cause.PERHAPS_LENGTH),
    (r"api.?key|\bbeta|schema|(?:unsupported|unknown) param|extra inputs|temperature", None),
)


def cause_of(error: str, status: int | None) -> Cause | None:
    """None if no other view would be accepted either. A `status` of None is not known."""
    if "is bound to a different conversation" in error:
        return Cause.VOID_THINKING
    if _THROTTLED.search(error):
        return None
    if _TOO_LONG.search(error) and status != 429:
        return Cause.TOO_LONG
    if status == 413 or _TOO_LARGE.search(error):
        return Cause.TOO_LARGE
    if status == 429 and "request too large" in error.lower():  # for any minute's allowance
        return Cause.PERHAPS_LENGTH
    is_refusal = status in _REFUSING_STATUSES
    if not (is_refusal or status is None or status == 500 or 200 <= status < 300):
        return None
    guesses = (cause for words, cause in _HINTS if re.search(words, error, re.IGNORECASE))
    return next(guesses, Cause.UNKNOWN if is_refusal else None)


def stated_window(error: str) -> int | None:
    """The window, in tokens, that a refusal for length names. None if it names none."""
    match = _WINDOW.search(error)
    return int(match[1]) if match else None
