"""A bet on one measure, with all that can keep it from counting as a win."""

from collections.abc import Sequence
from functools import partial
from math import exp, fsum, log1p, sqrt

from crucible.model.episodes import Slot
from crucible.rules.betting import MOST_STAKE, Aim, Bet
from crucible.rules.design import Design
from crucible.rules.draws import shuffled
from crucible.rules.measures import Measure, pair_means
from crucible.rules.pairs import Pair, both_arms, mean
from crucible.rules.repeat_doubt import RepeatDoubt
from crucible.rules.repeats import ENOUGH_REPEATS, Repeats
from crucible.rules.tables import MEAN_NOT_BETTER, NO_VARIATION, judge_copies
from crucible.rules.test_result import Finding, TestResult
from crucible.rules.vetoes import binomial_tail

BATCH = 8
BATCH_GROWTH = 1 / 16
WORSE_LEVEL = 0.01
WORSE_STAKES = (0.5, 0.95)
WORSE_PAIRS = 24
"""Until this many, pairs are bought to confirm what looks like a loss."""
OVERDRAWN = 3
"""A bet whose doubted wealth is this many goals, in logs, will not get past its doubts."""


def batch_size(episodes: int) -> int:
    """Of the next batch, after so many episodes of the candidate."""
    return BATCH * max(1, int(episodes * BATCH_GROWTH / BATCH))


def reward_aim(design: Design, measure: Measure) -> Aim:
    promotion, stored = design.promotion, design.stored
    target = measure.margin or max(promotion.target_gain, promotion.min_gain)
    variance = max(2 * stored.noise + 2 * target**2, target * stored.pass_fail)
    limit = 0.65 if stored.pass_fail else MOST_STAKE
    return Aim(promotion.alpha, target, measure.margin, variance, limit)


