"""Made-up agents. A version is a set of edits, and the k-th proposal is the same for every tool."""

from functools import partial
from math import sqrt

import numpy as np

from crucible.rules.simulation import log_odds, rates_of
from crucible.search.explore.simulation import Edit

HELD_OUT, TOPICS, SHIFT, SPILL, FULL_REACH = 2000, 5, 4.0, 0.25, 14.5
KINDS = ((0.40, -4, -0.5), (0.40, 0, 0), (0.16, 1, 5), (0.04, 10, 14.5))
"""Of lines: their share, and the fewest and most points that they gain."""
UNEVEN, ROOM = 0.75, 0.45


class World:
    """Tools see `propose` and `run`. A subclass says what an edit is, and what a version scores."""

    def __init__(self, seed, tasks, price):
        self.seed, self.price, self.pooled_price = seed, price, price
        self.nature, self.luck = np.random.default_rng(seed).spawn(2)
        self.families = {str(task): str(task) for task in range(tasks)}
        self.weights = [1.0] * tasks
        """Each task's weight in the score, over the mean weight."""
        self.seen = []
        """For each edit, those that its producer saw."""
        self.episodes = 0
        self._rows = {}

    def propose(self, head):
        self.seen.append(frozenset(head))
        self.invent()
        return [Edit(len(self.seen) - 1)]

    def run(self, versions, tasks):
        if not self._rows.keys() >= set(versions):
            self._rows = {version: row for row, version in enumerate(dict.fromkeys(versions))}
            self._rates = self.rates(list(self._rows))
        rows = [self._rows[version] for version in versions]
        return self.play(self._rates[rows, list(map(int, tasks))]).tolist()

    def play(self, rates):
        self.episodes += len(rates)
        return 1.0 * (self.luck.random(len(rates)) < rates)

    @staticmethod
    def table(versions):
        """The edits that occur, and a row of ones and zeros for each version."""
        edits = sorted(set().union(*versions))
        table = np.zeros((len(versions), edits[-1] + 1 if edits else 0))
        for row, version in zip(table, versions, strict=True):
            row[list(version)] = 1
        return edits, table[:, edits]


class Lines(World):
    """A line mends or breaks a few tasks, mostly of one topic. The gain is on unseen tasks."""

    def __init__(self, seed, price=8, kinds=KINDS, parts=1, tasks=50):
        super().__init__(seed, tasks, price)
        self.kinds, self.parts, self.effects, self.train = kinds, parts, [], tasks
        count, nature = tasks + HELD_OUT, self.nature
        rates = np.clip(nature.beta(0.64, 0.86, count), 0.005, 0.995)
        self.logits = log_odds(rates)
        place = np.where(nature.random(count) < 0.9, rates, nature.random(count))
        self.topics = (TOPICS * place).astype(int)

    def propose(self, head):
        return [edit for _ in range(self.parts) for edit in World.propose(self, head)]

    def invent(self):
        nature, shares = self.nature, np.array([kind[0] for kind in self.kinds])
        _, low, high = self.kinds[nature.choice(len(shares), p=shares / shares.sum())]
        points = nature.uniform(low, high)
        reach = (
            abs(points) / FULL_REACH * np.where(self.topics == nature.integers(TOPICS), 1, SPILL)
        )
        hit = nature.random(len(reach)) < reach
        self.effects.append(nature.uniform(-0.3, 0.3, len(reach)) + hit * np.sign(points) * SHIFT)

    def rates(self, versions, tasks=None):
        tasks = tasks or slice(self.train)
        edits, table = self.table(versions)
        total = (
            table @ np.array([self.effects[edit][tasks] for edit in edits])
            if edits
            else table.sum(1, keepdims=True)
        )
        return rates_of(self.logits[tasks] + SHIFT * np.tanh(total / SHIFT))

    def gain(self, version):
        new, old = self.rates([version, ()], slice(self.train, None))
        return 100 * (new - old).mean()


