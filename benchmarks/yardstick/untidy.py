"""Evaluations that cache, age, crash, fault or lose episodes, and how often each keeps a change."""

from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from random import Random
from typing import Any, NamedTuple

import numpy as np

from benchmarks.yardstick.worlds import BETTER, EQUAL, World
from crucible.contract.criteria import Promotion
from crucible.model.episodes import Row, Slot
from crucible.rules.promotion import BaselineStats, Design, decide_table, sealed_trials
from crucible.rules.simulation import drive

Case = Callable[[int], bool]
"""From a seed to whether the change was kept."""
KILLED, TRAIN_RUNS = 8, 100
JUDGED: dict[str, Any] = {"judge_errors": 0.1, "shows_replies": True}
COPIED: dict[str, Any] = {"cached": 1, "tasks": 8, "ids": 5}


class Evaluation(NamedTuple):
    """Pass/fail episodes on the airline profile."""

    tasks: int = 40
    gain: float = 0
    cached: float = 0
    """The share of tasks whose first reply is replayed ever after."""
    cached_arms: tuple[str, ...] = ("baseline", "candidate")
    ids: int = 1
    """Each task is in the pack under so many ids, which share its cached replies."""
    declared: bool = True
    """Those ids are one family. If not, only their equal payloads show it."""
    workers: int = 1
    """That many caches, of which an episode meets one."""
    judge_errors: float = 0
    """The share of replies that a judge, which is never cached, scores wrongly."""
    shows_replies: bool = False
    """Rows say which reply was scored, as they do with a grader or a trajectory."""
    ageing: float = 0
    """What an arm's chance changes by with each episode that it has run in this measurement."""
    crashes: float = 0
    faults: float = 0
    """The share of episodes that meet a fault. A sealed one is then lost."""
    hidden: float = 0
    """The share of the candidate's failures that look like faults, and so are retried."""

    def episodes(self, seed: int, sealed: bool = False) -> Callable[[Slot], Row]:
        world, nature = self.world, np.random.default_rng(seed)
        head = world.first_head(nature)
        candidate = world.candidate(head, BETTER if self.gain else EQUAL, nature)
        rates = {
            (arm, task): rate
            for arm, each in (("baseline", head), ("candidate", candidate))
            for task, rate in zip(world.families, each.tolist(), strict=True)
        }
        luck, ages = Random(seed).random, Counter[str]()
        cached = {task for task in world.families if luck() < self.cached}
        replies: dict[tuple[str, str, int], tuple[bool, str]] = {}

        def episode(slot: Slot) -> Row:
            arm, task = slot.arm, slot.task.partition("#")[0]
            ages[arm] += 1
            rate = rates[arm, task] + max(-0.3, min(0.3, self.ageing * ages[arm]))
            passed, faults = luck() < rate, int(luck() < self.faults)
            while arm == "candidate" and not passed and faults < 3 and luck() < self.hidden:
                passed, faults = luck() < rate, faults + 1
            reply = f"{arm} {ages[arm]}"
            if task in cached and arm in self.cached_arms:
                worker = int(luck() * self.workers)
                passed, reply = replies.setdefault((arm, task, worker), (passed, reply))
            if self.judge_errors and luck() < self.judge_errors:
                passed = not passed
            if luck() < self.crashes:
                return Row(**slot._asdict(), status="crash")
            if faults and sealed:
                return Row(**slot._asdict(), status="infra", faults=faults)
            shown = reply if self.shows_replies else None
            return Row(**slot._asdict(), reward=float(passed), faults=faults, reply=shown)

        return episode

    @property
    def world(self) -> World:
        return World("untidy", sizes=(1,) * self.tasks, gain=self.gain)

    @property
    def pack(self) -> dict[str, dict[str, str]]:
        """The fields of a design that describe the tasks."""
        asks = {
            f"{task}#{copy}" if copy else task: task
            for task in self.world.families
            for copy in range(self.ids)
        }
        if self.declared:
            return {"families": {task: self.world.families[asks[task]] for task in asks}}
        return {"families": {task: task for task in asks}, "contents": asks}


def attempt(evaluation: Evaluation, seed: int, **design: Any) -> bool:
    """A first attempt, or with `horizon` a pooled search's proof."""
    terms = Design(promotion=Promotion(), seed=seed, **evaluation.pack | design)
    return drive(terms, evaluation.episodes(seed)).kept


def attested(evaluation: Evaluation, killed: int, seed: int) -> bool:
    """A sealed run that is sized from a KEEP on train, and loses some episodes at a random time."""
    families = evaluation.world.families
    stored, trials = _sized(evaluation, seed % TRAIN_RUNS)
    episode, count = evaluation.episodes(seed, sealed=True), iter(range(10**9))
    first = Random(seed).randrange(2 * trials * len(families) - killed)

    def interrupted(slot: Slot) -> Row:
        lost = first <= next(count) < first + killed
        return Row(**slot._asdict(), status="infra") if lost else episode(slot)

    return drive(_sealed(families, stored, trials, seed), interrupted).kept


