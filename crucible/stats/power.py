"""How many trials a fixed design needs."""

from collections import Counter
from collections.abc import Mapping
from math import ceil, log2, sqrt
from statistics import NormalDist

from crucible.stats.knowledge import Stored
from crucible.stats.pairs import mean
from crucible.stats.vetoes import binomial_tail

MOST_TRIALS, AFFORDABLE_TRIALS = 30, 10
MOST_FAMILIES = 10_000
UNEVENNESS = 0.5
"""The variance of a gain between tasks, over its square."""


def fewest_families(alpha: float) -> int:
    """Below this many, even a gain in every family has a p-value above alpha."""
    return ceil(-log2(alpha))


def fixed_power(
    families: Mapping[str, str], stored: Stored, alpha: float, gain: float, trials: int
) -> float:
    """The approximate chance that the sign-flip test finds a true gain."""
    sizes = Counter(families.values()).values()
    count, needed = len(sizes), fewest_families(alpha)
    if count < needed:
        return 0.0
    if stored.deterministic and stored.pass_fail:
        # Only whole tasks flip, and enough families must hold one that does.
        return binomial_tail(needed, count, mean(1 - (1 - gain) ** size for size in sizes))
    share = mean(1 / size for size in sizes)
    noise = 0 if stored.deterministic else 2 * stored.noise / trials
    uneven = min(UNEVENNESS * gain**2, gain * (1 - gain))
    spread = max(1e-9, sqrt(count * share * (noise + uneven)))
    half_step = share / trials if stored.pass_fail else 0
    z = NormalDist().inv_cdf(1 - alpha)
    t = z + (z**3 + z) / (4 * max(1, count - 1))  # Student's quantile, to first order
    power = NormalDist().cdf((count * gain - half_step) / spread - t)
    gaining = NormalDist().cdf(gain * sqrt(count) / spread)
    return min(power, binomial_tail(needed, count, gaining))


def enough_trials(
    families: Mapping[str, str], stored: Stored, alpha: float, gain: float, power: float
) -> int:
    """The fewest trials that give the power, or nearly all the power that trials can give."""
    wanted = min(power, 0.97 * fixed_power(families, stored, alpha, gain, MOST_TRIALS))
    return next(
        trials
        for trials in range(1, MOST_TRIALS + 1)
        if fixed_power(families, stored, alpha, gain, trials) >= wanted
    )


def families_needed(stored: Stored, alpha: float, gain: float, power: float) -> int:
    """About how many families of one task give the power at an affordable number of trials."""
    count = fewest_families(alpha)
    while count < MOST_FAMILIES:
        families = {str(n): str(n) for n in range(count)}
        if fixed_power(families, stored, alpha, gain, AFFORDABLE_TRIALS) >= power:
            break
        count += 1 + count // 20
    return count