class Smooth(World):
    """Gains are about -1.5 ± 3.5 points, and shrink as room runs out. They are on train tasks."""

    def __init__(self, seed, mean=-0.015, spread=0.035):
        super().__init__(seed, 40, 8)
        self.mean, self.spread, self.gains, self.shifts = mean, spread, [], []
        rates = np.clip(self.nature.beta(0.64, 0.86, 40), 1e-3, 1 - 1e-3)
        self.logits, self.start = log_odds(rates), rates.mean()
        self.top = min(0.97, self.start + ROOM)

    def invent(self):
        self.gains.append(self.mean + self.spread * self.nature.standard_t(4) / sqrt(2))
        self.shifts.append(self.nature.normal(0, UNEVEN, len(self.logits)))

    def score(self, version):
        """An edit can win back what was lost by those that its producer saw, and by no others."""
        score, losses = self.start, []
        for edit in sorted(version):
            if (gain := self.gains[edit]) > 0:
                lost = sum(self.gains[other] for other in losses if other in self.seen[edit])
                score += gain * max(0, self.top - score - lost) / ROOM
            else:
                losses.append(edit)
        return score + sum(self.gains[edit] for edit in losses)

    def scores(self, versions):
        return np.clip([self.score(version) for version in versions], 0.01, self.top)

    def rates(self, versions):
        """Each edit stirs the tasks' log odds, whose spread stays as it was."""
        edits, table = self.table(versions)
        spread, scores = self.logits.std(), self.scores(versions)
        fade = spread / sqrt(spread**2 + UNEVEN**2)
        logits = fade ** table.sum(1, keepdims=True) * self.logits
        if edits:
            ages = table[:, ::-1].cumsum(1)[:, ::-1]
            logits += (table * fade**ages) @ np.array([self.shifts[edit] for edit in edits])
        logits -= logits.mean(1, keepdims=True)
        logits *= spread / logits.std(1, keepdims=True)
        logits += 1.5 * log_odds(scores)[:, None]
        while True:
            rates = rates_of(logits)
            errors = scores - rates.mean(1)
            if np.abs(errors).max() < 1e-4:
                return rates
            logits += np.clip(errors / (rates * (1 - rates)).mean(1), -1, 1)[:, None]

    def gain(self, version):
        return 100 * (self.scores([version])[0] - self.start)


class Tangled(Smooth):
    """Edits that were made apart share half of the smaller gain, and a fifth of them clash.

    Half of them also conflict and are made again, so a pool pays twice for each.
    """

    def __init__(self, seed):
        super().__init__(seed)
        self.pooled_price, self.traits, self.clashes = 2 * self.price, [], np.zeros((64, 64))

    def invent(self):
        super().invent()
        self.traits.append(self.nature.normal(size=4))
        new = len(self.gains) - 1
        if new == len(self.clashes):
            self.clashes = np.pad(self.clashes, (0, new))
        losses = 0.5 * np.maximum(0, np.minimum(self.gains, self.gains[new]))
        losses += 0.03 * (np.array(self.traits) @ self.traits[new] > 1.35)
        losses[list(self.seen[new])] = 0
        self.clashes[new, :new] = losses[:new]

    def score(self, version):
        edits = list(version)
        return super().score(version) - self.clashes[edits][:, edits].sum()


class Rewrites(Smooth):
    """Each edit rewrites the whole of the version that it saw."""

    def propose(self, head):
        rivals = frozenset(edit for edit, seen in enumerate(self.seen) if seen == head)
        ((part, _, _),) = super().propose(head)
        return [Edit(part, frozenset(head), rivals)]


class Wordings(Lines):
    """Half of the edits are wordings of one of two fixes, and a second wording adds nothing."""

    def __init__(self, seed):
        super().__init__(seed, kinds=KINDS[:2])
        self.fixes = []
        self.needs = self.nature.integers(3, size=len(self.logits))
        self.logits += 2

    def invent(self):
        super().invent()
        self.fixes.append(self.nature.choice((0, 0, 1, 2)))

    def rates(self, versions, tasks=None):
        had = np.array([np.isin(range(3), [0, *(self.fixes[n] for n in x)]) for x in versions])
        mended = had[:, self.needs[tasks or slice(self.train)]]
        return super().rates(versions, tasks) * np.where(mended, 1, 0.2)


class Diluted(World):
    """A small model sorts tasks into four classes. Each line sways it less in a longer prompt."""

    def __init__(self, seed):
        super().__init__(seed, 60, 8)
        self.classes, self.lines = np.arange(60 + HELD_OUT) % 4, []
        self.right = np.eye(4)[self.classes]
        self.cues = 2.6 * self.right + self.nature.normal(0, 1.3, self.right.shape)
        self.habit = self.nature.permutation([4.0, 0, 0, -1])

    def invent(self):
        """A line favours one class, and may point out that class's tasks."""
        nature, team = self.nature, np.eye(4)[self.nature.integers(4)]
        favour, clue = nature.exponential(1.0), nature.choice((0, 0, 1.5))
        noise = nature.normal(0, 0.3, self.right.shape)
        self.lines.append(team * (favour + clue * self.right) + noise)

    def chances(self, version, tasks):
        count = len(version)
        sway = sum(self.lines[line][tasks] for line in version) / max(1, count) ** 0.6
        habit = self.habit * (0.6 if count else 1)
        odds = np.exp(self.cues[tasks] / (1 + count / 16) + habit + sway)
        return (odds * self.right[tasks]).sum(1) / odds.sum(1)

    def rates(self, versions):
        return np.array([self.chances(version, slice(60)) for version in versions])

    def gain(self, version):
        new, old = (self.chances(each, slice(60, None)) for each in (version, ()))
        return 100 * (new - old).mean()


TUNED = {
    "Lines": Lines,
    "Small gains": partial(Lines, kinds=KINDS[:3]),
    "Smooth": Smooth,
    "Bundles": partial(Lines, price=60, parts=6),
    "Dear proposals": partial(Lines, price=60),
    "Tangled": Tangled,
    "Rewrites": Rewrites,
    "Wordings of one fix": Wordings,
    "Diluted lines": Diluted,
}
