"""Gives a step's items their safe text, and works out what its calls did."""

import json
from typing import Any

from satchel.base.lru_cache import LruCache
from satchel.context.items import (
    Act,
    Action,
    Exchange,
    Item,
    JobReport,
    Kind,
    Meaning,
    Outcome,
    Step,
)
from satchel.formats.clients import calls, messages, results
from satchel.formats.clients.profile import ClientProfile
from satchel.text.secrets import Secrets, mask, mask_within
from satchel.text.tokens import count


class Meanings:
    """For one client's requests. `known` holds the calls worked out before, by their result."""

    def __init__(
        self,
        client: ClientProfile,
        secrets: Secrets,
        known: LruCache[tuple[Action, Outcome]],
    ) -> None:
        self.client = client
        self.secrets = secrets
        self._known = known

    def safe_text(self, item: Item) -> str:
        """The item as the archive holds it and `grep` can search it, with no secret in it."""
        if item.kind is Kind.RESULT:
            return mask(results.plain_text(item.text, self.client), self.secrets)
        return mask(text_of(item), self.secrets)

    def safe(self, value: Any) -> Any:
        return mask_within(value, self.secrets)

    def of(self, step: Step) -> Meaning:
        made = {item.call_id: item for item in step.reply if item.kind is Kind.CALL}
        meaning = Meaning([], [])
        for item in step.inputs:
            if item.kind is Kind.RESULT and (call := made.get(item.call_id)):
                meaning.exchanges.append(self._exchange(step, call, item))
            elif item.kind is Kind.OUTPUT:
                meaning.exchanges.append(self._exchange(step, step.reply[-1], item))
            meaning.reports.extend(messages.job_reports(item, self.client))
        for exchange in meaning.exchanges:
            stops = exchange.action.act is Act.STOP
            if stops and self.client.results.match("last_report", exchange.result.text):
                report = JobReport(exchange.action.job, "completed", None, exchange.result)
                meaning.reports.append(report)
        return meaning

    def _exchange(self, step: Step, call: Item, result: Item) -> Exchange:
        key = f"{self.client.name}:{hash(self.secrets)}:{result.key}"
        if not (found := self._known.get(key)):
            if result.kind is Kind.OUTPUT:
                name = "shell"
                args = {"command": messages.fenced_command(step.said)}
            else:
                name = call.name
                args = self.safe(calls.arguments(call.args))
            action = calls.action_of(name, args, self.client)
            found = action, results.outcome_of(call, action, result, self.client)
            self._known.put(key, found, len(call.text) + len(result.text) + 500)
        return Exchange(step.number, call, result, *found)


def exchange_of(
    client: ClientProfile, tool: str, args: dict[str, Any], output: str, secrets: Secrets
) -> Exchange:
    """A call that has not failed, with its result."""
    meanings = Meanings(client, secrets, LruCache(1))
    step = Step(1, work_out=meanings.of)
    call = Item(Kind.CALL, (0, 0), name=tool, args=args)
    for item in (call, Item(Kind.RESULT, (1, 0), output, flags_failure=True)):
        item.text = meanings.safe_text(item)
        item.tokens = count(item.text)
        step.add(item)
    return step.exchanges[0]


def text_of(item: Item) -> str:
    """The item's text; of a call, its name and its arguments with their strings spelt out."""
    if item.kind is not Kind.CALL:
        return item.text
    return "\n".join([item.name, *_fields("", calls.arguments(item.args))])


def _fields(name: str, value: Any) -> list[str]:
    if isinstance(value, dict) and value:
        return [line for key, part in value.items() for line in _fields(key, part)]
    if isinstance(value, list) and value:
        return [line for part in value for line in _fields(name, part)]
    text = value if isinstance(value, str) else json.dumps(value)
    return [f"{name}:\n{text}" if "\n" in text else f"{name}: {text}"]
