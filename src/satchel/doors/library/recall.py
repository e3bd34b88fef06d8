"""`satchel_recall`, in the two forms that a program needs: a function and a definition."""

import re
from typing import Protocol

from satchel.base.errors import SatchelError
from satchel.doors.library.apis import wire_of
from satchel.doors.library.reach import Recall
from satchel.engine import Engine
from satchel.formats.wire import ToolDefinition
from satchel.store import StoreError
from satchel.text.jsonio import Json

NAME = "satchel_recall"
_DESCRIPTION = (
    "Read back what Satchel shortened or cleared in this conversation. Give a path from one of its "
    "notes to read that file, or a path and a query to search it. A search of the file that lists "
    "the earlier steps covers them all."
)
_PARAMETERS = {
    "path": ("string", "A file that a note from Satchel names."),
    "query": ("string", "Words to search for. Leave it empty to read."),
    "first_line": ("integer", "The first line to read, counted from 1."),
    "last_line": ("integer", "The last line to read; 0 for as many as fit."),
    "column": ("integer", "Where to start within the first line, counted from 1."),
}


class RecallFunction(Protocol):
    __name__: str

    def __call__(
        self,
        path: str = "",
        query: str = "",
        first_line: int = 1,
        last_line: int = 0,
        column: int = 1,
    ) -> str: ...


def recall_definition(api: str, conversation: str) -> Json:
    properties = {
        name: {"type": kind, "description": text} for name, (kind, text) in _PARAMETERS.items()
    }
    required = [] if conversation else ["path"]
    schema = {"type": "object", "properties": properties, "required": required}
    return wire_of(api).definition(ToolDefinition(NAME, _description(conversation), schema))


def recall_function(storage: Engine, conversation: str) -> RecallFunction:
    """Frameworks take a tool's name, schema and description from the function itself."""

    def satchel_recall(
        path: str = "", query: str = "", first_line: int = 1, last_line: int = 0, column: int = 1
    ) -> str:
        try:
            span = (_whole(first_line or 1), _whole(last_line or 0), _whole(column or 1))
            own = storage.store.briefly().owned_by(conversation) if conversation else None
            words = str(path or "").strip(), str(query or "").strip()
            return Recall(storage.archive.reading(), own).answer(*words, *span)
        except StoreError:  # its words name a host or a folder, which is not for the model
            return "[Satchel: the archive cannot be read just now; try again]"
        except SatchelError as error:
            return f"[Satchel: {error}]"  # the model's to mend; raising would end the agent's run

    arguments = "".join(f"    {name}: {text}\n" for name, (_, text) in _PARAMETERS.items())
    satchel_recall.__doc__ = f"{_description(conversation)}\n\nArgs:\n{arguments}"
    return satchel_recall


def _description(conversation: str) -> str:
    alone = "A query alone searches everything." if conversation else "Always give a path."
    return f"{_DESCRIPTION} {alone}"


def _whole(number: object) -> int:
    if not re.fullmatch(r"[0-9]{1,12}", str(number)):
        raise SatchelError("lines and columns are whole numbers, counted from 1")
    return int(str(number))
