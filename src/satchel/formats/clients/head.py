"""What a client puts before every conversation, and the ways to make that smaller."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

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
