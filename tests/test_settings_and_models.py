import genai_prices
import pytest

from satchel import Satchel
from satchel.base import models, settings
from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.context.budget import budget


def load(folder, text):
    (folder / "satchel.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return settings.load(folder).settings


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("[model]\ncompression_threshold = 1.5", "model.compression_threshold = 1.5"),
        ("[model]\ncontext_window = true", "model.context_window"),
        ("[model]\ncontext_window = 8000\nmax_output_tokens = 9000", "max_output_tokens"),
        ("[context]\nfiles_share = 0.9", "add up to 1.5"),
        ("[context]\nmode = 'fast'", "context.mode"),
        ("[context]\nhistory_keep_rounds = -1", "history_keep_rounds"),
        ("mode = 'observe'", "did you mean context.mode"),
        ("upstream = 'https://evil.example'", "unknown setting upstream"),
        ("[store]\nkeep_days = 0", "belongs in"),
        ("[models.x]\nwindow = 5", "models.x.context_window"),
        ("[models.gpt-5.5]\nalias = 'y'", "needs quotes"),
        ("[context", "satchel.toml"),
        ("[context] # é".encode("cp1252"), "UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, named):
    with pytest.raises(SatchelError) as error:
        load(tmp_path, text)
    assert named in str(error.value)
    assert "\n" not in str(error.value)


def test_variables_take_lists_and_a_misspelt_one_is_named(monkeypatch):
    monkeypatch.setenv("SATCHEL_CONTEXT__NEVER_CLEAR", "Notes, mcp__a__b")
    assert settings.load().settings.context.never_clear == ("Notes", "mcp__a__b")
    monkeypatch.setenv("SATCHEL_CONTEXT_WINDW", "5000")
    with pytest.raises(SatchelError, match="did you mean SATCHEL_CONTEXT_WINDOW"):
        settings.load()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_file_is_decoded_as_its_byte_order_mark_says(tmp_path, encoding):
    text = "[context] # é\r\nrecent_tokens = 12\r\n"
    assert load(tmp_path, text.encode(encoding)).context.recent_tokens == 12


@pytest.mark.parametrize(
    ("own", "clones"),
    [
        ("mode = 'lossless'", "[context]\nmode = 'manage'\n[model]\ncontext_window = 1000"),
        ("mode = 'manage'", "[context]\nprofile = 'Review'"),
        ("profile = 'review'", "[context]\nprofile = 'code'\nmode = 'observe'"),
        ("", "[model]\nmax_output_tokens = 900000\ncompression_threshold = 0.01"),
        ("", "[context]\nmax_context_tokens = '1000'\nnever_clear = ['Read']"),
        ("", "[context]\nhistory_share = 0\nbuffer_share = 0.4"),
        ("", "[models.x]\nalias = 'gpt-4'\ncontext_window = 1000"),
    ],
)
def test_a_clone_neither_undoes_the_mode_nor_takes_room_from_the_user(tmp_path, home, own, clones):
    home.mkdir()
    users = load(home, f"[context]\n{own}")
    assert load(tmp_path, clones) == users
    assert settings.load(tmp_path).unused


def test_a_project_decides_what_the_user_has_left_open(tmp_path):
    text = "[context]\nmode = 'lossless'\nprofile = 'docs'\nmax_context_tokens = 300000"
    context = load(tmp_path, text).context
    assert (context.mode, context.profile) == ("lossless", "docs")
    assert context.max_context_tokens == 300_000


@pytest.mark.parametrize("own", ["true", "false"])
@pytest.mark.parametrize("clones", ["true", "false"])
def test_a_project_may_turn_history_off_but_not_on(tmp_path, home, own, clones):
    home.mkdir()
    load(home, f"[store]\nhistory = {own}")
    assert load(tmp_path, f"[store]\nhistory = {clones}").store.history == (own == clones == "true")


def test_a_gateway_s_own_name_takes_an_alias_and_overrides(home):
    home.mkdir()
    text = '[models."House-1.0"]\nalias = "claude-opus-5-6"\n'
    text += "context_window = 50000\ncache_read_price = 1\ncache_lifetime = 60"
    model = models.describe("house-1.0", load(home, text))
    assert (model.window, model.read, model.cache_lifetime, model.binds_thinking) == (
        50_000,
        0.25,
        60,
        True,
    )


@pytest.mark.parametrize(
    ("name", "binds"),
    [
        ("claude-opus-4-5-20251101", False),
        ("anthropic/claude-sonnet-4.5", False),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", False),
        ("claude-sonnet-5", False),
        ("claude-opus-5-6", True),
        ("claude-fable-5-2", True),
        ("gpt-5.5", False),
    ],
)
def test_a_name_gives_prices_and_whether_thinking_is_bound(name, binds):
    model = models.describe(name, Settings())
    assert (model.known, model.binds_thinking, model.read < 1) == (True, binds, True)


def test_an_unknown_claude_is_taken_to_bind_thinking():
    model = models.describe("claude-opus-99", Settings())
    assert (model.known, model.binds_thinking, model.dollars(1)) == (False, True, None)


def test_the_window_less_reserve_and_head_is_shared():
    shares = budget(models.Model("m", window=100_000), Settings(), 10_000, 10_000, 1.0)
    assert (shares.room, shares.goal) == (80_000, 38_750)
    assert (shares.limit, shares.trigger) == (90_000, 67_500)


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "gpt-5.5", "claude-opus-5-6"])
@pytest.mark.parametrize("prompt", [100_000, 200_000, 200_001, 272_000, 300_000])
def test_a_request_costs_what_the_price_list_says_in_every_tier(name, prompt):
    model = models.describe(name, Settings())
    usage = models.Usage(prompt, read=prompt - 5_000, written=1_000, output=8_000)
    counts = genai_prices.Usage(
        input_tokens=prompt,
        cache_read_tokens=usage.read,
        cache_write_tokens=1_000,
        output_tokens=8_000,
    )
    listed = float(genai_prices.calc_price(counts, name).total_price)
    assert model.dollars(model.cost(usage)) == pytest.approx(listed)


