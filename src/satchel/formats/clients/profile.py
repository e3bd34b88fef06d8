"""What a client's requests look like, as data. Each client has one file in `profiles/`.

Its `program` comes before any table; `formats/known_clients.py` explains that.
"""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from satchel.base.conversation import ConversationId
from satchel.context.items import Act, Kind
from satchel.formats.known_clients import PROFILES, known_clients

CLIENTS = [client.name for client in known_clients()]
GENERIC = "generic"
PRINT_MODE_HEADER = "x-satchel-print-mode"  # from a plugin, where the user agent does not show it
_LONGEST_LABEL = 200
# The tables that describe forms and not sentences, which a program of any make may copy.
_COPIED_TABLES = ("tools", "arguments", "tags", "messages", "results")

Table = dict[str, list[str]]
_PLAIN_NAME = re.compile(r"[\w.-]+")  # stays a name within JSON, TOML and a client's wildcards


@dataclass(frozen=True)
class Head:
    """An empty text means that the client has no such thing."""

    search_tool: str = ""  # its own, which loads any of its tools
    search_query: str = ""  # that loads the tool NAME
    search_advice: str = ""  # how the user turns that search on
    # Its tools that the search is tested to load, each with a few words on what it is for.
    deferrable: dict[str, str] = field(default_factory=dict)
    mcp_tool: str = ""  # a pattern for the name of an MCP server's tool, which captures the server
    skill_list: str = ""  # a pattern for its list of skills
    skill_entry: str = ""  # and one for an entry of that list, which captures the name
    # Sentences that give the settings which drop the ENTRIES, and the form of an entry for NAME.
    drop_tools: str = ""
    drop_skills: str = ""
    tool_setting: str = ""
    server_setting: str = ""
    skill_setting: str = ""

    def server_of(self, tool: str) -> str:
        """The MCP server that a tool comes from; empty for one of the client's own."""
        match = re.match(self.mcp_tool, tool) if self.mcp_tool else None
        return match[1] if match and _PLAIN_NAME.fullmatch(tool) else ""

    def skills_in(self, text: str) -> dict[str, str]:
        """Each entry of the list of skills in this text that a setting can drop, by name."""
        listing = re.search(self.skill_list, text) if self.skill_list else None
        entries = re.finditer(self.skill_entry, listing[0]) if listing else ()
        return {entry[1]: entry[0] for entry in entries if _PLAIN_NAME.fullmatch(entry[1])}

    def dropping_tools(self, servers: Collection[str], tools: Collection[str]) -> str:
        entries = _filled(self.server_setting, servers) + _filled(self.tool_setting, tools)
        return self.drop_tools.replace("ENTRIES", ", ".join(entries))

    def dropping_skills(self, skills: Collection[str]) -> str:
        return self.drop_skills.replace("ENTRIES", ", ".join(_filled(self.skill_setting, skills)))


def _filled(form: str, names: Collection[str]) -> list[str]:
    return [form.replace("NAME", name) for name in sorted(names)]


class Patterns(dict[str, list[re.Pattern[str]]]):
    """A table of regular expressions, with several under each name."""

    def __init__(self, table: Table) -> None:
        super().__init__({name: list(map(re.compile, many)) for name, many in table.items()})

    def match(self, name: str, text: str) -> re.Match[str] | None:
        return next(filter(None, (one.match(text) for one in self[name])), None)

    def search(self, name: str, text: str) -> re.Match[str] | None:
        return next(filter(None, (one.search(text) for one in self[name])), None)

    def __missing__(self, name: str) -> list[re.Pattern[str]]:
        return []


