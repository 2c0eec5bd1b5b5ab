"""The one model client. The OpenAI SDK is slow to import, so it loads with the first `connect`."""

from geode_runtime.client.config import ModelConfig, Prices
from geode_runtime.client.prices import is_priced
from geode_runtime.model import Model

__all__ = ["ModelConfig", "Prices", "connect", "is_priced"]


def connect(config: ModelConfig, api_key: str | None = None) -> Model:
    """A model that any number of threads may share. No request is sent yet."""
    from geode_runtime.client.hosted import HostedModel

    return HostedModel(config, api_key)
