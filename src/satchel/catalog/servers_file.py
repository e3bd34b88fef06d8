"""The `mcpServers` file: how to reach each server, and which of its tools may be used."""

import os
import re
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError, model_validator

from satchel.base.errors import SatchelError
from satchel.catalog.reading import read_json
from satchel.text.secrets import real_keys

MAX_FILE_BYTES = 1_000_000
MAX_SERVERS = 100
_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
# Other clients' spellings count too, so that a tool that is off there is not on here.
_ALLOW = AliasChoices("allow", "includeTools", "enabledTools", "enabled_tools")
_REFUSE = ("refuse", "deny", "excludeTools", "disabledTools", "disabled_tools")
_SECRET_NAME = re.compile(
    r"key|token|secret|passw|passphrase|auth|credential|cookie|webhook|(?<![a-z])(?:pat|pass|pwd)$",
    re.IGNORECASE,
)
_PLACE_NAME = re.compile(r"(?:file|path|dir|ur[il])$", re.IGNORECASE)  # as KEY_FILE and AUTH_URL
_ID_NAME = re.compile(r"(?<!session)[_-]id$", re.IGNORECASE)  # random, but calls must name it
_RANDOM = re.compile(r"(?=[A-Za-z]{0,15}\d)(?=\d{0,15}[A-Za-z])[A-Za-z\d]{16}")
_WORD = re.compile(r"[\w.~/+%-]+")
_ASSIGNMENT = re.compile(r"(?<![\w-])([\w-]+)=([^\s&;]+)")
_URL_PASSWORD = re.compile(r"://[^\s/:]*:([^\s/]+)@")

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class _Switches(BaseModel):
    enabled: bool = True
    disabled: bool | None = False


class Entry(BaseModel):
    """One server. Keys that belong to other clients are ignored."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    type: Literal["stdio", "http", "streamable-http", "streamableHttp", "sse"] | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: str | None = None
    url: str = Field("", validation_alias=AliasChoices("url", "httpUrl", "serverUrl"))
    headers: dict[str, str] = {}
    allow: list[str] | None = Field(None, validation_alias=_ALLOW)
    refuse: list[str] = []
    start_seconds: Seconds = Field(15, validation_alias="startSeconds")
    call_seconds: Seconds = Field(300, validation_alias="callSeconds")

    @model_validator(mode="before")
    @classmethod
    def _every_refusal_counts(cls, fields: Any) -> Any:
        lists = [fields[key] for key in _REFUSE if key in fields]
        if not all(isinstance(names, list) for names in lists):
            raise ValueError("the tools to refuse must be a list of names")
        return fields | {"refuse": [name for names in lists for name in names]}

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('it needs either "command" or "url"')
        return self

    def variables(self) -> set[str]:
        """The names of the variables that the entry refers to."""
        return {match[1] for match in _VARIABLE.finditer(str(self.model_dump()))}

    def credentials(self) -> tuple[str, ...]:
        """The secrets that the server is handed, in the forms in which it may repeat them.

        Not every value is one: to mask a folder or a host would spoil the server's results.
        """
        variables = {name: os.environ.get(name, "") for name in self.variables()}
        entry = self.expanded(variables)
        settings = [*entry.env.items(), *entry.headers.items()]
        values = [value for _, value in settings]
        everything = "\n".join([entry.url, *entry.args, *values])
        flags = [pair for pair in pairwise(entry.args) if re.fullmatch(r"-[\w-]+", pair[0])]
        found = _URL_PASSWORD.findall(everything)
        not_ids = "\n".join(value for name, value in settings if not _ID_NAME.search(name))
        found += filter(_RANDOM.search, _WORD.findall(not_ids))
        named = [*settings, *variables.items(), *flags, *_ASSIGNMENT.findall(everything)]
        for name, value in named:
            if _SECRET_NAME.search(name) and not _PLACE_NAME.search(name):
                found += [value.strip(), *value.split()[-1:]]  # with and without `Bearer`
        secrets = [text for text in found if not os.path.exists(text)]  # noqa: PTH110 - never raises
        return real_keys([*secrets, *map(unquote, secrets)])

    def expanded(self, environment: Mapping[str, str] = os.environ) -> Self:
        """The entry with each `${NAME}` and `${NAME:-default}` filled in."""

        def value(match: re.Match[str]) -> str:
            if match[1] not in environment and match[2] is None:
                raise SatchelError(f"the variable {match[1]} is not set")
            return environment.get(match[1]) or match[2] or ""

        def filled(field: Any) -> Any:
            if isinstance(field, dict):
                return {key: filled(part) for key, part in field.items()}
            if isinstance(field, list):
                return [filled(part) for part in field]
            return _VARIABLE.sub(value, field) if isinstance(field, str) else field

        return self.model_copy(update=filled(self.model_dump()))


def load(path: Path) -> dict[str, Entry]:
    """The servers of a file that the user named, without those that it turns off."""
    document = read_json(path, MAX_FILE_BYTES)
    fields = document if isinstance(document, dict) else {}
    listed = fields.get("mcpServers", fields.get("servers"))
    if not isinstance(listed, dict):
        raise SatchelError(f'{path} has no "mcpServers" object')
    if len(listed) > MAX_SERVERS:
        raise SatchelError(f"{path} has {len(listed)} servers; the limit is {MAX_SERVERS}")
    entries = {}
    for name, fields in listed.items():
        if not isinstance(fields, dict):
            raise SatchelError(f"{path}: server {name!r}: it is not a JSON object")
        try:
            switches = _Switches.model_validate(fields)
            if switches.enabled and not switches.disabled:
                entries[name] = Entry.model_validate(fields)
        except ValidationError as error:
            first = error.errors()[0]
            where = "".join(f"{part}: " for part in first["loc"])
            cause = first["msg"].removeprefix("Value error, ")
            raise SatchelError(f"{path}: server {name!r}: {where}{cause}") from None
    return entries
