"""What a refusal says is wrong with a request, as far as its status and its words tell."""

import re
from enum import Enum, auto


class Cause(Enum):
    VOID_THINKING = auto()  # thinking was signed over another view
    TOO_LONG = auto()  # more tokens than the window holds
    TOO_LARGE = auto()  # more bytes than the server takes
    ORDER_OF_ROLES = auto()  # the model's chat template is strict about it
    # The rest are guesses, since each gateway has words of its own.
    PERHAPS_THINKING = auto()
    PERHAPS_MEDIA = auto()
    PERHAPS_LENGTH = auto()
    UNKNOWN = auto()

    @property
    def is_certain(self) -> bool:
        return self in (Cause.VOID_THINKING, Cause.TOO_LONG, Cause.TOO_LARGE, Cause.ORDER_OF_ROLES)


_REFUSING_STATUSES = (400, 413, 422)
_TOO_LONG = re.compile(
    r"(?:prompt|input)[ _](?:is )?too[ _]long|context_length_exceeded|input tokens exceed"
    r"|maximum (?:context|prompt|allowed input) length|reduce the length of the messages"
    r"|exceeds? (?:the )?(?:maximum number of tokens|available context|context (?:limit|window))"
    r"|input token count.{0,40}exceeds|exceeded model token limit"
    r"|(?:greater|longer) than the context length",
    re.IGNORECASE,
)
# Bedrock also says these with a 400, and inside a stream.
_THROTTLED = re.compile(
    r"throttl|too many (?:tokens(?: per |, please wait)|requests|connections)"
    r"|resource.?exhausted|quota.?exceeded|RateLimitReached",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile(
    r"request_too_large|payload size exceeds the limit|at 'body' failed to satisfy constraint"
)
_ORDER_OF_ROLES = re.compile(
    r"roles must alternate|role \W*user\W* after role|System message must be at the beginning"
    r"|Only user, assistant and tool roles"
)
_WINDOW = re.compile(
    r"(?:(?:tokens|\+ ?\d{1,8}) (?:>|\\u003e) |maximum (?:context|prompt) length is |token limit: "
    r"|context size \(|\"n_ctx\": ?|tokens allowed \(|n_ctx: "
    r"|allowed input length of |configured limit of )(\d{3,8})"
)
_LINK = re.compile(r"https?://[^\s\"']+")
# An error inside a reply of status 200 tells in its body what status it stands for.
_CALLS_ITSELF_A_REFUSAL = re.compile(
    r"(?:code|status)\W{1,4}(?:400|413|422)\b|invalid_(?:request|prompt|argument)|bad.?request"
    r"|validation.?(?:error|exception)",
    re.IGNORECASE,
)
_INPUT = r"(?:prompt|input|context|\btokens|payload|body|\bsize|length)"
_EXCESS = (
    r"(?:too (?:long|large|big|many)|exceed|overflow|(?:long|larg|great)er than|over the limit"
    r"|not fit|at most)"
)
_NO_VIEW_HELPS = re.compile(
    r"rate.?limit|quota|content.?(?:filter|policy|management)|moderation|timeout|timed out|deadline"
    r"|model identifier|inference profile|on-demand throughput|not servable"
    r"|unavailableException|internalServerException|\bthread_[a-z]|previous_response",
    re.IGNORECASE,
)
# Gateways pass an overflow on under any status, so these words count without one.
_ABOUT_SIZE = re.compile(
    rf'{_INPUT}[^."]{{0,60}}{_EXCESS}|{_EXCESS}[^."]{{0,60}}{_INPUT}|context.(?:length|size|window)',
    re.IGNORECASE,
)
_ABOUT_THINKING = re.compile(r"signature|encrypted.content", re.IGNORECASE)
_ABOUT_MEDIA = re.compile(
    r"image|\bpdf|document(?!ation)|(?<![a-z])media|audio|video|attachment", re.IGNORECASE
)
_ABOUT_EXCESS = re.compile(_EXCESS, re.IGNORECASE)
_ABOUT_THE_CALLER = re.compile(
    r"credit|billing|api.?key|\bbeta|schema|(?:unsupported|unknown) param|extra inputs|temperature",
    re.IGNORECASE,
)


def cause_of(error: str, status: int | None) -> Cause | None:
    """The refusal's cause; None if no other view would help. A `status` of None is not known."""
    if "is bound to a different conversation" in error:
        return Cause.VOID_THINKING
    if _ORDER_OF_ROLES.search(error):
        return Cause.ORDER_OF_ROLES
    if _THROTTLED.search(error):
        return None
    if _TOO_LONG.search(error) and status != 429:
        return Cause.TOO_LONG
    if status == 413 or _TOO_LARGE.search(error):
        return Cause.TOO_LARGE
    if status == 429:  # a request can be too large for any minute's allowance
        return Cause.PERHAPS_LENGTH if "request too large" in error.lower() else None
    words = _LINK.sub("", error)
    return None if status == 401 or _NO_VIEW_HELPS.search(words) else _guess(words, status)


def _guess(words: str, status: int | None) -> Cause | None:
    status_is_silent = status is None or 200 <= status < 300
    says_it_refuses = status_is_silent and _CALLS_ITSELF_A_REFUSAL.search(words)
    is_refusal = status in _REFUSING_STATUSES or says_it_refuses
    may_be_about_content = is_refusal or status_is_silent or status == 500
    if may_be_about_content:
        if _ABOUT_THINKING.search(words):
            return Cause.PERHAPS_THINKING
        if _ABOUT_MEDIA.search(words):
            return Cause.PERHAPS_MEDIA
    if _ABOUT_SIZE.search(words):
        return Cause.PERHAPS_LENGTH
    if not is_refusal or _ABOUT_THE_CALLER.search(words):
        return None
    return Cause.PERHAPS_LENGTH if _ABOUT_EXCESS.search(words) else Cause.UNKNOWN


def refuses_the_form(error: str, status: int) -> bool:
    """Whether a request is refused for what it holds, and not for the load or the account."""
    is_of_the_moment = _THROTTLED.search(error) or _NO_VIEW_HELPS.search(error)
    is_of_the_account = re.search(r"(?i)credit|billing|api.?key|usage limit", error)
    return status in _REFUSING_STATUSES and not (is_of_the_moment or is_of_the_account)


def stated_window(error: str) -> int | None:
    """The window, in tokens, that a refusal for length names. None if it names none."""
    match = _WINDOW.search(error)
    return int(match[1]) if match else None
