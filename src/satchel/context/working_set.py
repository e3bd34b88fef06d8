"""Chooses the older results that the next steps are most likely to need.

Each result is offered whole, and a file also as its outline. An offer's worth is its chance of
use, which fades with age, times the share of it that is not in view already. Offers are taken by
worth per token until the allowance is spent.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass

from satchel.context import files, markers
from satchel.context.files import Files
from satchel.context.items import Act, Exchange, exchanges
from satchel.context.selection import Selection

HORIZON = 200  # steps
P = dict(
    file_tau=25,
    own_tau=60,
    other_tau=18,
    edit=1.0,
    read=0.6,
    outline=3.0,
    search=1.0,
    run=0.35,
    report=0.7,
    diff=0.5,
    editcall=1.0,
    sat=1.5,
    size_pow=0.25,
    least=0.02,
    horizon=200,
    outline_min=600,
)


@dataclass(frozen=True)
class Offer:
    exchange: Exchange
    form: str | None
    chance: float
    lines: frozenset[str]


def choose(selection: Selection, known: Files, allowance: int) -> None:
    limit = selection.total + allowance
    in_view: set[str] = set()
    for exchange, form in selection.forms.items():
        in_view |= _lines(exchange, form)

    def worth(offer: Offer) -> float:
        new = len(offer.lines - in_view) / max(1, len(offer.lines))
        cost = max(1, selection.cost(offer.exchange, offer.form))
        content = selection.size(offer.exchange, offer.form)
        content += offer.exchange.call.tokens if offer.exchange.changes_files else 0
        return (
            offer.chance
            * new
            * min(1, content / cost)
            * (1000 / max(content, 200)) ** P["size_pow"]
        )

    offers = list(_offers(selection, known))
    heap = [(-worth(offer), -at) for at, offer in enumerate(offers)]
    heapq.heapify(heap)
    while heap:
        _, at = heapq.heappop(heap)
        offer = offers[-at]
        exchange = offer.exchange
        if exchange in selection.forms and selection.cost(exchange, offer.form) <= 0:
            continue
        now = worth(offer)
        if heap and now < -heap[0][0]:
            heapq.heappush(heap, (-now, at))
            continue
        if now < P["least"]:
            return
        cost = selection.cost(exchange, offer.form)
        if selection.total + cost <= limit and selection.has_room(exchange, cost):
            selection.show(exchange, offer.form)
            in_view |= offer.lines


def _offers(selection: Selection, known: Files) -> Iterator[Offer]:
    now = len(selection.steps) - 1
    heat = {}
    for path, touches in known.touches.items():
        total = sum(
            (P["edit"] if t.changes_files else P["read"]) * math.exp((t.step - now) / P["file_tau"])
            for t in touches
        )
        heat[path] = total / (1 + total / P["sat"])
    for exchange in exchanges(selection.steps[-HORIZON:]):
        if exchange in selection.forms:
            continue
        age, act = now - exchange.step, exchange.action.act
        if exchange.shows_file or exchange.changes_files:
            chance = max(heat[path] for path in known.of(exchange)) * math.exp(-age / P["own_tau"])
            chance *= P["editcall"] if exchange.changes_files else 1
        else:
            weight = {Act.SEARCH: P["search"], Act.REPORT: P["report"], Act.DIFF: P["diff"]}.get(
                act, P["run"]
            )
            chance = weight * math.exp(-age / P["other_tau"])
        if chance < P["least"]:
            continue
        form = selection.usual_form(exchange)
        yield Offer(exchange, form, chance, _lines(exchange, form))
        if (
            exchange.shows_file
            and exchange.result.tokens > P["outline_min"]
            and (outline := files.outline(exchange, files.copy_of(exchange)))
        ):
            form = markers.outlined(exchange, selection.draft, outline)
            yield Offer(exchange, form, chance * P["outline"], _lines(exchange, "\n".join(outline)))


def _lines(exchange: Exchange, form: str | None) -> frozenset[str]:
    text = exchange.result.text if form is None else form
    if exchange.changes_files:
        text = exchange.call.text
    lines = (
        line.strip().lstrip("+-").lstrip() for line in files.LINE_NUMBER.sub("", text).split("\n")
    )
    return frozenset(line for line in lines if len(line) > 8)
