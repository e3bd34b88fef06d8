"""Which host a cloud's request goes to, and with whose credentials the service signs it."""

import json
import subprocess
import sys

import pytest
from support.clouds import NO_METADATA, REGION, SECRET, Cloud

from satchel import service
from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.service import Address, Instance, Route
from satchel.service.app import Service
from satchel.service.clouds import cloud_url
from satchel.service.server import LoopbackServer
from satchel.service.upstreams import Upstreams

BASE_URL = "ANTHROPIC_BEDROCK_BASE_URL"
VERTEX = "/projects/p/locations/{}/publishers/anthropic/models/m:rawPredict"
SCOPE = f"AKIDTEAM/20270101/{REGION}/bedrock/aws4_request"
SIGNED = {"authorization": f"AWS4-HMAC-SHA256 Credential={SCOPE}, SignedHeaders=host, Signature=0"}
POST = """import json, sys, urllib.request as u
url, body, headers = sys.argv[1:]
try:
    u.build_opener(u.ProxyHandler({})).open(u.Request(url, body.encode(), json.loads(headers)))
except u.HTTPError as error:
    print(error.read().decode())"""


@pytest.mark.parametrize(
    ("cloud", "path", "signed", "host"),
    [
        ("bedrock", "/model/m/invoke", "", "bedrock-runtime.us-west-2.amazonaws.com"),
        ("bedrock", "/model/m/invoke", "eu-west-1", "bedrock-runtime.eu-west-1.amazonaws.com"),
        ("bedrock", "/inference-profiles", "", "bedrock.us-west-2.amazonaws.com"),
        ("mantle", "/v1/messages", "", "bedrock-mantle.us-west-2.api.aws/anthropic"),
        ("aws", "/v1/messages", "", "aws-external-anthropic.us-west-2.api.aws"),
        ("vertex", VERTEX.format("us-east5"), "", "us-east5-aiplatform.googleapis.com/v1"),
        ("vertex", VERTEX.format("global"), "", "aiplatform.googleapis.com/v1"),
        ("vertex", VERTEX.format("eu"), "", "aiplatform.eu.rep.googleapis.com/v1"),
        ("foundry", "/v1/messages", "", "team.services.ai.azure.com/anthropic"),
    ],
)
def test_the_address_is_the_one_that_the_sdk_would_use(cloud, path, signed, host):
    variables = {"AWS_REGION": "us-west-2", "ANTHROPIC_FOUNDRY_RESOURCE": "team"}
    assert cloud_url(cloud, path, signed, variables) == f"https://{host}"


def test_on_google_cloud_the_caller_s_variables_name_the_workspace():
    variables = {"GOOGLE_CLOUD_PROJECT": "p", "ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID": "w_1/x"}
    assert cloud_url("google", "/v1/messages", "", service.callers_variables(variables)) == (
        "https://claude.googleapis.com/v1/projects/p/locations/global/workspaces/w_1%2Fx/invoke"
    )


@pytest.mark.parametrize("cloud", ["bedrock", "vertex", "foundry"])
def test_a_region_or_a_resource_cannot_name_another_host(cloud):
    name = "elsewhere.invalid#"
    variables = {"AWS_REGION": name, "ANTHROPIC_FOUNDRY_RESOURCE": name}
    with pytest.raises(SatchelError, match="is not a plain name"):
        cloud_url(cloud, VERTEX.format(name), "", variables)


def test_with_no_base_url_the_signatures_region_chooses_among_the_clouds_own_hosts(tmp_path):
    on_bedrock = Address("claude", cloud="bedrock")
    gateway = Address("claude", "http://127.0.0.1:2")
    never_enabled = Address("claude", "http://127.0.0.1:2", cloud="bedrock")
    instance = Instance(tmp_path, 1, {on_bedrock.path: Route("", BASE_URL)})

    def upstream(address):
        upstreams = Upstreams({"AWS_REGION": "us-east-1"})
        return upstreams.of(instance, instance.find(address.path), "/model/m/invoke", SIGNED, None)

    assert upstream(on_bedrock).signer
    assert upstream(on_bedrock).name == f"https://bedrock-runtime.{REGION}.amazonaws.com"
    assert upstream(gateway).signer is None
    with pytest.raises(SatchelError, match="run `satchel enable` to sign"):
        upstream(never_enabled)


def test_the_service_signs_with_the_callers_profile_and_only_for_the_chosen_host(tmp_path):
    keys = tmp_path / "credentials"
    keys.write_text(f"[team]\naws_access_key_id=AKIDTEAM\naws_secret_access_key={SECRET}\n")
    (tmp_path / "local.json").write_text('{"env": {"AWS_PROFILE": "team"}}')
    body = {"anthropic_version": "1", "messages": [{"role": "user", "content": "Hello."}]}
    with Cloud("bedrock") as chosen, Cloud("bedrock") as other:
        chosen.secrets = {"AKIDTEAM": (SECRET, None)}
        route = Route(
            chosen.url,
            variable=BASE_URL,
            cloud="bedrock",
            set_up_variables={"AWS_SHARED_CREDENTIALS_FILE": str(keys)},
            project_settings=["local.json"],
        )
        listener, places = service.listen_on_free_port(), {"HOME": str(tmp_path)}
        instance = Instance(
            paths.service_folder(), listener.getsockname()[1], {"/c": route}, places
        )
        instance.save()
        app = Service(instance, print)

        def refusal(more_headers, **variables):
            url = f"{instance.url}/c/model/anthropic.claude-opus-5-5/invoke"
            args = [url, json.dumps(body), json.dumps(SIGNED | more_headers)]
            command = [sys.executable, "-IS", "-c", POST, *args]
            variables |= NO_METADATA
            return subprocess.check_output(command, cwd=tmp_path, env=variables, text=True)

        with LoopbackServer(app, listener).in_background():
            own_file = {"AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "the-callers-own")}
            own_file["HOME"] = str(tmp_path)
            assert "credentials" in refusal({}, **own_file)  # the project's profile waits for trust
            trusted = {"projects": {str(tmp_path): {"hasTrustDialogAccepted": True}}}
            (tmp_path / ".claude.json").write_text(json.dumps(trusted))
            assert refusal({"x-satchel-upstream": other.url}, **own_file) == ""
            assert "run `satchel enable`" in refusal({}, **{BASE_URL: other.url})
        app.engine.store.close()
    assert (len(chosen.seen), chosen.refused) == (1, [])
    assert not (other.seen or other.refused)
