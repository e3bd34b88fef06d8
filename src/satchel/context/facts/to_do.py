"""The agent's to-do list as it stands."""

from dataclasses import dataclass

from satchel.context.items import Act, Exchange

_CLOSED = ("completed", "cancelled", "deleted")


@dataclass(frozen=True)
class OpenEntry:
    text: str
    status: str
    made: Exchange  # the call that holds it in full
    step: int  # when it was last written


def open_entries(exchanges: list[Exchange]) -> list[OpenEntry]:
    """Of the last whole list, and of the tasks that were made one by one."""
    listed: list[OpenEntry] = []
    tasks: dict[str, OpenEntry] = {}
    for exchange in (e for e in exchanges if not e.outcome.failed):
        action = exchange.action
        step = exchange.step
        if action.act is Act.TODO:
            listed = [OpenEntry(text, status, exchange, step) for text, status in action.to_do]
        elif action.act is Act.TASK:
            number, (text, status) = exchange.outcome.task or action.job, action.to_do[0]
            if not action.job:
                tasks[number or exchange.call.call_id] = OpenEntry(text, status, exchange, step)
            elif old := tasks.get(number):
                tasks[number] = OpenEntry(text or old.text, status or old.status, old.made, step)
    return [e for e in (*listed, *tasks.values()) if e.text and e.status not in _CLOSED]
