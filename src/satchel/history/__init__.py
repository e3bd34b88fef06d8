"""Past conversations: one search over all that was said, and hand-overs.

`sources` lists where they lie, `records` reads one as steps, and `passages` cuts that up for
`indexing` to store. `search` and `handover` answer from there. The functions below are the way in.
Each loads only what it needs, since most of a search's time is the start of its process.
"""

from satchel.history.conversations import Conversation
from satchel.history.hits import Hit
from satchel.history.index import Progress, why_off
from satchel.history.questions import choose, hand_over, list_all, read, recall, refresh