def rare_loss(families: int, by_task: bool, seed: int) -> bool:
    """A sealed run in which the candidate usually gains 0.02, and rarely loses 0.8."""
    pack, luck = {f"t{n}": f"t{n}" for n in range(families)}, Random(seed)
    doomed = {task: luck.random() < 0.02 / 0.82 for task in pack}

    def episode(slot: Slot) -> Row:
        loses = doomed[slot.task] if by_task else luck.random() < 0.02 / 0.82
        change = (-0.8 if loses else 0.02) * (slot.arm == "candidate")
        return Row(**slot._asdict(), reward=0.85 + change)

    return drive(_sealed(pack, BaselineStats(), 3, seed), episode).kept


def at_the_margin(tasks: int, margin: float, seed: int) -> bool:
    """`score` on two files, where the candidate fails just the margin's share of the tasks."""
    pack, luck = {f"t{n}": f"t{n}" for n in range(tasks)}, Random(seed).random
    rows = [Row(arm="baseline", task=task, trial=0, reward=1) for task in pack]
    rows += [Row(arm="candidate", task=task, trial=0, reward=luck() >= margin) for task in pack]
    design = Design(promotion=Promotion(method="fixed"), families=pack, margin=margin)
    return decide_table(design, rows).verdict == "KEEP"


@cache
def _sized(evaluation: Evaluation, run: int) -> tuple[BaselineStats, int]:
    promotion, families = Promotion(), evaluation.world.families
    for seed in range(10**9 + 100 * run, 2 * 10**9):
        design = Design(promotion=promotion, families=families, seed=seed)
        if (train := drive(design, evaluation.episodes(seed))).kept:
            break
    stored, gain = train.referee.stored(), train.referee.verdict().corrected_improvement
    return stored, sealed_trials(promotion, families, stored, None, gain)[0]


def _sealed(families: dict[str, str], stored: BaselineStats, trials: int, seed: int) -> Design:
    promotion = Promotion(method="fixed", trials=trials)
    return Design(promotion=promotion, families=families, stored=stored, seed=seed, sealed=True)


def _train(horizon: int | None = None, **evaluation: Any) -> Case:
    return partial(attempt, Evaluation(**evaluation), horizon=horizon)


FALSE_KEEPS: dict[str, Case] = {
    "Every reply is cached": _train(cached=1),
    "Every reply is cached, on 12 tasks": _train(cached=1, tasks=12),
    "Every reply is cached, in a pooled search's proof": _train(400, cached=1),
    "Half the tasks are cached": _train(cached=0.5),
    "Half the tasks are cached, in a pooled search's proof": _train(400, cached=0.5),
    "A quarter of the tasks are cached": _train(cached=0.25),
    "Three quarters of the tasks are cached": _train(cached=0.75),
    "Every reply is cached, under a noisy judge": _train(cached=1, **JUDGED),
    "The same, on 12 tasks": _train(cached=1, tasks=12, **JUDGED),
    "Half the tasks are cached, under a noisy judge": _train(cached=0.5, **JUDGED),
    "8 cached questions under 40 ids, as 8 families": _train(**COPIED),
    "The same, in a pooled search's proof": _train(400, **COPIED),
    "The same, under a noisy judge": _train(**COPIED, **JUDGED),
    "The same, with equal payloads and no families": _train(**COPIED, declared=False),
    "The same 8 families, half of them cached": _train(**COPIED | {"cached": 0.5}),
    "Only the baseline's replies are cached": _train(cached=1, cached_arms=("baseline",)),
    "Each of four workers has a cache of its own": _train(cached=1, workers=4),
    "The agent gets worse with each episode of its arm": _train(ageing=-0.002),
    "The agent gets better with each episode of its arm": _train(ageing=0.002),
    "A fifth of the candidate's failures look like faults": _train(hidden=0.2),
    "The same, where a tenth of all episodes fault": _train(hidden=0.2, faults=0.1),
    "A pooled search's proof, on a tidy evaluation": _train(400),
    "`score` at a margin of 0.02, on 50 tasks": partial(at_the_margin, 50, 0.02),
    "`score` at a margin of 0.05, on 100 tasks": partial(at_the_margin, 100, 0.05),
    "Sealed, 16 families: +0.02, but -0.8 in rare episodes": partial(rare_loss, 16, False),
    "Sealed, 40 families: +0.02, but -0.8 on rare tasks": partial(rare_loss, 40, True),
}
TRUE_KEEPS: dict[str, Case] = {
    "A gain of 10 points": _train(gain=0.1),
    "The same, where 5% of episodes crash": _train(gain=0.1, crashes=0.05),
    "The same, where 5% of episodes are retried after a fault": _train(gain=0.1, faults=0.05),
    "Sealed, 40 families: a gain of 20 points": partial(attested, Evaluation(gain=0.2), 0),
    "The same, with 1% of episodes lost": partial(attested, Evaluation(gain=0.2, faults=0.01), 0),
    f"The same, and a kill that loses {KILLED} more": partial(
        attested, Evaluation(gain=0.2, faults=0.01), KILLED
    ),
    "The same, on 16 families": partial(attested, Evaluation(16, 0.2, faults=0.01), KILLED),
}