@dataclass(frozen=True)
class Compaction:
    """When a client compacts by itself, unless its user says otherwise. Sizes are in tokens."""

    share: float = 0.8  # of its window
    margin: int = 0  # below that
    windows: dict[str, int] = field(default_factory=dict)  # by a pattern of the model's name
    long_window_beta: str = ""  # with this beta feature, it takes the model's own window

    def window(self, model: str, headers: Mapping[str, str]) -> int | None:
        """The window that the client takes a model to have. None if it is the model's own."""
        if self.long_window_beta and self.long_window_beta in headers.get("anthropic-beta", ""):
            return None
        return next((size for name, size in self.windows.items() if re.search(name, model)), None)

    def threshold(self, window: int) -> int:
        return max(int(window * self.share) - self.margin, window // 2)


@dataclass(frozen=True)
class UserChoices:
    """What the user has set in the client, and its requests do not show."""

    compacts_at: int | None = None  # in the provider's tokens; None if the user has not said
    cache_lifetime_is_set: bool = False


@dataclass(frozen=True, eq=False)
class ClientProfile:
    name: str
    habits: frozenset[str]
    """`trims_output`: blank lines are taken off both ends of a command's output.
    `reports_in_json`: any other answer from a tool for subagents is an error.
    `asks_for_its_summary`: a summary is the reply to a question that opens the history.
    `warms_its_cache`: it sends keep-alives of its own."""
    compaction: Compaction
    head: Head
    headers: Table
    """How its requests are told: the start of its `user_agent`, and the headers that name a
    `session`, a `subagent` and a `request_class`, with the `side_classes` of that last one.
    `print_mode` is what its user agent and its transcripts call a run of one task."""
    acts: dict[str, Act]
    """What each of its tools does, by the name in lower case. The file's table is `tools`."""
    arguments: Table
    """The names that its tools give to each kind of argument."""
    tag_kinds: dict[str, Kind]
    """The kind of text that it wraps in each tag. The file's table is `tags`."""
    phrases: Patterns = field(repr=False)
    """Under each `Kind` of text, the words that the client opens such text with."""
    messages: Patterns = field(repr=False)
    """Other forms in the user's role; `messages.py` reads them."""
    results: Patterns = field(repr=False)
    """What the client writes around a tool's output, or in place of it; `results.py` reads them."""

    def conversation_label(self, headers: Mapping[str, str]) -> ConversationId:
        """The client's id for the conversation; empty if it gives none."""
        generic = client_named(GENERIC)
        session = self._header("session", headers) or generic._header("session", headers)
        subagent = self._header("subagent", headers)
        return ConversationId.named(session[:_LONGEST_LABEL], subagent[:_LONGEST_LABEL])

    def asks_aside(self, headers: Mapping[str, str]) -> bool:
        """Whether the client marks the request as a chore of its own, such as a recap."""
        return self._header("request_class", headers) in self.headers.get("side_classes", ())

    def runs_once(self, origin: str) -> bool:
        """Whether this user agent, or a transcript's name for the client, shows print mode."""
        return any(name in origin for name in self.headers.get("print_mode", ()))

    def _header(self, role: str, headers: Mapping[str, str]) -> str:
        return next(filter(None, map(headers.get, self.headers.get(role, ()))), "")


def client_of(headers: Mapping[str, str]) -> ClientProfile:
    """The profile of the client that sent these headers, whose names are in lower case."""
    agent = headers.get("user-agent", "").lower()
    signs = {name: _file(name)["headers"] for name in CLIENTS}
    by_session = [name for name in signs if any(map(headers.get, signs[name]["session"]))]
    by_agent = [name for name in signs if agent.startswith(tuple(signs[name]["user_agent"]))]
    # The session's header counts for more: on some logins pi gives Claude Code's user agent.
    return client_named([*by_session, *by_agent, GENERIC][0])


@cache
def client_named(name: str) -> ClientProfile:
    sources = [_file(name), _file("common")]
    if name == GENERIC:
        sources += [
            {key: _file(client).get(key, {}) for key in _COPIED_TABLES} for client in CLIENTS
        ]

    def table(key: str) -> Table:
        joined: Table = {}
        for source in sources:
            for entry, values in source.get(key, {}).items():
                joined.setdefault(entry, []).extend(values)
        return joined

    return ClientProfile(
        name=name,
        habits=frozenset(sources[0].get("habits", ())),
        compaction=Compaction(**sources[0].get("compaction", {})),
        head=Head(**sources[0].get("head", {})),
        headers=table("headers"),
        acts={tool: Act[act.upper()] for act, tools in table("tools").items() for tool in tools},
        arguments=table("arguments"),
        tag_kinds={tag: Kind[kind.upper()] for kind, tags in table("tags").items() for tag in tags},
        phrases=Patterns(table("phrases")),
        messages=Patterns(table("messages")),
        results=Patterns(table("results")),
    )


@cache
def _file(name: str) -> dict[str, Any]:
    return tomllib.loads((PROFILES / f"{name}.toml").read_text("utf-8"))
