"""The cut of lossless mode: it hides only what a later result repeats or replaces."""

from satchel.context import entry, markers
from satchel.context.cut.inputs import CutInputs
from satchel.context.edits import Edits
from satchel.context.items import Exchange
from satchel.context.originals import Originals

_WORTH_A_MARKER = 200  # tokens


def plan(inputs: CutInputs) -> tuple[Edits, Originals]:
    edits = Edits()
    originals = Originals(inputs.folder)
    on_entry = inputs.lasting.on_entry
    known = inputs.history.files
    later_texts: set[str] = set()
    later_copies: dict[tuple[str, ...], Exchange] = {}
    for exchange in reversed(inputs.history.exchanges):
        result = exchange.result
        paths = exchange.action.paths
        why = "a later result repeats it exactly" if result.text in later_texts else ""
        newer = later_copies.get(paths) if exchange.shows_file else None
        if newer and any(change.step < newer.step for change in known.changes_after(exchange)):
            why = "the file was edited and then read again whole"
        stays = result.tokens < _WORTH_A_MARKER or result.attachments
        if (exchange.outcome.unchanged or result.attachments) and result.key in on_entry:
            edits.texts[result.key] = on_entry[result.key]
        elif why and not (stays or entry.is_exempt(exchange, inputs.options)):
            edits.texts[result.key] = markers.superseded(exchange, originals, why)
        else:
            later_texts.add(result.text)
            if exchange.shows_file and not exchange.action.span:
                later_copies.setdefault(paths, exchange)
    edits.drop_thinking_through = inputs.history.steps[-1].key if inputs.drops_thinking else ""
    edits.originals = originals.sources
    return inputs.lasting | edits, originals
