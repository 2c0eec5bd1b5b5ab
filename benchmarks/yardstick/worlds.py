"""Simulated campaigns: a head, the candidates proposed for it, and their episodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

Rates = NDArray[np.float64]
WORSE, EQUAL, BETTER = range(3)
ATTEMPTS = 20


@dataclass(frozen=True)
class World:
    name: str
    profile: tuple[float, float] = (0.64, 0.86)
    """The Beta distribution of the tasks' mean rewards."""
    sizes: tuple[int, ...] = (1,) * 40
    gain: float = 0.10
    ceiling: float = 0.8
    """A campaign ends once the head's true mean passes this."""
    rewards: Literal["pass/fail", "continuous", "deterministic", "seeded"] = "pass/fail"
    fixes: bool = False
    """A gain repairs a few failing tasks, where it otherwise shifts every task's log odds."""
    drift: float = 0
    """The standard deviation of the provider's step in log odds between attempts."""

    @property
    def families(self) -> dict[str, str]:
        return {f"t{f}.{n}": f"f{f}" for f, size in enumerate(self.sizes) for n in range(size)}

    @property
    def weights(self) -> Rates:
        return np.repeat(1 / np.array(self.sizes), self.sizes) / len(self.sizes)

    def first_head(self, random: np.random.Generator) -> Rates:
        rates = random.beta(*self.profile, sum(self.sizes))
        if self.rewards == "deterministic":
            return (random.random(len(rates)) < rates).astype(float)
        return rates

    def candidate(self, head: Rates, kind: int, random: np.random.Generator) -> Rates:
        gain = (kind - EQUAL) * self.gain
        if self.rewards == "deterministic":
            return _flip(head, round(gain * len(head)), random)
        if self.fixes and kind == BETTER:
            return _repair(head, self.weights, gain, random)
        logits = log_odds(head) + random.normal(0, 0.5, len(head))
        return shifted_to(logits, self.weights, head @ self.weights + gain)

    def episodes(self, rates: Rates, random: np.random.Generator, luck: Rates) -> Rates:
        """Rewards at these rates. `luck` is what the seed decides, the same in both arms."""
        if self.rewards == "continuous":
            rates = np.clip(rates, 1e-3, 1 - 1e-3)
            return random.beta(2 * rates, 2 * (1 - rates))
        return ((luck if self.rewards == "seeded" else random.random(rates.shape)) < rates) * 1.0


def log_odds(rates: Rates) -> Rates:
    return logit(np.clip(rates, 1e-6, 1 - 1e-6))


def shifted_to(logits: Rates, weights: Rates, mean: float) -> Rates:
    """The rates after the one shift of log odds that gives this mean."""
    mean = min(0.995, max(0.005, mean))
    for _ in range(50):
        rates = expit(logits)
        error = mean - rates @ weights
        if abs(error) < 1e-9:
            break
        logits = logits + min(1, max(-1, error / (rates * (1 - rates) @ weights)))
    return rates


def _repair(head: Rates, weights: Rates, gain: float, random: np.random.Generator) -> Rates:
    rates = head.copy()
    for task in np.argsort(random.exponential(size=len(head)) / (1.001 - head)):
        step = min(gain / weights[task], 0.8 * (1 - rates[task]))
        rates[task] += step
        gain -= step * weights[task]
    return rates


def _flip(head: Rates, net: int, random: np.random.Generator) -> Rates:
    """Turn so many tasks to passes, or to failures if negative."""
    rates = head.copy()
    rates[random.permutation(np.flatnonzero(head == (net < 0)))[: abs(net)]] = net > 0
    return rates


AIRLINE = World("airline")
TELECOM = World("telecom", profile=(1.44, 1.10))
