"""Whether repeats of a task are fresh draws. A cache of replies makes them copies of one.

Each arm is watched apart, by its own scores. So an evaluation whose outcome the seed decides
varies, although its two arms agree. A new score for the same reply is only the judge's noise.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import isclose

from crucible.model.episodes import Row
from crucible.rules.design import Design
from crucible.rules.measures import Measure

ENOUGH_REPEATS = 32
"""After this many repeats that were all copies, no more are bought."""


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
