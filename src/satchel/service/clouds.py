"""Where a request for Claude on a cloud would have gone, and what leads to its AWS credentials."""

import re
from collections.abc import Mapping
from urllib.parse import quote

from satchel.base.errors import SatchelError

FOUNDRY_RESOURCE = "ANTHROPIC_FOUNDRY_RESOURCE"
ON_AWS = {
    "bedrock": "https://bedrock-runtime.{}.amazonaws.com",
    "mantle": "https://bedrock-mantle.{}.api.aws/anthropic",
    "aws": "https://aws-external-anthropic.{}.api.aws",
}
_BEDROCK_CONTROL = "https://bedrock.{}.amazonaws.com"  # lists inference profiles
_VERTEX_WIDE = {
    "global": "https://aiplatform.googleapis.com/v1",
    "us": "https://aiplatform.us.rep.googleapis.com/v1",
    "eu": "https://aiplatform.eu.rep.googleapis.com/v1",
}
_VERTEX_REGION = re.compile(r"/locations/([^/]*)/")
_OTHER_AWS_HOST = re.compile(r"AWS_ENDPOINT_URL(_BEDROCK.*)?|AWS_USE_(FIPS|DUALSTACK)_ENDPOINT")
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}")
# These can have botocore run a program, so they are those of the shell that set the service up.
_FROM_SET_UP = (
    *("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_DATA_PATH"),
    *("PATH", "USER", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"),
)
_GOOGLE_PLACE = (
    *("ANTHROPIC_GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT"),
    *("ANTHROPIC_GOOGLE_CLOUD_LOCATION", "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID"),
)
# All of AWS's that is taken from a project's settings, which arrive with a clone.
FROM_PROJECT = (
    *("AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *_GOOGLE_PLACE,
)


def cloud_url(cloud: str, path: str, signed_region: str, variables: Mapping[str, str]) -> str:
    """The cloud's own base URL for a request. `signed_region` is empty if it has no signature."""
    if cloud == "foundry":
        resource = _label(variables.get(FOUNDRY_RESOURCE, ""), FOUNDRY_RESOURCE)
        return f"https://{resource}.services.ai.azure.com/anthropic"
    if cloud == "google":
        return _on_google(variables)
    if cloud == "vertex":
        found = _VERTEX_REGION.search(path)
        region = _label(found[1] if found else "", "Vertex's region")
        return _VERTEX_WIDE.get(region, f"https://{region}-aiplatform.googleapis.com/v1")
    for name in filter(_OTHER_AWS_HOST.fullmatch, variables):
        if variables[name].lower() not in ("", "false"):  # it must not be traded for the public one
            raise SatchelError(f"{name} chooses an endpoint that is not given as the base URL")
    is_control = cloud == "bedrock" and not path.startswith("/model/")
    region = signed_region or variables.get("AWS_REGION") or variables.get("AWS_DEFAULT_REGION", "")
    return (_BEDROCK_CONTROL if is_control else ON_AWS[cloud]).format(_label(region, "AWS_REGION"))


def set_up_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Those of them that are stored with a route. None is a secret."""
    return {name: variables[name] for name in _FROM_SET_UP if name in variables}


def callers_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Those of them that each caller brings."""
    return {
        name: value
        for name, value in variables.items()
        if name.startswith(("AWS_", *_GOOGLE_PLACE)) and name not in _FROM_SET_UP
    }


def _on_google(variables: Mapping[str, str]) -> str:
    own, usual, location, workspace = (quote(variables.get(name, ""), "") for name in _GOOGLE_PLACE)
    if not (workspace and (own or usual)):
        raise SatchelError("its variables do not name both the project and the workspace")
    place = f"projects/{own or usual}/locations/{location or 'global'}/workspaces/{workspace}"
    return f"https://claude.googleapis.com/v1/{place}/invoke"


def _label(text: str, what: str) -> str:
    """It becomes part of a host's name, so it must not be able to name another host."""
    if not _LABEL.fullmatch(text):
        raise SatchelError(f"{what} is not a plain name" if text else f"{what} is not set")
    return text