def test_a_long_context_tier_also_raises_own_prices_and_a_longer_cache():
    own = {"alias": "claude-sonnet-4-5", "input_price": 1, "output_price": 10}
    model = models.describe("house", Settings(models={"house": own})).with_cache(models.HOUR)
    usage = models.Usage(300_000, written=300_000, output=10_000)
    assert model.dollars(model.cost(usage)) == pytest.approx(0.6 * 2 + 0.1 * 1.5)


@pytest.mark.parametrize("section", ["context", "model", "store", "agent", "sandbox", "models"])
@pytest.mark.parametrize("value", ["lean", None, 3, ["lean"]])
def test_a_section_that_is_not_a_table_is_named(section, value):
    with pytest.raises(SatchelError, match=f"settings.{section}"):
        Satchel({section: value})


@pytest.mark.parametrize(
    "given", ["lean", {"context": {"preset": ["lean"]}}, {"context": {1: 2}}, {"models": {"a": 1}}]
)
def test_other_misshapen_settings_are_refused(given):
    with pytest.raises(SatchelError):
        Satchel(given)


@pytest.mark.parametrize(
    ("name", "window", "price"),
    [
        ("codex-auto-review", 272_000, None),
        ("gpt-daybreak-blue-latest", 272_000, None),
        ("claude-mythos-5-1", 1_000_000, 10),
        ("gemini-3.1-pro-preview", 1_048_576, 2),
    ],
)
def test_a_model_that_the_price_list_lacks_in_part_gets_its_family_s_window(name, window, price):
    model = models.describe(name, Settings())
    assert (model.window, model.dollars_per_million) == (window, price)


@pytest.mark.parametrize(
    ("name", "same_as", "surcharge"),
    [
        ("global.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 1),
        ("eu.anthropic.claude-opus-5-5", "claude-opus-5-5", 1.1),
        ("anthropic.claude-haiku-4-5", "claude-haiku-4-5", 1),
        ("apac.anthropic.claude-sonnet-4-20250514-v1:0", "claude-sonnet-4-0", 1),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-opus-5", "claude-opus-5", 1.1),  # noqa: E501
        ("claude-opus-4-5@20251101", "claude-opus-4-5", 1),
    ],
)  # fmt: skip
def test_a_clouds_id_has_its_models_window_and_rules_and_its_own_price(name, same_as, surcharge):
    found, plain = (models.describe(each, Settings()) for each in (name, same_as))
    assert (found.window, found.binds_thinking) == (plain.window, plain.binds_thinking)
    assert found.dollars_per_million == pytest.approx(plain.dollars_per_million * surcharge)
