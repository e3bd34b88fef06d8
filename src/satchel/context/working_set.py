"""Chooses what of the older steps stays: files in hand as real calls, the rest as gleanings."""

import math
from collections.abc import Iterator

from satchel.context import files
from satchel.context.bargains import Market, offers
from satchel.context.chances import Chances
from satchel.context.gleanings import Gleaning, title_of
from satchel.context.items import Act, Exchange, Item, Kind, Step, exchanges
from satchel.context.passages import contents, names_with_parts
from satchel.context.profiles import Profile
from satchel.context.selection import Selection
from satchel.text.terms import search_terms

_NEARLY_WHOLE = 0.9  # gleanings this large give way to the whole result
_IN_HAND_STEPS, _IN_HAND_TOKENS = 10, 16_000
_REQUEST_CHARS = 2_000
_OUTLINED_STEPS = 60  # a file edited longer ago is left to the pack
_OUTLINE_LINE_TOKENS = 16


def glean(
    selection: Selection,
    chances: Chances,
    profile: Profile,
    focus: str,
    pack: str,
    allowance: int,
    price: float,
) -> list[Gleaning]:
    """What is worth keeping beside the selection and the pack. A token's `price` is in look-ups."""
    market = Market(selection, chances, allowance, *_in_view(selection, pack))
    outlines = _outlines(chances, int(allowance * profile.outline_share))
    sources = list(_hidden_texts(selection, chances))
    for source in sources:
        if rows := outlines.get(source.item):
            market.grant(source, rows, len(rows) * _OUTLINE_LINE_TOKENS)
    terms = frozenset(term for term in search_terms(focus) if len(term) > 3 or not term.isascii())
    market.buy(offers(sources, market.worth, chances, profile, terms, price), price)
    for source in sources:
        if source.lines and _nearly_whole(source, selection):
            selection.show(source.exchange, None)
    return [s for s in sources if s.wanted and _is_hidden(s.exchange, s.item, selection)]


def _hidden_texts(selection: Selection, chances: Chances) -> Iterator[Gleaning]:
    for exchange in (e for e in exchanges(chances.steps) if not e.plans):  # old lists mislead
        # Of an edit, what it wrote counts, and not what it replaced.
        made = chances.editable(exchange) if exchange.changes_files else exchange.call
        title = title_of(exchange, chances.files)
        for item in filter(None, (made, exchange.result)):
            if _is_hidden(exchange, item, selection) and not item.media:
                yield Gleaning(exchange, item, title)


def _is_hidden(exchange: Exchange, item: Item, selection: Selection) -> bool:
    if item is exchange.result:
        return exchange not in selection.forms
    return exchange.step not in selection.kept


def _nearly_whole(source: Gleaning, selection: Selection) -> bool:
    exchange, item = source.exchange, source.item
    if item is not exchange.result or selection.usual_form(exchange) is not None:
        return False
    lines, cost = item.text.split("\n"), selection.cost(exchange, None)
    chars = sum(len(lines[at]) + 1 for at, span in source.lines.items() if span is None)
    wanted = item.tokens * chars >= _NEARLY_WHOLE * cost * len(item.text)
    return wanted and selection.has_room(exchange, cost)


def keep_files_in_hand(selection: Selection, chances: Chances, allowance: int) -> None:
    """Whatever the odds, a file stays whole while it is being edited: its last copy and the edits
    since. So does one that the latest request names and that was read for it but not yet edited.
    """
    allowance = min(allowance, _IN_HAND_TOKENS)
    asked = next((step for step in reversed(selection.steps) if step.holds(Kind.TYPED)), Step(0))
    request = " ".join(
        item.text[:_REQUEST_CHARS] for item in asked.inputs if item.kind is Kind.TYPED
    )
    for path, touches in sorted(chances.files.touches.items(), key=lambda pair: -pair[1][-1].step):
        edited = max((touch.step for touch in touches if touch.changes_files), default=-math.inf)
        due = edited <= asked.number < touches[-1].step and path.rpartition("/")[2] in request
        if chances.now - edited >= _IN_HAND_STEPS and not (
            due and chances.now - touches[-1].step < _OUTLINED_STEPS
        ):
            continue
        whole = [
            t for t in touches if t.action.act is Act.WRITE or (t.shows_file and not t.action.span)
        ]
        state = [whole[-1], *chances.files.changes_after(whole[-1])] if whole else []
        cost = sum(selection.cost(exchange, selection.usual_form(exchange)) for exchange in state)
        if state and cost <= allowance and selection.has_room(state[0], cost):
            allowance -= cost
            for exchange in state:
                selection.show(exchange, selection.usual_form(exchange))


def _in_view(selection: Selection, pack: str) -> tuple[set[str], set[int]]:
    """The names and lines that stay in any case, those in the pack included."""
    spoken = (Kind.TYPED, Kind.INSTRUCTION)
    items = [item for number in selection.kept for item in selection.steps[number].reply]
    items += [exchange.result for exchange, form in selection.forms.items() if form is None]
    items += [item for step in selection.steps for item in step.inputs if item.kind in spoken]
    found = [contents(item) for item in items]
    written = "\n".join([pack, *filter(None, selection.forms.values())])
    names = names_with_parts(written).union(*(one.names for one in found))
    for exchange in exchanges(selection.steps):  # the tools' definitions show these
        names.update([exchange.call.name, *exchange.action.fields])
    return names, set().union(*(passage.lines for one in found for passage in one.passages))


def _outlines(chances: Chances, allowance: int) -> dict[Item, set[int]]:
    """For the files that were edited last: the lines of definitions, in the fullest copy."""
    found, oldest = {}, chances.steps[0].number
    for touches in sorted(chances.files.touches.values(), key=lambda touches: -touches[-1].step):
        if chances.now - touches[-1].step > _OUTLINED_STEPS:
            break
        copies = [touch for touch in touches if touch.step >= oldest and files.is_one_range(touch)]
        if not copies or not any(touch.changes_files for touch in touches):
            continue
        fullest = max(copies, key=lambda c: (0 if c.action.span else c.step, c.result.tokens))
        copy = files.copy_of(fullest)
        places = files.definitions(fullest, copy, most=80)
        cost = len(places) * _OUTLINE_LINE_TOKENS
        if places and cost <= allowance:
            found[fullest.result] = {copy.start + at for at in places}
            allowance -= cost
    return found
