"""Which model to call, where, and with which key."""

import os
from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from geode_runtime.errors import BadKey
from geode_runtime.strict import Strict

OPENAI = "api.openai.com"
GOOGLE = "generativelanguage.googleapis.com"
# By default a key goes to its own provider and nowhere else.
_KEY_VARIABLES = {
    OPENAI: "OPENAI_API_KEY",
    GOOGLE: "GEMINI_API_KEY",
    "api.anthropic.com": "ANTHROPIC_API_KEY",
    "api.typesafe.ai": "TYPESAFE_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
}


class Prices(Strict):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)


class ModelConfig(Strict):
    model: str = Field(min_length=1)
    effort: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    api: Literal["chat", "responses"] | None = None
    temperature: float | None = Field(default=None, ge=0)
    max_output_tokens: int | None = Field(default=None, ge=1)
    # False for a server that refuses JSON schemas; "chat" for one that, like llama.cpp, heeds
    # them only in the form of Chat Completions.
    structured_output: bool | Literal["chat"] = True
    prices: Prices | None = None
    timeout: float | None = Field(default=None, gt=0)
    retries: int = Field(default=8, ge=0)
    backoff: float = Field(default=0.5, ge=0)
    outage_seconds: float = Field(default=20, gt=0)

    @field_validator("base_url")
    @classmethod
    def _plain_url(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be a URL such as http://localhost:8000/v1")
        if parts.username or parts.password or parts.query or parts.fragment:
            raise ValueError("must hold no password or query; name the key with api_key_env")
        return parts.geturl().rstrip("/")

    @property
    def url(self) -> str:
        return self.base_url or f"https://{OPENAI}/v1"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def speaks_responses(self) -> bool:
        return self.api == "responses" if self.api else self.base_url is None

    @property
    def request_seconds(self) -> float:
        """How long one request may take before it counts as stalled."""
        return self.timeout or (600 if self.effort in ("high", "xhigh", "max") else 120)

    @property
    def key_env(self) -> str | None:
        secure = self.url.startswith("https://")
        return self.api_key_env or (_KEY_VARIABLES.get(self.host) if secure else None)

    def key(self, given: str | None = None) -> str | None:
        if given is None and self.key_env:
            if not (self.base_url or self.api_key_env) and os.environ.get("OPENAI_BASE_URL"):
                raise BadKey(
                    "OPENAI_BASE_URL is set, so OPENAI_API_KEY may be another provider's. "
                    f"Name the base URL of {self.model} and its key's variable, or unset it."
                )
            given = os.environ.get(self.key_env, "")
            if not given.strip():
                raise BadKey(f"{self.model} needs a key: set {self.key_env}.")
        key = (given or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise BadKey(f"The key for {self.model} holds characters that no key has.")
        return key or None
