"""Posting JSON to a provider, with retries. Plain bytes skip the SDK's costly conversions."""

import json
import math
import random
import ssl
import time
from collections.abc import Callable
from contextlib import closing
from functools import cache
from typing import TypeVar

import httpx2
import openai

from geode_runtime.client.config import OPENAI, ModelConfig
from geode_runtime.client.faults import Transient, classify
from geode_runtime.client.gate import gate_for
from geode_runtime.errors import ModelError, ProviderUnavailable
from geode_runtime.model import Json

Parsed = TypeVar("Parsed")
MAX_REPLY_BYTES = 64 * 2**20
CONNECT_SECONDS = 10
LONGEST_BACKOFF = 16  # Times the first.
RATE_LIMIT_WEIGHT = 0.25  # Of a retry: being told to slow down is no sign of a broken endpoint.
_jitter = random.Random()  # Apart from the global generator, which callers may have seeded.


class _Elsewhere(openai.OpenAI):
    """Leaves out the organization, project and headers that the environment holds for OpenAI."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"Content-Type": "application/json", "User-Agent": "geode"}


class Endpoint:
    def __init__(self, config: ModelConfig, api_key: str | None) -> None:
        self._config, self._key = config, config.key(api_key)
        self._where = f"{config.model} at {config.url}"
        self._gate = gate_for(config.url, config.outage_seconds)
        # One client for each request in flight: a shared pool scans all of its connections
        # on every request.
        self._idle: list[openai.OpenAI] = []

    def post(
        self,
        path: str,
        body: Json,
        parse: Callable[[Json], Parsed],
        timeout: float | None,
        on_wait: Callable[[float], None] | None,
    ) -> Parsed:
        content = json.dumps(body, separators=(",", ":")).encode()
        began = time.monotonic()
        deadline = math.inf if timeout is None else began + timeout
        retries, useful = 0.0, 0.0
        try:
            while True:
                with self._gate.slot(deadline):
                    sent_at = time.monotonic()
                    try:
                        parsed = self._send(path, content, parse, deadline)
                    except Transient as fault:
                        self._gate.failed(fault, sent_at)
                        # Sleeping in the slot keeps the queue from rushing into the same fault.
                        time.sleep(self._pause(fault, retries, deadline))
                        retries += RATE_LIMIT_WEIGHT if fault.rate_limit else 1
                    else:
                        self._gate.succeeded()
                        useful = time.monotonic() - sent_at
                        return parsed
        finally:
            if on_wait and (waited := time.monotonic() - began - useful) > 0.001:
                on_wait(waited)

    def _pause(self, fault: Transient, retries: float, deadline: float) -> float:
        backoff = self._config.backoff * min(2 ** min(retries, 30), LONGEST_BACKOFF)
        pause = fault.wait + backoff * _jitter.uniform(0.5, 1)
        if retries >= self._config.retries or time.monotonic() + pause >= deadline:
            raise ProviderUnavailable(str(fault)) from None
        return pause

    def _send(
        self, path: str, content: bytes, parse: Callable[[Json], Parsed], deadline: float
    ) -> Parsed:
        seconds = max(0.001, min(self._config.request_seconds, deadline - time.monotonic()))
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            raw = _exchange(client, f"{self._config.url}/{path}", content, seconds)
        except openai.APIStatusError as error:
            raise self._fault(error.status_code, error.body, error.response.headers) from None
        except (openai.APIConnectionError, httpx2.HTTPError, TimeoutError) as error:
            cause = error.__cause__ or error
            raise Transient(f"{self._where} gave no reply: {self._hide(repr(cause))}") from None
        finally:
            self._idle.append(client)
        try:
            reply = json.loads(raw)
            if problem := reply.get("error"):  # Routers report an upstream fault under a 200.
                code = problem.get("code") if isinstance(problem, dict) else None
                raise self._fault(code if isinstance(code, int) else 502, problem, httpx2.Headers())
            return parse(reply)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            kind = type(error).__name__
            raise Transient(f"{self._where} sent a reply of the wrong form ({kind}).") from None

    def _fault(self, status: int, body: object, headers: httpx2.Headers) -> ModelError:
        text = body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)
        return classify(self._where, status, self._hide(text), headers)

    def _hide(self, text: str) -> str:
        # Short keys are placeholders for local servers, and would match ordinary words.
        return text.replace(self._key, "[key]") if self._key and len(self._key) > 7 else text

    def _new_client(self) -> openai.OpenAI:
        config = self._config
        http = httpx2.Client(
            verify=_certificates(config.url.startswith("https://")),
            trust_env=config.host not in ("localhost", "127.0.0.1", "::1"),
            follow_redirects=False,
        )
        return (openai.OpenAI if config.host == OPENAI else _Elsewhere)(
            api_key=self._key or "none",
            admin_api_key="",
            base_url=config.url,
            max_retries=0,
            http_client=http,
        )


@cache
def _certificates(needed: bool) -> ssl.SSLContext:
    return httpx2.create_ssl_context() if needed else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


def _exchange(client: openai.OpenAI, url: str, content: bytes, seconds: float) -> bytearray:
    deadline = time.monotonic() + seconds
    timeout = httpx2.Timeout(seconds, connect=min(seconds, CONNECT_SECONDS))
    response = client.post(
        url, cast_to=httpx2.Response, content=content, options={"timeout": timeout}, stream=True
    )
    assert isinstance(response, httpx2.Response)
    raw = bytearray()
    # Read in pieces: a server that trickles keep-alive bytes never trips the socket's timeout.
    with closing(response):
        for piece in response.iter_bytes():
            raw += piece
            if time.monotonic() > deadline or len(raw) > MAX_REPLY_BYTES:
                raise TimeoutError(f"unfinished after {len(raw)} bytes")
    return raw
