"""Why a cut is made, and what the agent is taken to lose by it. Timing and reports share both."""

from enum import StrEnum

LOST_AT_A_TURN = 1  # requests, when the user has just spoken
LOST_IN_MID_TURN = 3
LOST_OUTPUT = 150  # tokens of each such request


class Reason(StrEnum):
    ASKED = "the user asked"
    PAYS = "it pays"
    COLD = "the cache had expired"
    GROWTH = "growth would soon reach the threshold"
    THRESHOLD = "the threshold was reached"
    OVERFLOW = "the request did not fit"


_PLAINLY: dict[str, str] = {
    Reason.ASKED: "you asked",
    Reason.PAYS: "sending the old steps again and again had come to cost more than a cut",
    Reason.COLD: "the provider's cache had expired during the pause",
    Reason.GROWTH: "it would soon have reached its size limit",
    Reason.THRESHOLD: "it had reached its size limit",
    Reason.OVERFLOW: "it no longer fitted the model's window",
}


def plainly(reason: str) -> str:
    """A stored reason as the user is told it, after "Satchel cut the context, because"."""
    return _PLAINLY.get(reason, reason)
