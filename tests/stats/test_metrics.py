"""Metrics in their own units, and their guards."""

import random
from functools import partial
from statistics import median

import pytest
from pydantic import ValidationError

from benchmarks.metrics import CASES, attempt
from crucible.contract.criteria import Metric, Promotion
from crucible.model.episodes import Usage
from crucible.model.errors import CrucibleError
from crucible.report.sentence import explain
from crucible.rules.forecast import Forecaster
from crucible.rules.promotion import decide_table, replay, rule_for, sealed_trials
from tests.stats.judging import design, judged, luck, number, pack, row, verdict

LOSS = {"name": "loss"}
CHEAPER = {"name": "cost_usd", "no_worse": {"reward": 0.15}}
RULES = [{}, {"horizon": 400}, {"method": "fixed", "trials": 20}]
every_rule = pytest.mark.parametrize("rule", [*RULES, RULES[-1] | {"sealed": True}], ids=str)


def losses(before, after, noise=0.02):
    def episode(slot):
        level = after if slot.arm == "candidate" else before
        loss = level * random.Random(repr(slot)).gauss(1, noise)
        return {"metrics": {"loss": loss, "size": 3}, "usage": Usage(tokens=7)}

    return episode


def priced(**skill):
    def episode(slot):
        cost = (0.5 if slot.arm == "candidate" else 1) + luck(slot, "cost") / 5
        return {"reward": luck(slot[1:]) < skill[slot.arm], "usage": Usage(cost_usd=cost)}

    return episode


@every_rule
@pytest.mark.parametrize("tasks", [1, 8])
@pytest.mark.parametrize("unit", [1e-8, 1e7])
def test_a_lower_loss_is_kept_and_shown_in_its_units(rule, tasks, unit):
    terms = design(tasks, metric=LOSS, **rule)
    referee = judged(terms, losses(5 * unit, 4 * unit))
    kept = referee.verdict()
    assert (kept.verdict, kept.metric, kept.goal) == ("KEEP", "loss", "min")
    figures = (kept.baseline_mean, kept.candidate_mean, kept.improvement)
    assert figures == pytest.approx((5 * unit, 4 * unit, unit), rel=0.15)
    assert 0 <= kept.lower_bound <= kept.corrected_improvement <= kept.upper_bound
    assert kept.other_means == {"size": (3, 3), "tokens": (7, 7)}
    assert replay(terms, referee.consumed).verdict() == kept
    assert verdict(terms, losses(4 * unit, 5 * unit)).verdict == "REJECT"


@pytest.mark.parametrize(("words", "most"), [("Determ", 6), ("three noise", 40), ("spikes", 80)])
def test_what_a_gain_on_one_task_takes(words, most):
    (case,) = (case for name, case in CASES.items() if words in name)
    found = [attempt(case, seed) for seed in range(40)]
    assert median(each.episodes for each in found) <= most
    assert sum(each.kept for each in found) >= 34
    assert sum(attempt(case._replace(gain=0), seed).kept for seed in range(100)) <= 6


@every_rule
def test_a_crash_is_never_a_low_loss(rule):
    def episode(slot):
        broke = slot.arm == "candidate" and number(slot) == 2
        return {"status": "crash"} if broke else losses(5, 1)(slot)

    assert "veto_failed:no_crash" in verdict(design(8, metric=LOSS, **rule), episode).reasons


@every_rule
def test_a_change_whose_plain_mean_got_worse_is_never_kept(rule):
    def episode(slot):
        return losses(5, 300 if number(slot) < 4 else 4)(slot)

    assert verdict(design(30, metric=LOSS, **rule), episode).verdict == "REJECT"


def test_a_missing_metric_is_invalid_and_a_false_claim_of_determinism_too():
    assert verdict(design(metric=LOSS), lambda _: 1).reasons == ("invalid_reward",)
    claimed = design(1, metric=LOSS, deterministic=True)
    assert verdict(claimed, losses(5, 4)).reasons == ("not_deterministic",)
    exact = verdict(claimed, losses(5, 4.999, noise=0))
    assert (exact.verdict, exact.episodes_used, exact.lower_bound) == ("KEEP", 6, 0.001)


def test_finished_files_and_margins_in_own_units():
    slots = rule_for(design(20, method="fixed", trials=1)).wanted()
    rows = [row(slot, losses(500, 510, noise=0.005)(slot)) for slot in slots]

    def outcome(margin):
        return decide_table(design(20, method="fixed", metric=LOSS, margin=margin), rows).verdict

    assert [outcome(0), outcome(5), outcome(20)] == ["REJECT", "REJECT", "KEEP"]
    found = [verdict(design(metric=LOSS, margin=m), losses(500, 510, 0.005)) for m in (5, 20)]
    assert [each.verdict for each in found] == ["REJECT", "KEEP"]


