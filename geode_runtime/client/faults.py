"""Telling what a failed request means. Providers agree on neither status nor wording."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from geode_runtime import errors

LONGEST_WAIT = 300
_QUOTA = re.compile(
    r"insufficient[_ ](quota|credits|balance)|credit balance is too low|billing_hard_limit"
    r"|PerDay|reached your specified (workspace )?API usage limits"
)
_OVERFLOW = re.compile(
    r"context[_ ](length|size|window)|prompt is too long|input token count.{0,40}exceeds"
    r"|maximum model length|string_above_max_length",
    re.IGNORECASE,
)
_UNPARSABLE = re.compile(r"tool_use_failed|(failed to parse|error parsing) tool call", re.I)
_FILTERED = re.compile(r"content_filter|content_policy_violation|invalid_prompt")
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|valid API key|invalid_api_key")


class Transient(errors.ProviderUnavailable):
    """One failed request that is worth sending again."""

    def __init__(self, message: str, *, rate_limit: bool = False, wait: float = 0) -> None:
        super().__init__(message)
        self.rate_limit, self.wait = rate_limit, wait


class Filtered(errors.ModelError):
    """The provider declines this content. Other requests will go through."""


def classify(where: str, status: int, body: str, headers: Mapping[str, str]) -> errors.ModelError:
    message = f"{where} answered {status}: {' '.join(body.split())[:400]}"
    wait = _retry_after(headers)
    if status == 402 or _QUOTA.search(body) or (status == 429 and wait > LONGEST_WAIT):
        return errors.QuotaExhausted(f"The quota is exhausted. {message}")
    if status == 429:
        return Transient(message, rate_limit=True, wait=wait)
    if status in (401, 403) or _BAD_KEY.search(body):
        return errors.BadKey(f"The key was refused. {message}")
    if status == 413 or (status < 500 and _OVERFLOW.search(body)):
        return errors.ContextOverflow(message)
    if _UNPARSABLE.search(body):
        return errors.UnparsableToolCall(message)
    if status in (408, 409) or (status >= 500 and status != 501):
        return Transient(message, wait=min(wait, LONGEST_WAIT))
    if _FILTERED.search(body):
        return Filtered(message)
    return errors.BadRequest(f"The request was refused. {message}")


def _retry_after(headers: Mapping[str, str]) -> float:
    value = headers.get("retry-after", "0")
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return max(0.0, float(milliseconds) / 1000)
        if "," in value:
            return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
        return max(0.0, float(value))
    except ValueError:
        return 0.0
