"""A model behind an OpenAI-compatible endpoint."""

from functools import partial

from geode_runtime.client import chat, responses
from geode_runtime.client.config import ModelConfig
from geode_runtime.client.endpoint import Endpoint
from geode_runtime.client.faults import Filtered
from geode_runtime.model import Reply, Request, Usage


class HostedModel:
    def __init__(self, config: ModelConfig, api_key: str | None) -> None:
        self._config = config
        self._endpoint = Endpoint(config, api_key)

    def complete(self, request: Request) -> Reply:
        config = self._config
        wire = responses if config.speaks_responses else chat
        body = wire.encode(config, request)
        decode: partial[Reply] = partial(wire.decode, config)
        try:
            return self._endpoint.post(wire.PATH, body, decode, request.timeout, request.on_wait)
        except Filtered:
            return Reply(usage=Usage(calls=1), finish="refusal")
