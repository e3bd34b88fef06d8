"""Claude Code's variables for the clouds that serve Claude."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel import service
from satchel.base.errors import SatchelError
from satchel.doors.relay import keys_under
from satchel.launch.changes import Json
from satchel.launch.claude.variables import is_on
from satchel.launch.start import UnmanagedError
from satchel.service import FOUNDRY_RESOURCE, ON_AWS, Address, Route
from satchel.text.encoding import decode

_OTHER_HOST_IN_CONFIG = re.compile(
    r"(?im)^\s*(endpoint_url|use_(fips|dualstack)_endpoint *= *true)"
)
_SECOND_REGION = "ANTHROPIC_SMALL_FAST_MODEL_AWS_REGION"


@dataclass(frozen=True)
class Cloud:
    name: str  # as the service knows it
    title: str
    flag: str  # in `CLAUDE_CODE_USE_…` and `CLAUDE_CODE_SKIP_…_AUTH`
    base_url: str  # the variable

    @property
    def tries_models(self) -> bool:
        """Whether the client does so as it starts, before any hook has run."""
        return self.name in ("bedrock", "mantle", "vertex")

    def signs(self, variables: Mapping[str, str]) -> bool:
        skips = is_on(variables, f"CLAUDE_CODE_SKIP_{self.flag}_AUTH")
        key = "ANTHROPIC_AWS_API_KEY" if self.name == "aws" else "AWS_BEARER_TOKEN_BEDROCK"
        return self.name in ON_AWS and not (skips or variables.get(key))

    def destination(
        self, in_force: Mapping[str, str], from_settings: Mapping[str, str]
    ) -> tuple[str, tuple[Address, Route]]:
        """Its variable, and where its requests go."""
        usual_url = self.usual_url(in_force)
        url = from_settings.get(self.base_url, "")
        resource = from_settings.get(FOUNDRY_RESOURCE, "") if self is FOUNDRY else ""
        route = Route(
            usual_url if resource else "",
            variable="" if url or resource else self.base_url,
            cloud=self.name,
            inherited_url=in_force.get(self.base_url, ""),
            set_up_variables=service.set_up_variables(in_force),
        )
        return self.base_url, (Address("claude", url, self.name, resource), route)

    def usual_url(self, variables: Mapping[str, str]) -> str:
        """Where its requests go, but for a region that each request names."""
        if url := variables.get(self.base_url):
            return url
        if self.name in ON_AWS:
            _require_usual_aws_host(variables, self.base_url)
            if variables.get(_SECOND_REGION) and not self.signs(variables):
                raise UnmanagedError(f"with {_SECOND_REGION}, a request does not show its region")
        region = "us-east-1" if self.signs(variables) else ""
        try:
            return service.cloud_url(self.name, "/model/locations/global/", region, variables)
        except SatchelError as error:
            raise UnmanagedError(f"Claude Code is set to use {self.title}, and {error}") from None


FOUNDRY = Cloud("foundry", "Foundry", "FOUNDRY", "ANTHROPIC_FOUNDRY_BASE_URL")
_GOOGLE = "ANTHROPIC_GOOGLE_CLOUD"
_CLOUDS = (
    Cloud("bedrock", "Bedrock", "BEDROCK", "ANTHROPIC_BEDROCK_BASE_URL"),
    Cloud("mantle", "Bedrock Mantle", "MANTLE", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL"),
    Cloud("aws", "Claude Platform on AWS", "ANTHROPIC_AWS", "ANTHROPIC_AWS_BASE_URL"),
    Cloud("vertex", "Vertex", "VERTEX", "ANTHROPIC_VERTEX_BASE_URL"),
    Cloud("google", "Claude Platform on Google Cloud", _GOOGLE, f"{_GOOGLE}_BASE_URL"),
    FOUNDRY,
)


def chosen(variables: Mapping[str, str]) -> list[Cloud]:
    """Empty for Anthropic's own API or a gateway. Bedrock and Mantle can be on together."""
    if is_on(variables, "CLAUDE_CODE_USE_GATEWAY"):  # then no base URL says where requests go
        raise UnmanagedError("Claude Code is set to use a gateway that it signs in to")
    return [cloud for cloud in _CLOUDS if is_on(variables, f"CLAUDE_CODE_USE_{cloud.flag}")]


def require_aws_keys(
    used: Sequence[Cloud], variables: Mapping[str, str], layers: Sequence[Json], *, is_run: bool
) -> None:
    """Raises UnmanagedError unless Satchel can sign as the client does under these settings."""
    if not any(cloud.signs(variables) for cloud in used):
        return
    if not is_run:  # the service has fewer of them to find credentials with
        for_aws = service.set_up_variables(variables) | service.callers_variables(variables)
        variables = service.own_variables() | for_aws
    if any(layer.get("awsCredentialExport") for layer in layers):
        raise UnmanagedError("only Claude Code has the credentials from `awsCredentialExport`")
    try:
        keys_under(variables)
    except SatchelError as missing:
        raise UnmanagedError(str(missing)) from None


def _require_usual_aws_host(variables: Mapping[str, str], base_url: str) -> None:
    """A private or FIPS endpoint must not be traded for the public one."""
    config = variables.get("AWS_CONFIG_FILE") or "~/.aws/config"
    with suppress(OSError, RuntimeError):  # a file that cannot be read chooses nothing
        if _OTHER_HOST_IN_CONFIG.search(decode(Path(config).expanduser().read_bytes(), "replace")):
            raise UnmanagedError(f"{config} chooses an endpoint, and {base_url} is not set")
