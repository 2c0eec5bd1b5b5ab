"""Today's rule: runs the stages of one measurement, looks into what is in doubt, and judges."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice

from crucible.contract.criteria import Budget, Metric
from crucible.model.episodes import Row, Slot
from crucible.model.verdict import Evidence, Verdict
from crucible.rules.checks import AUDIT_SWEEPS, audit_slots
from crucible.rules.conclusion import checks_of, conclude, described, failed_checks, may_lose_reward
from crucible.rules.design import Design
from crucible.rules.draws import shuffled
from crucible.rules.fixed import Fixed
from crucible.rules.judgement import CONTAMINATED, INCOMPLETE, invalid, rounded, unusable
from crucible.rules.knowledge import BaselineStats
from crucible.rules.learning import spread_of, with_check_noise, with_faults
from crucible.rules.liveness import NO_SIGNAL, Liveness
from crucible.rules.lost import judge_both_ways
from crucible.rules.measures import measures_of
from crucible.rules.pairs import both_arms, significant
from crucible.rules.proof import BATCH
from crucible.rules.seen_rows import SeenRows
from crucible.rules.stages import Stage, schedule_for
from crucible.rules.vetoes import OUTAGE_SHARE, PLAIN_OUTAGE, Spending, lopsided_faults, outage

NOT_DETERMINISTIC = "not_deterministic"
REWARD_SWEEP, REWARD_PAIRS = 8, 64
"""Pairs that look into a fall of an unguarded reward: at a time, and in all."""


class Referee:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.trace: list[Evidence] = []
        self.consumed: list[Row] = []
        self._measures = measures_of(design)
        self._names = [measure.name for measure in self._measures]
        self._rows = SeenRows(self._names, sealed=design.sealed)
        self._spending, self._liveness = Spending(design.budget), Liveness(design)
        self._stages: list[Stage] = []
        self._start_trial: int | None = None
        self._add_stage()
        self._main = self._stages[0].schedule
        self._sweeps, self._audited = 0, not isinstance(self._main, Fixed)
        self._reward_pairs = 0
        self._verdict: Verdict | None = None
        self._wanted: list[Slot] = []
        self._advance()

    @property
    def most_episodes(self) -> int:
        if self.design.horizon is not None:
            return self.design.horizon
        each = [schedule_for(self.design, m, None).most_episodes for m in self._measures]
        shared = isinstance(self._main, Fixed) and self.design.baseline_is_start
        return max(each) if shared else sum(each)

    def wanted(self) -> Sequence[Slot]:
        return self._wanted

    def ahead(self, count: int) -> Sequence[Slot]:
        stage = self._stages[-1]
        count = min(count, self._room() - len(self._wanted))
        if not self._wanted or count <= 0 or not stage.wanted():
            return []
        return list(filter(self._rows.needs, stage.ahead(count)))

    def fillers(self, jobs: int) -> Sequence[Slot]:
        certain = isinstance(self._stages[-1].schedule, Fixed) and self.design.budget == Budget()
        return self.ahead(jobs if certain else jobs - len(self._wanted))

    def consume(self, rows: Mapping[Slot, Row]) -> None:
        if not self._wanted:
            return
        batch = [rows[slot] for slot in self._wanted if slot in rows]
        missing = [slot for slot in self._wanted if slot not in rows]
        if missing and not self.design.sealed:
            verdict = unusable(batch, [slot.task for slot in missing], self._names)
            assert verdict is not None
            # Which of the other rows had finished is a matter of timing, so they do not count.
            self.consumed += [row for row in batch if row.task in verdict.tasks]
            self._close(verdict)
            return
        self.consumed += batch
        self._spending.add(batch)
        self._rows.add(batch + [Row(**slot._asdict(), status="infra") for slot in missing])
        if verdict := self._rows.spoiled(finished=False):
            self._close(verdict)
            return
        shown = [self._rows.get(slot) for slot in self._wanted]
        self._liveness.add(shown)
        self._feed()
        self._note()
        crashed = any(row.status == "crash" and row.arm == "baseline" for row in shown)
        down = crashed and self._rows.candidates >= BATCH and self._outage(PLAIN_OUTAGE)
        if down or self._liveness.died or self._spending.reasons():
            self._close(self._judge())
        else:
            self._advance()

    def verdict(self) -> Verdict:
        while self._verdict is None:
            self.consume({})
        return self._verdict

    def stored(self) -> BaselineStats:
        verdict, design = self.verdict(), self.design
        if verdict.verdict == "INVALID" or not self.consumed:
            return design.stored
        kept, spreads = verdict.verdict == "KEEP", dict(design.stored.measures)
        for measure, stage in zip(self._measures, self._stages, strict=False):
            wanted = design.metric != Metric() and (kept or measure.name not in spreads)
            if wanted and (spread := spread_of(measure, stage.schedule.pairs, kept=kept)):
                spreads[measure.name] = spread
        working = {row.task for row in self.consumed if row.status == "scored"}
        update = {
            "measures": spreads,
            "faults": with_faults(design, self.consumed, verdict.broken_tasks),
            "checks": with_check_noise(design, self.consumed, kept=kept),
            "broken": tuple(sorted({*verdict.broken_tasks, *set(design.stored.broken) - working})),
        }
        return self._main.stored(kept=kept).model_copy(update=update)

    def _room(self) -> int:
        horizon = self.design.horizon
        return 2**62 if horizon is None else horizon - len(self.consumed)

    def _next_trial(self) -> int:
        return 1 + max((slot.trial for slot in self._rows.shown), default=-1)

    def _add_stage(self) -> None:
        design, number = self.design, len(self._stages)
        horizon = design.horizon and self._room() // (len(self._measures) - number)
        if number == 1 and not design.baseline_is_start:
            self._start_trial = self._next_trial()
        schedule = schedule_for(design, self._measures[number], horizon)
        self._stages.append(Stage(schedule, self._start_trial))

    def _feed(self) -> None:
        stage = self._stages[-1]
        if slots := stage.wanted():
            stage.consume([self._rows.get(slot) for slot in slots])

    def _advance(self) -> None:
        """Find the next batch that needs an episode, or else give the verdict."""
        while True:
            if slots := self._stages[-1].wanted():
                self._wanted = list(filter(self._rows.needs, slots))
                if self._wanted:
                    return
                self._feed()
            elif len(self._stages) < len(self._measures) and self._may_win():
                self._add_stage()
            else:
                break
        slots = self._probe() or self._audit() or self._audit_reward()
        self._wanted = list(filter(self._rows.needs, slots))
        if not self._wanted:
            self._close(self._judge())

    def _may_win(self) -> bool:
        """A sealed run has all its rows by now, so its guards cost nothing."""
        test = self._stages[-1].schedule.finding().test
        return self.design.sealed or bool(test and test.better)

    def _probe(self) -> list[Slot]:
        if isinstance(self._main, Fixed) or not self.consumed:
            return []
        slots = self._liveness.probe(self._next_trial())
        return slots if len(slots) <= self._room() else []

    def _audit(self) -> list[Slot]:
        """Before a sequential KEEP, more pairs on the tasks where a check may have broken."""
        if not self._audited or self._sweeps == AUDIT_SWEEPS or not self._may_win():
            return []
        pairs, trial = self._rows.pairs(), self._next_trial()
        if self.design.horizon and any(row.checks for row in self.consumed):
            # A bet with a horizon need not have met every task, and a check may break on any.
            paired = {pair.task for pair in pairs}
            unmet = [task for task in self.design.families if task not in paired]
            if unmet := unmet[: self._room() // 2]:
                return [slot for task in unmet for slot in both_arms(task, trial)]
        suspects = {task for each in checks_of(self.design, pairs) for task in each.suspects()}
        slots = audit_slots(sorted(suspects), trial)
        if len(slots) > self._room():
            self._audited = self._sweeps > 0
            return []
        self._sweeps += bool(slots)
        return slots

    def _audit_reward(self) -> list[Slot]:
        """A metric can win in too few pairs to show what it cost the reward, so more are run."""
        design, first = self.design, self._reward_pairs
        count = min(REWARD_SWEEP, REWARD_PAIRS - first, self._room() // 2)
        if isinstance(self._main, Fixed) or design.metric.is_reward or count <= 0:
            return []
        if not (self._may_win() and may_lose_reward(design, self._rows.pairs())):
            return []
        self._reward_pairs += count
        tasks = islice(cycle(shuffled(design.families, design.seed)), first, first + count)
        trials = enumerate(tasks, self._next_trial())
        return [slot for trial, task in trials for slot in both_arms(task, trial)]

    def _note(self) -> None:
        main, estimate = self._main, self._main.estimate
        reward = self.design.metric.is_reward
        self.trace.append(
            Evidence(
                episodes=len(self.consumed),
                pairs=len(main.pairs),
                estimate=rounded(estimate) if reward else estimate and significant(estimate),
                screening=main.screening,
                strength=round(self._stages[-1].schedule.strength, 4),
            )
        )

    def _outage(self, share: float) -> Verdict | None:
        if tasks := outage(self._rows.pairs(), self._rows.candidates, share):
            return self._rows.cause_of_outage(tasks) or invalid(tasks, INCOMPLETE, CONTAMINATED)
        return None

    def _judge(self) -> Verdict:
        design, pairs, overspent = self.design, self._rows.pairs(), self._spending.reasons()
        schedules = [stage.schedule for stage in self._stages]
        fixed = [schedule for schedule in schedules if isinstance(schedule, Fixed)]
        if verdict := self._rows.spoiled(finished=not overspent) or self._outage(OUTAGE_SHARE):
            return verdict
        if not design.sealed and (tasks := lopsided_faults(pairs)):
            return invalid(tasks, CONTAMINATED)
        scored = any(row.status == "scored" for row in self.consumed)
        if self._liveness.died or (self._liveness.dead and scored and not overspent):
            return invalid((), NO_SIGNAL)
        if tasks := [task for schedule in fixed for task in schedule.varied_tasks]:
            return invalid(tasks, NOT_DETERMINISTIC)
        if design.sealed and not overspent:
            return judge_both_ways(design, fixed, pairs)
        findings = [schedule.finding() for schedule in schedules]
        if schedules[-1].wanted():
            findings[-1] = findings[-1]._replace(test=None, obstacle=None)
        failed = failed_checks(design, pairs, audited=self._audited)
        screened = rounded(self._main.estimate) if self._main.screening else None
        verdict = conclude(design, findings, failed, overspent)
        return verdict.model_copy(update={"screening_estimate": screened})

    def _close(self, verdict: Verdict) -> None:
        # Guards share pairs with the metric, so together they have no e-value once it has bet.
        unsettled = len(self._main.wanted()) // 2 if verdict.verdict == "INVALID" else 0
        e_value = (
            0.0 if len(self._measures) > 1 and self._main.pairs else self._main.e_value(unsettled)
        )
        update = {
            "trace": tuple(self.trace),
            "broken_tasks": self._rows.broken_tasks(),
            "lost_episodes": sum(row.status == "infra" for row in self._rows.shown.values()),
            "e_value": float(f"{e_value:.6g}")
            if self.design.promotion.method == "sequential"
            else None,
        }
        verdict = described(self.design, verdict, self.consumed, self._main.pairs)
        self._wanted, self._verdict = [], verdict.model_copy(update=update)
