"""Whether repeats of a task are fresh draws. A cache of replies makes them copies of one.

Each arm is watched apart, by its own scores. So an evaluation whose outcome the seed decides
varies, although its two arms agree. A new score for the same reply is only the judge's noise.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import exp, fsum, isclose, log, log1p, sqrt
from statistics import NormalDist

from crucible.model.episodes import Row
from crucible.rules.design import Design
from crucible.rules.measures import Measure
from crucible.rules.vetoes import binomial_tail

ENOUGH_REPEATS = 32
"""After this many repeats that were all copies, no more are bought."""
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


def related_tasks(design: Design) -> list[list[str]]:
    """The groups that may each ask one question: families, and tasks with one payload."""
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for task, family in design.families.items():
        groups["family", family].append(task)
        if task in design.contents:
            groups["content", design.contents[task]].append(task)
    return [group for group in groups.values() if len(group) > 1]


class Repeats:
    def __init__(self, measure: Measure) -> None:
        self._measure = measure
        self._first: dict[tuple[str, str], float] = {}
        self._first_replies: dict[tuple[str, str], str | None] = {}
        self._replies: dict[str, set[str | None]] = {"baseline": set(), "candidate": set()}
        self._levels: dict[str, set[float]] = {"baseline": set(), "candidate": set()}
        self._count: Counter[str] = Counter()
        self._replays: Counter[str] = Counter()
        self._renewed_arms: set[str] = set()
        """Those that have given a task a second reply."""
        self._varied_arms: set[str] = set()
        self.varied_tasks: set[str] = set()

    def add(self, row: Row) -> None:
        """Only results count: a cached evaluation can still crash now and then."""
        if row.status != "scored":
            return
        score, key = self._measure.score(row), (row.arm, row.task)
        if key not in self._first:
            self._first[key], self._first_replies[key] = score, row.reply
            self._levels[row.arm].add(score)
            self._replies[row.arm].add(row.reply)
            return
        self._count[row.arm] += 1
        if row.reply != self._first_replies[key]:
            self._renewed_arms.add(row.arm)
        if self._is_replayed(row):
            self._replays[row.arm] += 1
        elif not isclose(score, self._first[key], rel_tol=1e-9):
            self._varied_arms.add(row.arm)
            self.varied_tasks.add(row.task)

    def _is_replayed(self, row: Row) -> bool:
        """Whether only the judge has drawn again.

        A reply that is the same for every task, or in both arms, holds no luck of one episode.
        """
        if row.reply is None or self._measure.exact or self._measure.name == "seconds":
            return False
        other = "candidate" if row.arm == "baseline" else "baseline"
        first, others = (self._first_replies.get((arm, row.task)) for arm in (row.arm, other))
        return first == row.reply != others and len(self._replies[row.arm]) > 1

    @property
    def copies(self) -> int | None:
        """The repeats of the arms that never varied. None if there is no such arm."""
        flat = self._flat_arms()
        return sum(self._count[arm] for arm in flat) if flat else None

    def shared_draws(self, groups: Sequence[Sequence[str]]) -> dict[str, str]:
        """For each task that may share a cached reply with its group, the task that stands for it.

        A group whose tasks gave different results holds different questions, and is left out.
        """
        shared: dict[str, str] = {}
        flat = self._flat_arms()
        for group in groups if flat else ():
            if self._are_alike(group, flat):
                leader = next((shared[task] for task in group if task in shared), group[0])
                shared |= {task: leader for task in group if task not in shared}
        return shared

    def stuck_together(self, group: Sequence[str]) -> bool:
        """Whether these tasks look like one cached question, although other tasks vary."""
        return self.varied_tasks.isdisjoint(group) and self._are_alike(group, list(self._levels))

    def _are_alike(self, group: Sequence[str], flat: Sequence[str]) -> bool:
        return self._score_alike(group, flat) or self._reply_alike(group, flat)

    def _score_alike(self, group: Sequence[str], flat: Sequence[str]) -> bool:
        """One score in both arms shows nothing: easy tasks all pass."""
        scores = self._firsts_of(group, self._first)
        return all(len(scores[arm]) <= 1 for arm in flat) and len(set.union(*scores.values())) > 1

    def _reply_alike(self, group: Sequence[str], flat: Sequence[str]) -> bool:
        """Under a noisy judge only the replies agree. As for one task, they must hold some luck."""
        replies = self._firsts_of(group, self._first_replies)
        telling = self._measure.name != "seconds" and replies["baseline"] != replies["candidate"]
        return telling and all(len(replies[arm]) == 1 < len(self._replies[arm]) for arm in flat)

    def _firsts_of(
        self, group: Sequence[str], firsts: Mapping[tuple[str, str], object]
    ) -> dict[str, set[object]]:
        return {
            arm: {firsts[arm, task] for task in group if (arm, task) in firsts}
            for arm in self._levels
        }

    def _flat_arms(self) -> list[str]:
        """An arm that always gives one score, as a perfect one does, is cleared by the other."""
        varied = self._varied_arms
        return [
            arm
            for arm, levels in self._levels.items()
            if arm not in varied and (len(levels) > 1 or not varied)
        ]

    @property
    def candidate_replays(self) -> bool:
        """Whether its replies show a cache, which the scores of an arm that never fails cannot."""
        mostly = 2 * self._replays["candidate"] > self._count["candidate"]
        return mostly and "candidate" not in self._renewed_arms

    @property
    def never_varied(self) -> bool:
        return not self._varied_arms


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
