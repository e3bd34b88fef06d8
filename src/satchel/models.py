"""What a model's name tells: its window, its prices and how its cache behaves."""

import re
import time
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from satchel.settings import NamedModel, Settings

HOUR, DAY = 3_600, 86_400  # seconds
_PRICE_SECONDS = HOUR // 2  # prices change on the hour or the half hour
_LATEST = 2**33  # a transcript may claim any date
# Claude models up to these versions do not bind thinking to what precedes it. Later and unknown
# ones are taken to.
_UNBOUND = re.compile(r"claude-[1-4]\b|(?:opus|sonnet|haiku|fable)-(?:4\b|5\b(?![-.]\d\b))")
_GATEWAY_WRAPPING = re.compile(r"^.*/|^(?:\w+\.)*anthropic\.|(?:-v\d+:\d+|@\w+|\[\w+\])$")


@dataclass(frozen=True)
class Usage:
    """A request's tokens. `prompt` is the whole input, cache reads and writes included."""

    prompt: int
    read: int = 0
    written: int = 0
    output: int = 0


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
    long_write: float = 2.0
    output: float = 5.0
    cache_lifetime: float = HOUR
    dearer_above: int | None = None  # a longer prompt, in tokens, costs more; None if none does
    listed_prices: Any = field(default=None, compare=False, repr=False)  # from `genai_prices`
    binds_thinking: bool = False
    tokens_per_count: float = 1.0  # the model's tokens for one of ours, until usage tells

    def with_cache(self, lifetime: float | None) -> "Model":
        """The model under the lifetime that a request asks for: 0 is no cache, None the usual."""
        if lifetime == 0:
            return replace(self, read=1.0, write=1.0, cache_lifetime=0)
        if lifetime is None or lifetime <= self.cache_lifetime:
            return self
        write = self.long_write if self.write > 1 else self.write
        return replace(self, write=write, cache_lifetime=lifetime)

    def cost(self, usage: Usage) -> float:
        """The request's price, in units of one fresh input token below any long-context tier."""
        fresh = usage.prompt - usage.read - usage.written
        prompt = fresh + usage.read * self.read + usage.written * self.write
        output = usage.output * self.output
        if self.dearer_above is None or usage.prompt <= self.dearer_above:
            return prompt + output
        prompt_factor, output_factor = _long_context_factors(self.listed_prices, usage)
        return prompt * prompt_factor + output * output_factor

    def dollars(self, cost: float) -> float | None:
        return None if self.dollars_per_million is None else cost * self.dollars_per_million / 1e6


def describe(name: str, settings: Settings, at: float | None = None) -> Model:
    """At the prices of that time, by default now. Some vary with the hour of the day."""
    moment = min(max(0, time.time() if at is None else at), _LATEST)
    when = datetime.fromtimestamp(moment // _PRICE_SECONDS * _PRICE_SECONDS + 1, UTC)
    own = settings.models.get(name.lower(), NamedModel())
    listed = replace(_listed((own.alias or name).lower(), when), name=name)
    window = own.context_window or settings.model.context_window
    model = replace(listed, window=window or listed.window, known=listed.known or bool(window))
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
    return model


@lru_cache(maxsize=256)
def _listed(name: str, when: datetime) -> Model:
    model = Model(name)
    if re.search("claude|opus|sonnet|haiku|fable|mythos", name):
        binds = not _UNBOUND.search(name)
        model = Model(
            name, window=200_000, cache_lifetime=300, binds_thinking=binds, tokens_per_count=1.2
        )
    elif "deepseek" in name:
        model = Model(name, cache_lifetime=24 * HOUR)
    bare = _GATEWAY_WRAPPING.sub("", name)
    found = _look_up(bare, None, when) or _look_up(name, "openrouter", when)
    if found is None:
        return model
    prices = found.model_price
    model = replace(model, known=True, window=found.model.context_window or model.window)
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
        listed_prices=prices,
    )


def _long_context_factors(prices: Any, usage: Usage) -> tuple[float, float]:
    """What the price list's tiers multiply this request's input and its output by.

    They are factors so that they also apply to the user's own prices and to a longer cache.
    """
    import genai_prices
    from genai_prices.types import ModelPrice

    counts = genai_prices.Usage(
        input_tokens=max(usage.prompt, usage.read + usage.written),
        cache_read_tokens=usage.read,
        cache_write_tokens=usage.written,
        output_tokens=usage.output,
    )
    bases = {name: getattr(price, "base", price) for name, price in vars(prices).items()}
    tiered, flat = prices.calc_price(counts), ModelPrice(**bases).calc_price(counts)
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
