"""What a model's name tells: its window, its prices and how its cache behaves."""

import ipaddress
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlsplit

from satchel.base.settings import NamedModel, Settings

HOUR = 3_600  # seconds
DAY = 24 * HOUR
_PRICE_SECONDS = HOUR // 2  # prices change on the hour or the half hour
_LATEST = 2**33  # a transcript may claim any date
# Claude models up to these versions do not bind thinking to what precedes it. Later and unknown
# ones are taken to.
_UNBOUND = re.compile(r"claude-[1-4]\b|(?:opus|sonnet|haiku|fable)-(?:4\b|5\b(?![-.]\d\b))")
_GATEWAY_WRAPPING = re.compile(
    r"^(?:.*/)?(?:[\w-]+\.)*anthropic\.|^.*/|(?:-v\d+:\d+|@\w+|\[\w+\])$"
)
_ON_BEDROCK = re.compile(r"(?:^|/)((?:[\w-]+\.)?anthropic\.[^/]+)$")  # alone, or in an ARN
_OPENAI = re.compile(r"codex|gpt-(?:[5-9]|4\.1|daybreak)")
_OPENAI_IN_MEMORY = re.compile(r"gpt-(?:4\.1|5(?:\.[0-4])?)-(?:mini|nano)")  # their cache is brief
_OPENAI_FROM_6_2 = re.compile(r"gpt-(?:6\.[2-9]|[7-9])")  # these drop reasoning after an edit
# An Ollama tag, or a file of weights. OpenRouter's `:free` and Bedrock's `:0` are neither.
_LOCAL_NAME = re.compile(r":(?:latest|[ex\d.]+[bm]\b)|gguf|\bi?q\d_")
_STATES_ITS_SIZE = re.compile(r"\db\b")  # as models with open weights do
_PRIVATE_HOST = re.compile(r"^[^.]+$|\.(?:localhost|local|lan|internal|ts\.net)$")
_LOCAL_PORTS = (11434, 1234)  # Ollama's and LM Studio's
_CODEX_WINDOW = 272_000  # what Codex's catalogue gives the models that the price list lacks
_LEAST_PROMISE = HOUR // 2  # a lifetime that is asked for is a minimum; a shorter one is a limit
_US_ONLY = 1.1  # Anthropic's surcharge for `inference_geo: "us"`, which the price list lacks

Terms = dict[str, str]
"""What a reply says that changes its price, such as `speed` or `service_tier`."""


@dataclass(frozen=True)
class Usage:
    """A request's tokens. `prompt` is the whole input, cache reads and writes included."""

    prompt: int
    read: int = 0
    written: int = 0
    output: int = 0
    written_long: int | None = None  # the part of `written` kept for an hour; None if not told
    model: str = ""  # empty for the one that was asked
    terms: Terms = field(default_factory=dict)
    # What else the provider ran and billed for the request: earlier rounds of its own tool loop,
    # an advisor, a compaction. The fields above are those of the last round on the conversation.
    other_rounds: tuple["Usage", ...] = ()
    charge: float | None = None  # the dollars for all of it, if the provider states them

    @property
    def other_input(self) -> int:
        """The input tokens of the other rounds."""
        return sum(each.prompt for each in self.other_rounds)


@dataclass(frozen=True)
class PlanLimit:
    """How much of one of a subscription's limits has been used."""

    window: str  # such as 5h or 7d
    used: float  # 1 is all of it
    resets_at: float | None  # in seconds since 1970; None if the provider does not say