@every_rule
def test_cheaper_and_no_worse(rule):
    terms = design(metric=CHEAPER, **rule)
    kept = verdict(terms, priced(baseline=0.8, candidate=0.8))
    assert kept.verdict == "KEEP" and -0.15 <= kept.guard_bounds["reward"] < 0
    assert verdict(terms, priced(baseline=0.8, candidate=0.5)).reasons == ("guard_failed:reward",)


@pytest.mark.parametrize("rule", RULES, ids=str)
def test_a_guard_is_held_against_the_start(rule):
    terms = design(metric=CHEAPER, baseline_is_start=False, **rule)
    referee = judged(terms, priced(start=0.9, baseline=0.6, candidate=0.6))
    assert referee.verdict().reasons == ("guard_failed:reward",)
    assert len({each.slot for each in referee.consumed}) == len(referee.consumed)
    assert verdict(terms, priced(start=0.6, baseline=0.9, candidate=0.6)).verdict == "KEEP"


@pytest.mark.parametrize("tasks", [1, 12])
def test_a_sealed_design_is_sized_from_train(tasks):
    episode = losses(5, 4.9)
    referee = judged(design(tasks, metric=LOSS), episode)
    gain, stored = referee.verdict().corrected_improvement, referee.stored()
    trials, power = sealed_trials(
        Promotion(), pack(tasks), stored, None, gain, metric=Metric(**LOSS)
    )
    assert power >= 0.8 and 20 <= trials * tasks <= 120
    sealed = design(tasks, metric=LOSS, method="fixed", trials=trials, sealed=True, seed=1)
    assert verdict(sealed, episode).verdict == "KEEP"


@pytest.mark.parametrize("terms", [{"metric": LOSS}, {"metric": CHEAPER}, {"margin": 0.2}], ids=str)
def test_forecasts(terms, monkeypatch):
    monkeypatch.setattr("crucible.rules.forecast.EFFORT", 3000)
    forecaster = Forecaster(design(**terms), 4, Usage(), 1)
    loss, gain = (forecaster.attempt(each) for each in forecaster.gains([-2, 1.5]))
    assert loss.keeps < 0.1 and gain.keeps > 0.6


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"name": "wer"}, "which way 'wer' is better"),
        ({"no_worse": {"wer": 1}}, "margin = 1, goal"),
        ({"no_worse": {"reward": 0.1}}, "other measures"),
        ({"name": "loss", "no_worse": {"reward": 5}}, "between 0 and 1"),
    ],
)
def test_a_metric_that_could_be_misread_is_refused(table, words):
    with pytest.raises(ValidationError, match=words):
        Metric(**table)


def test_thresholds_on_rewards_stay_within_their_range():
    with pytest.raises(CrucibleError, match="`floor` = 80, but rewards lie between 0 and 1"):
        rule_for(design(floor=80))
    assert verdict(design(metric=LOSS, floor=3), losses(5, 4)).reasons == ("below_floor",)


@every_rule
def test_an_unguarded_reward_may_not_clearly_fall(rule):
    terms = design(metric={"name": "cost_usd"}, **rule)
    vetoed = verdict(terms, priced(baseline=0.9, candidate=0))
    assert vetoed.reasons == ("veto_failed:reward",)
    assert explain(vetoed).startswith("The candidate's reward is clearly lower")
    assert verdict(terms, priced(baseline=0.9, candidate=0.9)).verdict == "KEEP"


@pytest.mark.parametrize("rule", [{}, {"horizon": 400}], ids=str)
def test_a_quick_win_on_cost_does_not_hide_a_fall_of_the_reward(rule):
    def keeps(reward):
        def episode(seed, slot):
            is_new = slot.arm == "candidate"
            passed = luck(slot, seed) < (reward if is_new else 0.8)
            return {"reward": passed, "usage": {"cost_usd": 1 + luck(slot, -seed) - is_new / 2}}

        terms = (design(seed=seed, metric={"name": "cost_usd"}, **rule) for seed in range(1, 41))
        return sum(verdict(each, partial(episode, each.seed)).verdict == "KEEP" for each in terms)

    assert keeps(0.5) <= 10 and keeps(0.8) >= 36
