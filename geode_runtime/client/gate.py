"""What all callers of one endpoint share: how many may be in flight, and whether it is down."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from geode_runtime.client.faults import Transient
from geode_runtime.errors import Outage, ProviderUnavailable

MOST_IN_FLIGHT = 1024
CUT = 0.7
FAILURES_FOR_OUTAGE = 4
RATE_LIMIT_PATIENCE = 3.5  # Times the usual: a limit per minute can take a minute to clear.


class Gate:
    """The limit grows by one for each window of successes and is cut at a rate limit."""

    def __init__(self, outage_seconds: float) -> None:
        self._patience = outage_seconds
        self._lock = threading.Lock()
        self._queue: deque[threading.Event] = deque()
        self._limit = float(MOST_IN_FLIGHT)
        self._in_flight = self._failures = 0
        self._cut_at = self._succeeded_at = self._failed_at = self._down_until = -math.inf
        self._failing_since = math.inf
        self._last_failure = ""

    @contextmanager
    def slot(self, deadline: float) -> Iterator[None]:
        turn = threading.Event()
        with self._lock:
            self._queue.append(turn)
            self._admit()
        try:
            if not turn.wait(None if deadline == math.inf else deadline - time.monotonic()):
                raise ProviderUnavailable("Time ran out while waiting under a rate limit.")
            if time.monotonic() < self._down_until:
                raise Outage(self._last_failure)
            yield
        finally:
            with self._lock:
                if turn.is_set():
                    self._in_flight -= 1
                else:
                    self._queue.remove(turn)
                self._admit()

    def succeeded(self) -> None:
        with self._lock:
            self._limit = min(self._limit + 1 / self._limit, MOST_IN_FLIGHT)
            self._failures, self._down_until = 0, -math.inf
            self._succeeded_at = time.monotonic()

    def failed(self, fault: Transient, sent_at: float) -> None:
        """Note a failure, and raise `Outage` if nothing has got through for too long."""
        now = time.monotonic()
        with self._lock:
            # Requests sent before the last cut say nothing about the new limit.
            if fault.rate_limit and sent_at > self._cut_at:
                self._limit = max(1, min(self._limit, self._in_flight) * CUT)
                self._cut_at = now
            patience = self._patience * (RATE_LIMIT_PATIENCE if fault.rate_limit else 1)
            if not self._failures or sent_at > self._failed_at + patience:
                self._failures = 0
                self._failing_since = max(sent_at, self._succeeded_at)
            self._failures += 1
            self._failed_at = max(self._failed_at, now + fault.wait)
            # A few failures among many slow requests are no outage.
            widespread = self._failures >= max(FAILURES_FOR_OUTAGE, self._in_flight / 2)
            if widespread and now >= self._failing_since + fault.wait + patience:
                self._down_until = now + self._patience / 4
                self._last_failure = f"The endpoint is down. {fault}"
                raise Outage(self._last_failure)

    def _admit(self) -> None:
        while self._queue and self._in_flight < int(self._limit):
            self._in_flight += 1
            self._queue.popleft().set()


_gates: dict[tuple[str, float], Gate] = {}


def gate_for(url: str, outage_seconds: float) -> Gate:
    return _gates.setdefault((url, outage_seconds), Gate(outage_seconds))
