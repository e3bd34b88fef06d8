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
