"""The sequential rule: run the candidate first, and buy baseline pairs while it looks good.

Nothing here can cause a false KEEP. It only decides how far along the bet's sequence each arm has
run, and when to give up. The constants were tuned on the yardstick's two profiles.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from math import exp, log, sqrt

from crucible.criteria import Promotion
from crucible.episodes import Row, Slot
from crucible.stats.betting import MOST_STAKE, Bet
from crucible.stats.finding import Finding
from crucible.stats.fixed import both_arms
from crucible.stats.knowledge import Stored
from crucible.stats.pairs import Pair, reward, task_weights
from crucible.stats.screening import Screen
from crucible.stats.vetoes import binomial_tail

BATCH = 8
BATCH_GROWTH = 1 / 16
PATIENCE = 4
"""The most pairs after the opening round, over what the target gain usually takes."""
IMPATIENCE = 2.6
"""How fast the bar rises for a candidate that lingers, per unit of allowed misses."""
PROMISING = 2.3
"""The log odds for the target gain above which every candidate row gets its pair."""
BASELINE_RATIO, BASELINE_SLOPE = 1.35, 0.15
"""Below that, the head is kept known this much better than the candidate, rising with the odds."""
ROOM = 0.1
"""The interest of a task that the head fails, beyond its noise: fixes land there."""


class Sequential:
    def __init__(
        self,
        promotion: Promotion,
        families: Mapping[str, str],
        stored: Stored,
        seed: int,
        margin: float,
    ) -> None:
        weights = task_weights(families)
        target = margin or max(promotion.target_gain, promotion.min_gain)
        self._alpha, self._misses = promotion.alpha, 1 - promotion.power
        self._target, self._margin, self._informed = target, margin, bool(stored.rates)
        self._screen = screen = Screen(stored, weights, target)
        # Neyman's allocation: draw a task in proportion to its standard deviation.
        interest = {
            task: sqrt(0.1 + belief.noise + ROOM * max(0, 1 - belief.rate) / 0.15)
            for task, belief in screen.belief.tasks.items()
        }
        self._bet = Bet(
            weights,
            dict.fromkeys(weights, 1) if stored.deterministic else interest,
            seed=seed,
            alpha=promotion.alpha,
            target=target,
            margin=margin,
            pair_variance=max(2 * stored.noise + 2 * target**2, target * stored.pass_fail),
            opening_limit=0.65 if stored.pass_fail else MOST_STAKE,
        )
        self._unpaired: deque[Row] = deque()
        self._odds = self._screened = 0.0
        self.pairs: list[Pair] = []
        self.most_pairs = self._bet.opening + round(PATIENCE * self._bet.usual_pairs)
        self._wanted = self._plan()

    @property
    def strength(self) -> float:
        return self._bet.strength

    @property
    def screening(self) -> bool:
        return not self._bet.won and (self._informed or bool(self._unpaired))

    @property
    def estimate(self) -> float:
        return min(1, max(-1, self._screened if self.screening else self._bet.gain))

    def wanted(self) -> list[Slot]:
        return self._wanted

    def ahead(self, count: int) -> list[Slot]:
        """More of the candidate, and more of the baseline as far as the odds would buy it."""
        baselines = len(self.pairs) + sum(slot.arm == "baseline" for slot in self._wanted)
        candidates = self._candidates() + sum(slot.arm == "candidate" for slot in self._wanted)
        slots: list[Slot] = []
        while len(slots) < count and candidates < self.most_pairs:
            if baselines < candidates and self._needs_baseline(baselines, candidates):
                slots.append(Slot("baseline", *self._bet.draw(baselines)))
                baselines += 1
            else:
                slots.append(Slot("candidate", *self._bet.draw(candidates)))
                candidates += 1
        return slots

    def consume(self, rows: Sequence[Row]) -> None:
        for row in rows:
            if row.arm == "candidate":
                self._unpaired.append(row)
                self._screen.add("candidate", row.task, reward(row))
        for row in rows:
            if row.arm == "baseline":
                pair = Pair(row, self._unpaired.popleft())
                baseline, candidate = pair.rewards
                self._screen.add("baseline", row.task, baseline)
                self._bet.settle(candidate - baseline)
                self.pairs.append(pair)
        self._screened, variance = self._screen.estimate()
        self._odds = self._target * (self._screened + self._margin - self._target / 2) / variance
        owed = self._owed_to_crashes() if any(row.status == "crash" for row in rows) else []
        self._wanted = owed or ([] if self._bet.won or self._hopeless() else self._plan())

    def finding(self) -> Finding:
        gains = [pair.gain for pair in self.pairs if pair.gain]
        losses = sum(gain < 0 for gain in gains)
        worse = self._bet.gain < 0 and binomial_tail(losses, len(gains)) <= self._alpha
        return Finding(self._bet.won, worse, *self._bet.inference())

    def stored(self, *, kept: bool) -> Stored:
        return self._screen.stored(kept=kept)

    def _candidates(self) -> int:
        return len(self.pairs) + len(self._unpaired)

    def _hopeless(self) -> bool:
        """Wald's bound for the allowed misses, less the usual overshoot of a batch."""
        run, bet, screen = self._candidates(), self._bet, self._screen
        overshoot = min(0.6, 0.583 * self._target * sqrt(BATCH * screen.discount / screen.noise))
        lingering = IMPATIENCE * self._misses * run / max(bet.usual_pairs, bet.opening)
        bar = lingering - max(0.1, -log(self._misses) - overshoot)
        return self._odds < bar or len(self.pairs) >= self.most_pairs

    def _needs_baseline(self, baselines: int, candidates: int) -> bool:
        # A pack that is large for its target costs more to cover, so it must look better first.
        cover = max(0, log(self._bet.opening / self._bet.usual_pairs))
        if self._odds > PROMISING + cover or candidates >= self.most_pairs:
            return True
        ratio = BASELINE_RATIO * exp(BASELINE_SLOPE * self._odds)
        screen = self._screen
        known = screen.noise / screen.belief.level_variance + baselines
        return known < ratio * screen.discount * (candidates + BATCH / 2)

    def _plan(self) -> list[Slot]:
        baselines, candidates, draw = len(self.pairs), self._candidates(), self._bet.draw
        size = BATCH * max(1, int(candidates * BATCH_GROWTH / BATCH))
        if not self._needs_baseline(baselines, candidates):
            last = min(candidates + size, self.most_pairs)
            return [Slot("candidate", *draw(index)) for index in range(candidates, last)]
        if not candidates:
            size *= 2  # with nothing stored, fewer pairs could not show even an obvious loss
        behind = min(size, candidates - baselines)
        last = min(candidates + (size - behind + 1) // 2, self.most_pairs)
        slots = [Slot("baseline", *draw(index)) for index in range(baselines, baselines + behind)]
        return slots + [slot for i in range(candidates, last) for slot in both_arms(*draw(i))]

    def _owed_to_crashes(self) -> list[Slot]:
        """The baseline rows up to the candidate's last crash, since none may be skipped."""
        rows = list(self._unpaired)
        owed = max((n for n, row in enumerate(rows, 1) if row.status == "crash"), default=0)
        return [Slot("baseline", row.task, row.trial) for row in rows[:owed]]
