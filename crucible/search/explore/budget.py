"""Shares what is left among proposals, exploring and the proof.

Every split on a grid is scored by the gain that it should end with, counted once as the best guess
and again by its chance of being proved. The search follows the best split, and looks again after
each round. Gains are in units of one episode's standard deviation.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from crucible.search.explore.normal import Floats, below, density, worth
from crucible.search.explore.prior import Prior

TRUST = 0.85
"""Gains overlap, so a head gains only this share of the sum of its parts."""
PROOF_WEIGHT = 5.0
"""How much more a gain counts for being proved."""
BET_TOLL = 0.1
"""The standard errors that a bet needs beyond those of a test of fixed size."""
DOUBT, LETDOWN = 0.15, 0.3
"""The relative error of a forecast gain, and the chance that only half of it is there."""
LEAST_ERROR = 5
"""A proof's noise counts as at least this many times the square of its gain."""
PATIENCE = 0.35
"""A part stays on trial while it earns this share of what a new one would."""
LEAST_RETURN, LEAST_SHARE = 1e-5, 4e-5
"""With no proposal to come, an episode must add this much, plus this share of the gain."""
TRIFLE = 0.01
"""Nor is exploring on worth less than this share of the gain in all."""
FARTHEST = 30_000
"""Episodes. A larger budget is planned this far ahead."""

_SHARES = np.array([0, 0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.96, 1])
_PROPOSING = np.array([0, 0.02, 0.05, 0.1, 0.16, 0.23, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8])
_LOOKS = np.geomspace(1, FARTHEST, 22)


class Outlook(NamedTuple):
    """What the search knows."""

    gain: float
    variance: float
    """Of the sum of the best parts."""
    choices: tuple[Floats, Floats]
    """The mean and variance of what switching each part would gain."""
    prior: Prior
    slack: float
    """The room that the head has in its tightest guard, which the proof must show too."""
    measures: int
    """The metric and its guards, which share the proof's episodes."""
    noise: float
    """The variance of a part's estimate after one episode."""
    parts_each: float
    width: float
    """How many parts can be on trial at once."""
    on_trial: int


class Purse(NamedTuple):
    episodes: float
    price: float
    charged: bool
    attempts: tuple[float, float]
    """The fewest and the most proposals to start."""
    under_way: int
    alpha: float
    grace: float = 0
    """Further episodes that only a proof may use."""


class Split(NamedTuple):
    proposals: int
    exploring: float
    """Episodes."""
    gain: float
    """That the head should end with."""
    rent: float
    """What an episode must be worth to a part, for it to stay on trial."""
    crowded: bool
    """Parts that are yet to be proposed will need the places of those on trial."""


def prospects(
    outlook: Outlook, gain: Floats | float, episodes: Floats | float, alpha: float
) -> tuple[Floats, Floats]:
    """The chance of winning a proof of so many episodes, and the expected gain that is proved."""
    episodes = np.maximum(episodes / outlook.measures, 1e-9)
    # However large the gain, a bet can at most double its wealth with each pair.
    error = np.maximum(outlook.noise, LEAST_ERROR * np.square(gain)) / episodes
    bar = BET_TOLL - NormalDist().inv_cdf(max(alpha, 1e-12))
    doubt = outlook.variance + (DOUBT * gain) ** 2
    spread, chance, proved = np.sqrt(error + doubt), 0 * error, 0 * error
    for weight, size in ((1 - LETDOWN, gain), (LETDOWN, gain / 2)):
        z = (size - bar * np.sqrt(error)) / spread
        chance = chance + weight * below(z)
        # A head that wins is likely one that gains more than was thought.
        proved = proved + weight * (size * below(z) + doubt / spread * density(z))
    guarded = below(outlook.slack * np.sqrt(episodes) / 2 - bar) if outlook.measures > 1 else 1
    return np.asarray(chance * guarded), np.asarray(proved * guarded)


def chance(outlook: Outlook, gain: float, episodes: Floats | float, alpha: float) -> Floats:
    return prospects(outlook, gain, episodes, alpha)[0]


def share(outlook: Outlook, purse: Purse) -> Split:
    left = min(purse.episodes, FARTHEST)
    spent = left * _SHARES[:, None]
    proposals = np.floor(spent * _PROPOSING / purse.price * (1 if purse.charged else 2.5))
    proposals = np.clip(proposals, *purse.attempts)
    exploring = np.maximum(0, spent - purse.charged * purse.price * proposals)
    fresh = (proposals + purse.under_way) * outlook.parts_each
    crowd = np.maximum(1, fresh + outlook.on_trial)
    looks = np.log(np.maximum(1, exploring * np.minimum(1, outlook.width / crowd)))

    means, variances = outlook.choices
    old = worth(means[:, None], variances[:, None], outlook.noise / _LOOKS).sum(0)
    new = outlook.prior.worth(outlook.noise / _LOOKS)
    added = np.interp(looks, np.log(_LOOKS), old) + fresh * np.interp(looks, np.log(_LOOKS), new)
    gain = TRUST * (outlook.gain + added * (exploring >= 2))
    value = (
        gain + PROOF_WEIGHT * prospects(outlook, gain, left - spent + purse.grace, purse.alpha)[1]
    )
    if not purse.attempts[1]:
        value -= spent * (LEAST_RETURN + LEAST_SHARE * max(0, outlook.gain))
        value -= (spent > 0) * TRIFLE * max(0, outlook.gain)
    best = np.unravel_index(value.argmax(), value.shape)

    queue = min(1, crowd[best] / outlook.width) if proposals[best] else 0
    overhead = purse.price * outlook.width / outlook.parts_each
    rent = PATIENCE * max(0.1, queue**2) * (new / (_LOOKS + overhead)).max()
    return Split(
        int(proposals[best]), float(exploring[best]), float(gain[best]), float(rent), queue >= 1
    )


def earnings(choices: tuple[Floats, Floats], noise: float, episodes: float) -> Floats:
    """The most that an episode can be worth to each choice, if so many are still to run."""
    looks = _LOOKS[(_LOOKS >= 8) & (max(100, 2 * episodes) >= _LOOKS)]
    means, variances = choices
    return np.asarray((worth(means[:, None], variances[:, None], noise / looks) / looks).max(1))
