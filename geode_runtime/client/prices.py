"""What a call cost, from the list that ships with genai-prices. Nothing is fetched."""

from functools import cache

from geode_runtime.client.config import ModelConfig
from geode_runtime.model import UNMETERED, Usage


def is_priced(config: ModelConfig) -> bool:
    return config.prices is not None or _is_listed(config.model, config.url)


def metered(config: ModelConfig, sent: object, received: object, cached: object = None) -> Usage:
    """The usage of one call, from the token counts that the server gave, if it gave any."""
    if not (isinstance(sent, int) and isinstance(received, int) and min(sent, received) >= 0):
        return UNMETERED
    hits = min(max(cached, 0), sent) if isinstance(cached, int) else 0
    cost = None
    if prices := config.prices:
        per_hit = prices.input if prices.cached_input is None else prices.cached_input
        cost = ((sent - hits) * prices.input + hits * per_hit + received * prices.output) / 1e6
    elif _is_listed(config.model, config.url):
        cost = _listed_cost(config.model, config.url, sent, received, hits)
    return Usage(1, sent, received, hits, cost)


@cache
def _is_listed(model: str, url: str) -> bool:
    if not url.startswith("https://"):  # No listed provider, so spare the slow import.
        return False
    try:
        # Some entries have no prices at all, which the library adds up to 0.
        return _listed_cost(model, url, 1000, 1000, 0) > 0 or model.endswith(":free")
    except LookupError:
        return False


def _listed_cost(model: str, url: str, sent: int, received: int, hits: int) -> float:
    import genai_prices

    usage = genai_prices.Usage(input_tokens=sent, output_tokens=received, cache_read_tokens=hits)
    return float(genai_prices.calc_price(usage, model, provider_api_url=url).total_price)
