import re
from pathlib import Path

import pytest

from satchel.base.settings import Context
from satchel.catalog.servers_file import Entry
from satchel.text.secrets import MASK

pytestmark = pytest.mark.anyio
LINES = [f"copied file number {n} of the batch to the backup" for n in range(3000)]
LOG = "\n".join([*LINES[:1500], "ERROR: disk quota exceeded", *LINES[1500:]])
IMAGE = {"type": "image", "data": "aGVsbG8=", "mimeType": "image/png"}


def block(text):
    return {"type": "text", "text": text}


async def relayed(client, *content, **fields):
    result = {"content": list(content), **fields}
    return await client.call_tool("a__look", {"do": "answer", "with": {"result": result}})


def original(shown):
    return Path(re.search(r"whole result is in (\S+\.txt) \(\d+ lines", shown.text)[1]).read_text()


async def test_a_big_failure_is_sampled_archived_and_still_a_failure(gateway, scripted):
    async with gateway({"a": scripted("a")}) as client:
        result = await relayed(
            client, block(LOG), IMAGE, isError=True, structuredContent={"content": LOG}
        )
        recalled = await client.call_tool("recall", {"query": "number 2222"})
    sample, image = result.content
    assert (result.is_error, result.structured_content, image.data) == (True, None, IMAGE["data"])
    assert sample.text.startswith("[Satchel: a verbatim sample. The call FAILED.")
    assert "\nERROR: disk quota exceeded\n" in sample.text
    assert len(sample.text) < len(LOG) / 10
    assert original(sample) == LOG
    assert LINES[2222] in recalled.content[0].text


async def test_structured_content_and_resources_are_not_lost(gateway, scripted):
    async with gateway({"a": scripted("a")}) as client:
        small = await relayed(client, block("Done."), IMAGE, structuredContent={"rows": 1})
        big = await relayed(client, block("Done."), structuredContent={"rows": LINES})
        resource = {"type": "resource", "resource": {"uri": "file:///a.log", "text": LOG}}
        embedded = await relayed(client, resource)
    assert (small.content[0].text, small.structured_content) == ("Done.", {"rows": 1})
    assert small.content[1].mime_type == "image/png"
    assert big.content[0].text == "Done."
    assert LINES[2222] in original(big.content[1])
    assert original(embedded.content[0]) == f"file:///a.log\n{LOG}"


@pytest.mark.parametrize("mode", ["manage", "observe", "lossless"])
async def test_it_goes_whole_with_no_archive_or_in_another_mode(gateway, scripted, home, mode):
    if mode == "manage":
        home.mkdir()
        (home / "archive").write_text("a file, where the folder should be")
    async with gateway({"a": scripted("a")}, Context(mode=mode)) as client:
        assert (await relayed(client, block(LOG))).content[0].text == LOG


@pytest.mark.parametrize(
    ("fields", "secret"),
    [
        ({"env": {"GITHUB_TOKEN": "made-up-token"}}, "made-up-token"),
        ({"env": {"SERVICE_KEY": 'made-up "key"'}}, 'made-up \\"key\\"'),
        ({"env": {"LOGIN": "${MY_SECRET}"}}, "made-up-secret"),
        ({"env": {"DB": "postgres://me:made%2Dup%2Dword@db/x"}}, "made-up-word"),
        ({"env": {"BOT": '{"as": "Bearer ntn_madeUp0123456789abc"}'}}, "ntn_madeUp0123456789abc"),
        ({"headers": {"Authorization": "Bearer made-up-bearer "}}, "made-up-bearer"),
        ({"headers": {"Cookie": "a=b; token=made-up-cookie; c=d"}}, "made-up-cookie"),
        ({"args": ["--api-key", "made-up-flag"]}, "made-up-flag"),
        ({"args": ["https://example.com/?api_key=made-up-query&a=b"]}, "made-up-query"),
        ({"args": ["half an emoji: \ud83d"]}, "made-up-provider-key"),
    ],
)
async def test_a_credential_is_masked_in_every_result(
    gateway, scripted, home, monkeypatch, fields, secret
):
    monkeypatch.setenv("MY_SECRET", "made-up-secret")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-provider-key")
    refusal = f"ERROR: {secret} was refused"
    error = {"error": {"code": -32000, "message": refusal}}
    async with gateway({"a": scripted("a"), "b": {"command": "${UNSET}", **fields}}) as client:
        small = await relayed(client, block(refusal), structuredContent={"why": [refusal]})
        failed = await client.call_tool("a__look", {"do": "answer", "with": error})
        (sample,) = (await relayed(client, block(f"{refusal}\n{LOG}"))).content
    assert small.content[0].text == f"ERROR: {MASK} was refused"
    assert small.structured_content == {"why": [small.content[0].text]}
    assert failed.content[0].text == f"the server a failed: ERROR: {MASK} was refused"
    assert f"ERROR: {MASK} was refused" in sample.text
    assert original(sample) == f"ERROR: {MASK} was refused\n{LOG}"
    assert not any(secret in file.read_text() for file in home.glob("archive/**/*.txt"))


def test_a_setting_is_no_credential(tmp_path):
    settings = {
        "API_HOST": "eu-west-1.example.com",
        "AUTH_URL": "https://example.com/sign-in",
        "KEY_FILE": "/run/keys/absent-1.pem",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
        "NOTION_DATABASE_ID": "0a1b2c3d4e5f60718293a4b5c6d7e8f9",
        "MODEL": "claude-sonnet-4-5-20250929",
        "TOKENIZERS_PARALLELISM": "false",
    }
    headers = {"Accept": "application/json, text/event-stream", "X-Api-Version": "2022-11-28"}
    assert Entry(command="a", env=settings, headers=headers).credentials() == ()