class Proof:
    def __init__(self, design: Design, measure: Measure, bet: Bet) -> None:
        self._design, self._measure, self.bet = design, measure, bet
        self.scale = 1.0
        """Where an unbounded measure's differences are clipped. Set before the first pair."""
        self.earlier: list[Pair] = []
        """Pairs that set the scale. They count in the means, and are no evidence."""
        self.pairs: list[Pair] = []
        self.repeats = Repeats(measure)
        self.won = self.decided = self.may_be_worse = False
        self._repeat_doubt = RepeatDoubt(self.repeats, design, bet.opening)
        self._fault_doubt = 0.0
        self._wins = self._losses = 0
        self._unpaired: list[str] = []
        """Tasks that are paired outside the bet, so that the whole pack has counted."""
        self._covered = False
        self.counts_once = False
        """Repeats are known to be copies, so a test on the tasks takes the place of the bet."""

    @property
    def strength(self) -> float:
        return max(1, self.bet.strength) if self.won else min(0.99, self.bet.strength)

    def slots(self, skip: int, count: int) -> list[Slot]:
        """Of `count` pairs, after the next `skip`."""
        if self._unpaired or self.counts_once:
            return [
                slot for task in self._unpaired[skip : skip + count] for slot in both_arms(task, 1)
            ]
        first = self.bet.settled + skip
        numbers = range(first, min(first + count, self.bet.most_pairs))
        return [slot for number in numbers for slot in self.bet.draws.pair(number)]

    def add(self, pairs: Sequence[Pair]) -> None:
        bet = self.bet
        for pair in pairs:
            self.pairs.append(pair)
            self.repeats.add(pair.baseline)
            self.repeats.add(pair.candidate)
            if not self._unpaired:
                self._settle(pair)
        if self._unpaired:
            del self._unpaired[: len(pairs)]
        elif not bet.won and self._are_copies():
            self.counts_once = True
            self._pair_the_rest()
        elif bet.won and self._rests_on_means() and not self._covered:
            self._pair_the_rest()
        if self._unpaired or self.counts_once:
            self.decided, self.may_be_worse = not self._unpaired, False
            return
        self.won = bet.won and self._plain_gain() + self._measure.margin > 0
        self.decided = self.won or bet.settled >= bet.most_pairs or self._is_overdrawn()
        self.may_be_worse = (
            self._wins < self._losses
            and len(self.pairs) < WORSE_PAIRS
            and not _surely_worse(self._wins, self._losses)
            and binomial_tail(self._losses, self._wins + self._losses) <= 0.05
        )

    def finding(self, others: Sequence[Pair] = ()) -> Finding:
        """`others` are further pairs that are no evidence for a gain."""
        measure, bet, pairs = self._measure, self.bet, [*self.earlier, *others, *self.pairs]
        if self.counts_once and self.decided:
            return judge_copies(self._design, measure, pairs, self.repeats)
        means = pair_means(measure, pairs, self._design.families)
        gains = [measure.gain(pair) for pair in pairs if not _is_blank(pair)]
        wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
        worse = _surely_worse(wins, losses) and fsum(means[1]) < fsum(means[0])
        test = TestResult(self.won, worse, *bet.inference())
        if not measure.bounded:
            test = test.mapped(lambda bound: bound * self.scale - measure.margin)
        obstacle = None
        if bet.won and not self.won:
            obstacle = MEAN_NOT_BETTER
        elif not bet.won and bet.log_wealth >= bet.goal > bet.log_wealth - self._copies_doubt():
            obstacle = NO_VARIATION
        variance = max(0, bet.variance - (bet.gain + bet.aim.margin) ** 2)
        error = self.scale * sqrt(variance / max(1, bet.settled))
        return Finding(test, means, len(pairs), obstacle == NO_VARIATION, obstacle, error)

    def e_value(self, unsettled: int) -> float:
        """Pairs that were asked for and never settled count as losses. Call it last."""
        if self.counts_once:
            return 0.0
        for _ in range(unsettled):
            self.bet.settle(-1, lambda _: max(self._fault_doubt, self._copies_doubt()))
        return self.bet.e_value

    def _rests_on_means(self) -> bool:
        """Whether a task that the bet never drew could undo its win."""
        promotion = self._design.promotion
        return bool(not self._measure.bounded or promotion.min_gain or promotion.floor)

    def _pair_the_rest(self) -> None:
        """As far as the bet has pairs left. After an opening round there is no such task."""
        paired = {pair.task for pair in self.earlier + self.pairs}
        order = shuffled(self._design.families, self._design.seed)
        left = self.bet.most_pairs - self.bet.settled
        self._unpaired = [task for task in order if task not in paired][:left]
        self.bet.most_pairs -= len(self._unpaired)
        self._covered = True

    def _settle(self, pair: Pair) -> None:
        measure = self._measure
        gain = wary = measure.gain(pair)
        if differs := bool(gain) and not _is_blank(pair):
            self._wins += gain > 0
            self._losses += gain < 0
        if (pair.baseline.faults or pair.candidate.faults) and not _is_blank(pair):
            wary = measure.difference(*map(measure.first_try, pair))
        if not measure.bounded:
            gain, wary = measure.clipped(gain, self.scale), measure.clipped(wary, self.scale)
        margin = self.bet.aim.margin
        self.bet.settle(gain, partial(self._doubt, pair, gain + margin, wary + margin, differs))

    def _doubt(self, pair: Pair, outcome: float, wary: float, differs: bool, stake: float) -> float:
        """The bet must also win with each retried fault as a failure, and without copies."""
        if wary != outcome:
            self._fault_doubt += log1p(stake * outcome) - log1p(stake * wary)
        self._repeat_doubt.add(pair.task, stake, outcome, differs)
        return max(self._fault_doubt, self._copies_doubt())

    def _copies_doubt(self) -> float:
        return 0 if self._trusts_repeats() else self._repeat_doubt.total()

    def _trusts_repeats(self) -> bool:
        """Without a loss, copies look like fresh passes, and only the replies tell them apart."""
        lossless = self._measure.margin > 0 and not self._losses
        return self._measure.exact or (lossless and not self.repeats.candidate_replays)

    def _are_copies(self) -> bool:
        copies, bet = self.repeats.copies, self.bet
        if copies is None or self._trusts_repeats() or bet.settled < bet.opening:
            return False
        known = bet.opening and self._measure.bounded and self._design.stored.deterministic
        return copies >= ENOUGH_REPEATS or bool(known and self.repeats.never_varied)

    def _is_overdrawn(self) -> bool:
        bet = self.bet
        if bet.won or bet.settled < bet.opening or self.repeats.copies is not None:
            return False
        return bet.log_wealth >= OVERDRAWN * bet.goal and bet.strength < 0.5

    def _plain_gain(self) -> float:
        before, after = pair_means(self._measure, self.earlier + self.pairs, self._design.families)
        return mean(after) - mean(before)


def _is_blank(pair: Pair) -> bool:
    return pair.baseline.status == pair.candidate.status == "crash"


def _surely_worse(wins: int, losses: int) -> bool:
    """A bet on the signs of the pairs, which holds its level wherever the rule stopped."""
    logs = (losses * log1p(stake) + wins * log1p(-stake) for stake in WORSE_STAKES)
    return mean(exp(min(100, each)) for each in logs) >= 1 / WORSE_LEVEL
