"""Which logins count as a subscription, which Satchel never spends."""

import httpx2
import pytest
from support.doors import DOORS

from satchel.base.settings import Settings
from satchel.doors.relay import engine_request
from satchel.engine import Engine

CLAUDE, OPENAI = "https://api.anthropic.com/v1/messages", "https://api.openai.com/v1/responses"
KEY, JWT = {"authorization": "Bearer sk-dummy"}, {"Authorization": "Bearer eyJhbGc.eyJzdWI.dummy"}
BETA = {"anthropic-beta": "other,oauth-2025-04-20"}


def choices_on_plan(address, headers):
    """The values of `login` under which the request counts as a subscription's."""
    url, found = httpx2.URL(address), set()
    for login in ("auto", "key", "subscription"):
        request = engine_request(url.path, headers, {}, now=0, provider=address, login=login)
        assert request.allows_own_calls is not request.on_plan
        if request.on_plan:
            found.add(login)
    return found


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        (OPENAI, JWT),
        ("https://API.openai.com:443/v1/responses", JWT),
        (OPENAI, KEY | {"chatgpt-account-id": "one"}),
        ("https://gateway.invalid/backend-api/codex/responses", KEY),
        ("https://api.githubcopilot.com/chat/completions", KEY),
        ("https://api.z.ai/api/coding/paas/v4/chat/completions", KEY),
        ("https://open.bigmodel.cn/api/coding/paas/v4/chat/completions", KEY),
        ("https://ark.cn-beijing.volces.com/api/coding/v3/chat/completions", KEY),
        ("https://api.kimi.com/coding/v1/messages", KEY),
        ("https://coding.dashscope.aliyuncs.com/apps/anthropic/v1/messages", KEY),
        ("https://coding-intl.dashscope.aliyuncs.com/v1/chat/completions", KEY),
        ("https://token-plan.maas.qwencloudapi.com/compatible-mode/v1/chat/completions", KEY),
        ("https://token-plan-ams.xiaomimimo.com/v1/chat/completions", KEY),
        ("https://api.x.ai/v1/responses", KEY | {"x-satchel-plan": "true"}),
        ("https://opencode.ai/zen/go/v1/chat/completions", KEY),
    ],
)
def test_no_setting_makes_a_key_of_a_sure_subscription(address, headers):
    assert choices_on_plan(address, headers) == {"auto", "key", "subscription"}


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        (CLAUDE, {"authorization": "Bearer sk-ant-oat01-dummy"}),
        (CLAUDE, {"x-api-key": "sk-ant-oat01-dummy"}),
        (CLAUDE, KEY | BETA),
        (CLAUDE, KEY | BETA | {"x-api-key": "sk-ant-api03-dummy"}),
        ("https://api.z.ai/api/anthropic/v1/messages", KEY),
    ],
)
def test_a_login_in_doubt_is_a_subscription_unless_the_user_says_otherwise(address, headers):
    assert choices_on_plan(address, headers) == {"auto", "subscription"}


@pytest.mark.parametrize(
    ("address", "headers"),
    [
        (OPENAI, KEY),
        (CLAUDE, BETA | {"x-api-key": "sk-ant-api03-dummy"}),
        ("https://mine.openai.azure.com/openai/v1/responses", JWT),
        ("https://api.z.ai/api/paas/v4/chat/completions", KEY),
        ("https://opencode.ai/zen/v1/chat/completions", KEY),
        ("https://dashscope.aliyuncs.com/compatible-mode/v1/chat/completions", KEY),
    ],
)
def test_any_other_login_is_a_key_unless_the_user_says_otherwise(address, headers):
    assert choices_on_plan(address, headers) == {"subscription"}


@pytest.mark.parametrize(("login", "on_plan"), [("auto", False), ("subscription", True)])
def test_every_door_follows_the_setting(kind, provider, monkeypatch, login, on_plan):
    seen, prepare = [], Engine.prepare

    def watched(engine, request):
        seen.append(request.on_plan)
        return prepare(engine, request)

    monkeypatch.setattr(Engine, "prepare", watched)
    with DOORS[kind](provider.url, Settings(cache={"login": login})) as door:
        door.caller().work()
    assert seen == [on_plan]