@dataclass(frozen=True)
class Model:
    """`read`, `write` and `output` are multiples of the input price, below any long-context tier.

    The defaults are the assumptions for an unknown model: a dear cache that lasts, so that cuts
    are rare, and a window that most current models have.
    """

    name: str
    known: bool = False
    window: int = 128_000
    dollars_per_million: float | None = None
    read: float = 0.1
    write: float = 1.25
    short_write: float = 1.25  # `write` is this or `long_write`, as the request asks
    long_write: float = 2.0
    output: float = 5.0
    cache_lifetime: float = HOUR
    dearer_above: int | None = None  # a longer prompt, in tokens, costs more; None if none does
    dearer_by: float = 1.0  # the multiple that such a prompt costs
    # The prices in `genai_prices` under some terms. None if it lists none.
    listed_prices: Callable[[Terms], Any] | None = field(default=None, compare=False, repr=False)
    # Describes another model, under the same settings and at the same time.
    other: Callable[[str], "Model"] | None = field(default=None, compare=False, repr=False)
    binds_thinking: bool = False
    strict_template: bool = False  # it takes a user's message only after a reply with no call
    tokens_per_count: float = 1.0  # the model's tokens for one of ours, until usage tells

    def with_cache(self, lifetime: float | None) -> "Model":
        """The model under the lifetime that a request asks for: 0 is no cache, None the usual."""
        if lifetime == 0:
            return replace(self, read=1.0, write=1.0, cache_lifetime=0)
        if lifetime is None or _LEAST_PROMISE <= lifetime <= self.cache_lifetime:
            return self
        dearer = lifetime > self.cache_lifetime and self.write > 1
        write = self.long_write if dearer else self.write
        return replace(self, write=write, cache_lifetime=lifetime)

    def cost(self, usage: Usage) -> float:
        """The price of every round of a request, in units of one standard fresh input token."""
        return sum(map(self._cost_at_its_model, (usage, *usage.other_rounds)))

    def _cost_at_its_model(self, usage: Usage) -> float:
        """The price of one round. A model with no known price is taken to cost what this does."""
        other = self.other(usage.model) if self.other and usage.model else self
        others_price = other.dollars_per_million if other.name != self.name else None
        if not others_price or not self.dollars_per_million:
            return self._cost_of_round(usage)
        return other._cost_of_round(usage) * others_price / self.dollars_per_million

    def _cost_of_round(self, usage: Usage) -> float:
        prompt_factor, output_factor = self.factors(usage)
        output = usage.output * self.output
        return self.plain_input_cost(usage) * prompt_factor + output * output_factor

    def plain_input_cost(self, usage: Usage) -> float:
        """The price of one round's prompt, before the factors for its length and terms."""
        writes = usage.written * self.write
        long = usage.written_long
        if long is not None and self.short_write > 1:
            writes = long * self.long_write + (usage.written - long) * self.short_write
        fresh = max(0, usage.prompt - usage.read - usage.written)
        return fresh + usage.read * self.read + writes

    def factors(self, usage: Usage) -> tuple[float, float]:
        """What a round's length and terms multiply the price of its input and of its output by.

        They are factors so that they also apply to the user's own prices and to a longer cache.
        """
        region = _US_ONLY if usage.terms.get("inference_geo") == "us" else 1.0
        is_long = self.dearer_above is not None and usage.prompt > self.dearer_above
        is_standard = not is_long and not usage.terms
        if is_standard or not self.listed_prices:
            return region, region
        prompt, output = _listed_factors(self.listed_prices, usage)
        return prompt * region, output * region

    def dollars(self, cost: float) -> float | None:
        return None if self.dollars_per_million is None else cost * self.dollars_per_million / 1e6

    def charging(self, usage: Usage) -> "Model":
        """The model at the price that makes this usage cost what the provider says it did."""
        if usage.charge is None:
            return self
        return replace(self, dollars_per_million=usage.charge * 1e6 / (self.cost(usage) or 1))


