"""Defers the tools that a project never calls, for the client's own tool search to load.

It is decided where a conversation starts, since any later change to the tools would cost the cache
and the model's thinking.
"""

from collections import Counter
from collections.abc import Mapping

from satchel.context.edits import Edits
from satchel.engine.position import RequestState
from satchel.formats.wire import with_deferred
from satchel.text.jsonio import Json
from satchel.text.tokens import count

ToolCalls = Mapping[str, Counter[str]]
"""For each of a project's recent conversations, how often it called each tool."""

_LEAST_CONVERSATIONS = 3  # of history, to judge a tool by
_LEAST_CALLS = 100  # likewise
_LEAST_TOKENS = 400  # fewer would hardly pay for the note


def is_possible(state: RequestState) -> bool:
    """Whether this request may begin to defer tools."""
    request = state.request
    options = state.settings.context
    return (
        state.rules.starts_afresh
        and options.defer_tools
        and not options.is_lossless
        and request.allows_own_calls
        and request.goes_to_the_maker
        and state.can_search_tools
    )


def edit(state: RequestState, history: ToolCalls) -> Edits:
    """Defers what is never called. Empty where the history is too short to tell."""
    parsed = state.log.parsed
    head = state.request.client.head
    definitions = dict(zip(parsed.tool_names, parsed.head, strict=False))
    # Another client's conversations say nothing of this one's tools.
    own = [calls for calls in history.values() if calls.keys() & definitions.keys()]
    called = sum(own, Counter[str]())
    if len(own) < _LEAST_CONVERSATIONS or called.total() < _LEAST_CALLS:
        return Edits()
    idle = [name for name in head.deferrable if name in definitions and not called[name]]
    sizes = {name: count(definitions[name]) for name in idle}
    if sum(sizes.values()) < _LEAST_TOKENS:
        return Edits()
    purposes = "".join(f"\n- {name}: {head.deferrable[name]}" for name in idle)
    note = (
        f"These tools are deferred too. To use one, first call {head.search_tool} with the query "
        f'"{head.search_query}".{purposes}'
    )
    return Edits(deferred=sizes, deferred_note=note)


def applied(state: RequestState, body: Json, edits: Edits) -> Json:
    """The request with its tools deferred. They stay loaded if the client has lost its search."""
    if not (edits.deferred and state.can_search_tools):
        return body
    deferred = with_deferred(body, edits.deferred)
    return state.request.wire.with_guide(deferred, edits.deferred_note)
