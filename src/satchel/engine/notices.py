"""What the engine tells the user. Each notice is given once."""

import logging
import traceback
from collections.abc import Callable

from satchel.base.lru_cache import LruCache
from satchel.base.models import Model
from satchel.engine import remedies
from satchel.engine.checkpoints import Decision
from satchel.engine.position import RequestState
from satchel.formats.wire import ReplyState
from satchel.store import StoreError
from satchel.text.secrets import Secrets, mask

logger = logging.getLogger("satchel")
_CROWDED = 0.8  # of the threshold, right after a cut


class Notices:
    def __init__(self, notify: Callable[[str], None]) -> None:
        self._notify = notify
        self._told: LruCache[bool] = LruCache(1_000)

    def tell(self, message: str, topic: str = "") -> None:
        """Of all messages on one topic, only the first is given."""
        if not self._told.get(topic or message):
            self._told.put(topic or message, True)
            self._notify(message)

    def about_failure(self, error: Exception, secrets: Secrets) -> None:
        if isinstance(error, StoreError | OSError):
            self.tell(f"{error}. Requests still go; nothing new is hidden meanwhile", "store")
            return
        logger.error(mask("".join(traceback.format_exception(error)), secrets))
        self.tell(
            f"a request could not be managed ({type(error).__name__}) and went with no new edits; "
            "the details are in the log",
            "failure",
        )

    def about_model(self, model: Model) -> None:
        if not model.known:
            unpriced = "" if model.dollars_per_million else ", and showing tokens, not dollars"
            self.tell(
                f"unknown model {model.name!r}: assuming a window of {model.window:,} tokens"
                f'{unpriced}; describe it under [models."{model.name}"]',
                f"model:{model.name}",
            )

    def about_unseen_history(self) -> None:
        self.tell(
            "a request continues a history that the server holds and this process has not seen, so "
            "it is neither cut nor counted, and at most its new results are shortened. To have it "
            "managed, send it whole once: without `previous_response_id` or `conversation`, or "
            "in a new `thread`"
        )

    def about_truncation(self, model: Model, window: int) -> None:
        self.tell(
            f"the server cuts long prompts to {model.name!r} short, and has taken at most "
            f"{window:,} tokens; unless `context_window` is set, cuts now keep within that. "
            "Ollama's window is set with OLLAMA_CONTEXT_LENGTH",
            f"truncation:{model.name}",
        )

    def about_reply(self, state: RequestState, reply: ReplyState) -> None:
        if state.attempt.remedies:
            how = remedies.in_words(state.attempt.remedies)
            self.tell(f"the provider refused a request; it went again {how}")
        if reply.dropped_thinking:
            self.tell("the provider left out reasoning that followed a change to the history")

    def about_room(self, state: RequestState, decision: Decision) -> None:
        budget = decision.budget
        checkpoint = decision.checkpoint
        if budget is None or state.request.unseen_head:  # in a transcript, the head is a guess
            return
        sizes = (budget.head, budget.limit, budget.trigger, checkpoint.account.size)
        head, limit, trigger, size = (round(tokens * state.ratio) for tokens in sizes)
        is_crowded = bool(checkpoint.cut) and size > _CROWDED * trigger
        if head >= trigger:
            self.tell(
                f"the system prompt and tools alone take {head:,} tokens, and the threshold for a "
                f"cut is {trigger:,}; load fewer tools or use a larger window",
                "head",
            )
        elif state.settings.context.is_lossless:
            if size > limit:
                self.tell(
                    f"in lossless mode the window cannot hold this conversation: {size:,} tokens "
                    f"against {limit:,}; start a new one or use --mode manage",
                    "full",
                )
        elif checkpoint.notes.cut_waits:
            return
        elif size >= trigger or is_crowded:
            self.tell(
                f"a cut cannot get far below the threshold of {trigger:,} tokens: the system "
                f"prompt and tools take {head:,}, and your messages, instructions and the newest "
                f"results another {size - head:,}",
                "full",
            )