def describe(
    name: str, settings: Settings, at: float | None = None, served_by: str = "", provider: str = ""
) -> Model:
    """The named model, at the prices of that time, by default now. Some vary with the hour.

    `served_by` is the model behind the name, where a reply has told it. The user's alias beats it.
    `provider` is the URL that serves it. On a local server it has no price but the user's.
    """
    moment = min(max(0, time.time() if at is None else at), _LATEST)
    when = datetime.fromtimestamp(moment // _PRICE_SECONDS * _PRICE_SECONDS + 1, UTC)
    own = settings.models.get(name.lower(), NamedModel())
    listed = _listed((own.alias or served_by or name).lower(), when)
    window = own.context_window or settings.model.context_window
    model = replace(
        listed,
        name=name,
        other=partial(describe, settings=settings, at=moment),
        window=window or listed.window,
        known=listed.known or bool(window),
    )
    if not own.alias and _is_local(f"{name} {served_by}".lower(), provider):
        model = replace(model, dollars_per_million=None)
    if own.cache_lifetime is not None:
        model = replace(model, cache_lifetime=own.cache_lifetime)
    if own.input_price is not None:
        model = replace(model, dollars_per_million=own.input_price)
    if price := model.dollars_per_million:
        model = replace(
            model,
            read=model.read if own.cache_read_price is None else own.cache_read_price / price,
            write=model.write if own.cache_write_price is None else own.cache_write_price / price,
            output=model.output if own.output_price is None else own.output_price / price,
        )
    return replace(model, short_write=model.write)


@lru_cache(maxsize=256)
def _is_local(names: str, provider: str) -> bool:
    """Whether the user runs the model. A private address alone may be a gateway's."""
    looks_local = urlsplit(provider).port in _LOCAL_PORTS or _STATES_ITS_SIZE.search(names)
    return bool(_LOCAL_NAME.search(names) or (is_private(provider) and looks_local))


def is_private(provider: str) -> bool:
    """Whether this address is on the user's own machine or network."""
    host = urlsplit(provider).hostname or ""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(_PRIVATE_HOST.search(host))


@lru_cache(maxsize=256)
def _listed(name: str, when: datetime) -> Model:
    model = Model(name)
    if re.search("claude|opus|sonnet|haiku|fable|mythos", name):
        binds = not _UNBOUND.search(name)
        model = Model(
            name, window=200_000, cache_lifetime=300, binds_thinking=binds, tokens_per_count=1.2
        )
    elif "deepseek" in name:
        model = Model(name, cache_lifetime=DAY)
    elif _OPENAI.search(name):
        lifetime = HOUR // 6 if _OPENAI_IN_MEMORY.search(name) else HOUR // 2
        binds = bool(_OPENAI_FROM_6_2.search(name))
        model = Model(name, window=_CODEX_WINDOW, cache_lifetime=lifetime, binds_thinking=binds)
    bare = _GATEWAY_WRAPPING.sub("", name)
    on_bedrock = _ON_BEDROCK.search(name)  # a regional profile costs more than a global one
    found = (
        (_look_up(on_bedrock[1], "aws", when) if on_bedrock else None)
        or _look_up(bare, None, when)
        or _look_up(name, "openrouter", when)
        or _look_up(bare.replace("mythos", "fable"), None, when)  # one model under two names
    )
    if found is None:
        return model
    prices = found.model_price
    if window := found.model.context_window or _window_elsewhere(found.model.id):
        model = replace(model, known=True, window=window)
    price = _base(prices.input_mtok)
    if not price:
        return model
    tier = next(iter(getattr(prices.input_mtok, "tiers", ())), None)
    return replace(
        model,
        dollars_per_million=price,
        read=(_base(prices.cache_read_mtok) or price) / price,
        write=(_base(prices.cache_write_mtok) or price) / price,
        long_write=(_base(prices.cache_write_1h_mtok) or 2.5 * price) / price,
        output=_base(prices.output_mtok) / price,
        dearer_above=tier.start if tier else None,
        dearer_by=float(tier.price) / price if tier else 1.0,
        listed_prices=partial(found.model.get_prices, when),
    )


def _window_elsewhere(listed_id: str) -> int | None:
    """The smallest window that any provider lists for this model. None if none lists one."""
    from genai_prices.data_snapshot import get_snapshot

    listed = (model for provider in get_snapshot().providers for model in provider.models)
    windows = (model.context_window for model in listed if model.id.split("/")[-1] == listed_id)
    return min(filter(None, windows), default=None)


def _listed_factors(prices_under: Callable[[Terms], Any], usage: Usage) -> tuple[float, float]:
    import genai_prices
    from genai_prices.types import ModelPrice

    counts = genai_prices.Usage(
        input_tokens=max(usage.prompt, usage.read + usage.written),
        cache_read_tokens=usage.read,
        cache_write_tokens=usage.written,
        output_tokens=usage.output,
    )
    bases = {name: getattr(price, "base", price) for name, price in vars(prices_under({})).items()}
    tiered = prices_under(usage.terms).calc_price(counts)
    flat = ModelPrice(**bases).calc_price(counts)
    return (
        float(tiered["input_price"] / flat["input_price"]) if flat["input_price"] else 1.0,
        float(tiered["output_price"] / flat["output_price"]) if flat["output_price"] else 1.0,
    )


def _look_up(name: str, provider: str | None, when: datetime) -> Any:
    import genai_prices

    try:
        return genai_prices.calc_price(
            genai_prices.Usage(), name, provider_id=provider, genai_request_timestamp=when
        )
    except LookupError:
        return None


def _base(price: Any) -> float:
    return float(getattr(price, "base", price) or 0)
