"""How much of a bet's winnings may not count, because they rest on copies of one draw."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import exp, fsum, log, log1p, sqrt
from statistics import NormalDist

from crucible.rules.design import Design
from crucible.rules.repeats import Repeats, related_tasks
from crucible.rules.vetoes import binomial_tail

TELLING_REPEATS = 12
"""With fewer, an arm that has not varied while the other has is no sign of a cache."""
STUCK_PAIRS = 3
"""From this many pairs on, a task that has not varied shows which way stuck tasks lean."""
GROUP_PAIRS = 4
"""With fewer pairs among them, related tasks often agree by chance."""
ONE_SIDED = 1 / 32
"""Luck runs both ways. Stuck tasks that lean one way more than this allows are a real effect."""
CLUMPED, PLAIN_GAIN = 1.25, 2.6
"""Tasks may vary this much more than fresh draws, and any amount if the gain is so many spreads."""


class RepeatDoubt:
    """The part of a bet's log wealth that rests on repeats which may be copies."""

    def __init__(self, repeats: Repeats, design: Design, opening: int) -> None:
        self._repeats, self._related, self._opening = repeats, related_tasks(design), opening
        self._tasks, self._alpha = len(design.families), design.promotion.alpha
        self._groups_of: dict[str, list[list[str]]] = defaultdict(list)
        for group in self._related:
            for task in group:
                self._groups_of[task].append(group)
        self._booked_with: dict[str, list[str]] = {}
        self._from_firsts: dict[str, float] = {}
        """The log winnings of each task's first pair, in the order drawn."""
        self._pairs: Counter[str] = Counter()
        self._winnings, self._stuck, self._excess = _Ledger(), _Ledger(), _Ledger()
        self._from_repeats = self._squares = self._clumped = 0.0
        self._count = 0
        self._factors: dict[str, tuple[float, float]] = {}
        """In logs: what each task has multiplied the wealth by, and would with the arms swapped."""

    def add(self, task: str, stake: float, outcome: float, differs: bool) -> None:
        self._pairs[task] += 1
        count = self._pairs[task]
        if count > 1:
            self._from_repeats += log1p(stake * outcome)
        else:
            self._from_firsts[task] = log1p(stake * outcome)
        winnings = self._winnings.amounts.get(task, 0) + stake * outcome * differs
        self._winnings.set(task, winnings)
        self._squares += (stake * outcome * differs) ** 2
        self._count += 1
        if self._count % (4 + len(self._pairs) // 10) == 0:  # seldom enough to stay linear
            self._clumped = self._clumped_share()
        won, (factor, swapped) = stake * outcome * differs, self._factors.get(task, (0, 0))
        self._factors[task] = factor + log1p(won), swapped + log1p(-min(won, 1 - 1e-9))
        self._regroup(task, differs)

    def total(self) -> float:
        copies = self._repeats.copies
        if copies is None or (copies < TELLING_REPEATS and not self._repeats.never_varied):
            excess = self._excess.total
            real = excess <= 1e-9 or self._stuck.leans_up(ONE_SIDED)
            return max(0 if real else excess, self._clumped * self._winnings.total)
        winnings, from_copies = self._by_draw()
        # Once every task has counted, a sign test on them all rules out luck by itself.
        if len(self._pairs) == self._tasks and winnings.leans_up(self._alpha):
            return 0
        return max(0, from_copies)

    def _by_draw(self) -> tuple["_Ledger", float]:
        """The winnings of each separate draw, and the log winnings past each one's first pair."""
        # No bet wins inside its opening round, and leaving that out keeps the work linear.
        shared = self._count >= self._opening and self._repeats.shared_draws(self._related)
        if not shared:
            return self._winnings, self._from_repeats
        amounts: dict[str, float] = {}
        winnings, from_copies = _Ledger(), self._from_repeats
        for task, first in self._from_firsts.items():
            draw = shared.get(task, task)
            from_copies += first * (draw in amounts)
            amounts[draw] = amounts.get(draw, 0) + self._winnings.amounts.get(task, 0)
            winnings.set(draw, amounts[draw])
        return winnings, from_copies

    def _regroup(self, task: str, differs: bool) -> None:
        """Books the task with the tasks that are stuck together with it, or else alone."""
        before = self._booked_with.get(task, ())
        for each in before:
            del self._booked_with[each]
            self._book([each])
        groups = self._groups_of[task] if differs or before else ()
        seen = (each for each in groups if self._pairs_in(each) >= GROUP_PAIRS)
        group = next(filter(self._repeats.stuck_together, seen), ())
        free = [each for each in group if each not in self._booked_with]
        self._booked_with |= dict.fromkeys(free, free)
        self._book(free or [task])

    def _book(self, tasks: Sequence[str]) -> None:
        """Enters what these tasks have won as one draw, under the first of them."""
        stuck = tasks[0] not in self._repeats.varied_tasks
        telling = self._pairs_in(tasks) >= STUCK_PAIRS
        winnings = fsum(self._winnings.amounts.get(task, 0) for task in tasks)
        self._stuck.set(tasks[0], winnings * (stuck and telling))
        self._excess.set(tasks[0], self._beyond_luck(tasks) if stuck else 0)
        for task in tasks[1:]:
            self._stuck.set(task, 0)
            self._excess.set(task, 0)

    def _pairs_in(self, tasks: Sequence[str]) -> int:
        return sum(self._pairs[task] for task in tasks)

    def _beyond_luck(self, tasks: Sequence[str]) -> float:
        """The log winnings of a draw that has not varied which may not count.

        If it is cached, equal arms were as likely to come out swapped. So it may win only as much
        wealth as it would then have lost: all of one pair's, and never more than double.
        """
        factors = [self._factors.get(task, (0, 0)) for task in tasks]
        factor, swapped = map(fsum, zip(*factors, strict=True))
        return max(0, factor - log(2 - exp(swapped))) if factor > 0 else 0

    def _clumped_share(self) -> float:
        """Repeats that are partly copies spread the tasks' winnings wider than fresh draws do.

        A real gain spreads them only upward, so the spread is read from the tasks below the mean.
        """
        total, amounts = self._winnings.total, self._winnings.amounts
        gaps = (amounts.get(task, 0) - total * n / self._count for task, n in self._pairs.items())
        spread = 2 * fsum(gap * gap for gap in gaps if gap < 0)
        if spread <= CLUMPED * self._squares or not 0 < total < PLAIN_GAIN * sqrt(spread):
            return 0
        return 1 - sqrt(self._squares / spread)


class _Ledger:
    """An amount for each task, with their sum and signs kept up to date."""

    def __init__(self) -> None:
        self.amounts: dict[str, float] = {}
        self.total, self._up = 0.0, 0

    def set(self, task: str, amount: float) -> None:
        before = self.amounts.pop(task, 0)
        if amount:
            self.amounts[task] = amount
        self.total += amount - before
        self._up += (amount > 0) - (before > 0)

    def leans_up(self, level: float) -> bool:
        count = len(self.amounts)
        if count > 50:  # a normal approximation keeps the work linear
            return NormalDist().cdf((count + 1 - 2 * self._up) / sqrt(count)) <= level
        return binomial_tail(self._up, count) <= level + 1e-12
