"""The choices of `--api`, under the names that saved conversations hold."""

from satchel.formats.wire import OPENAI_MODEL, WIRES

APIS = {"anthropic": WIRES["messages"], "responses": WIRES["responses"], "chat": WIRES["chat"]}


def usual_api(model: str, *, own_server: bool) -> str:
    if "claude" in model.lower():
        return "anthropic"
    return "responses" if OPENAI_MODEL.match(model) and not own_server else "chat"
