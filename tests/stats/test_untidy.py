"""Evaluations that crash, die, cache, fault and lose episodes."""

import pytest

from benchmarks.yardstick.untidy import FALSE_KEEPS, TRUE_KEEPS
from crucible.contract.criteria import Promotion
from crucible.model.episodes import Row
from crucible.rules.promotion import BaselineStats, decide_table, replay, sealed_trials
from tests.stats.judging import design, judged, luck, number, pack, pilot, rates, solves, verdict

FIXED = {"method": "fixed", "trials": 4}
SEALED = FIXED | {"sealed": True}
LOST = {"status": "infra"}
every_rule = pytest.mark.parametrize("rule", [{}, FIXED, {"horizon": 600}], ids=str)


def dying(episode, after):
    calls = iter(range(10**6))
    return lambda slot: episode(slot) if next(calls) < after else 0


@every_rule
def test_mending_a_crash_on_two_tasks_in_five_is_kept_and_causing_it_is_worse(rule):
    def crashing(arm):
        return lambda slot: {"status": "crash"} if slot.arm == arm and number(slot) % 5 < 2 else 1

    kept = verdict(design(50, **rule), crashing("baseline"))
    assert (kept.verdict, kept.candidate_mean, kept.crashes[1]) == ("KEEP", 1, 0)
    assert kept.baseline_mean == pytest.approx(0.6, abs=0.15)
    assert verdict(design(50, **rule), crashing("candidate")).verdict == "REJECT"


@every_rule
@pytest.mark.parametrize("margin", [0, 0.05])
@pytest.mark.parametrize("after", [0, 16])
def test_a_dead_evaluation_gives_no_verdict_and_teaches_nothing(rule, margin, after):
    for seed in range(4):
        terms = design(40, seed=seed, margin=margin, stored=pilot(40, 34, 3), **rule)
        referee = judged(terms, dying(rates(0.85, 0.95, seed), after))
        found = referee.verdict()
        if after and found.episodes_used <= after:
            continue  # it was decided while the evaluation lived
        assert (found.verdict, found.reasons) == ("INVALID", ("no_signal",))
        assert found.baseline_mean is None and referee.stored() == terms.stored


def test_a_candidate_that_alone_scores_nothing_is_rejected():
    assert verdict(design(stored=pilot(12, 6)), solves(6, 0)).verdict == "REJECT"


def test_files_of_zeros_pass_no_margin():
    rows = [
        Row(arm=a, task=t, trial=0, reward=0) for a in ("baseline", "candidate") for t in pack(99)
    ]
    assert decide_table(design(99, method="fixed", margin=0.1), rows).reasons == ("no_signal",)


@pytest.mark.parametrize("rule", [{}, {"method": "fixed"}, {"horizon": 600}], ids=str)
def test_copies_count_once_and_are_not_bought_over_and_over(rule):
    few = verdict(design(**rule), solves(4, 8))
    assert (few.reasons, few.counted_once) == (("repeats_do_not_vary",), True)
    assert few.episodes_used <= 80
    assert verdict(design(**rule), solves(4, 9)).verdict == "KEEP"
    assert verdict(design(deterministic=True, **rule), solves(4, 5)).verdict == "KEEP"


def noisily_judged(reply):
    """The candidate's replies solve three more tasks, and the judge errs one time in ten."""

    def episode(slot):
        return {"reward": solves(4, 7)(slot) != (luck(slot) < 0.1), "reply": reply(slot)}

    return episode


@pytest.mark.parametrize("rule", [{}, {"method": "fixed", "trials": 20}, {"horizon": 600}], ids=str)
def test_new_scores_for_the_same_reply_are_no_fresh_evidence(rule):
    cached = noisily_judged(lambda slot: f"{slot.arm} {slot.task}")
    found = [verdict(design(seed=seed, **rule), cached) for seed in range(10)]
    assert [each.verdict for each in found] == ["REJECT"] * 10


@pytest.mark.parametrize("reply", [str, lambda slot: slot.arm, lambda slot: slot.task])
def test_a_reply_that_is_new_or_says_nothing_of_the_episode_changes_no_verdict(reply):
    kept = verdict(design(), noisily_judged(reply))
    assert kept.verdict == "KEEP" and kept == verdict(design(), noisily_judged(lambda _: None))


@pytest.mark.parametrize("rule", [{}, {"method": "fixed", "trials": 4}, {"horizon": 600}], ids=str)
def test_copies_of_a_few_passes_rule_out_no_loss(rule):
    def reasons(tasks, reply):
        terms = design(tasks, margin=0.1, **rule)
        return verdict(terms, lambda slot: {"reward": 1, "reply": str(reply(slot))}).reasons

    assert reasons(12, lambda slot: (slot.arm, slot.task)) == ("repeats_do_not_vary",)
    assert reasons(40, lambda slot: (slot.arm, slot.task)) == ()
    assert reasons(12, lambda slot: slot) == reasons(12, lambda slot: slot.task) == ()


def grouped(tasks, size):
    return {f"t{n}": f"g{n // size}" for n in range(tasks)}


@pytest.mark.parametrize("rule", [{}, {"method": "fixed"}, {"horizon": 600}], ids=str)
@pytest.mark.parametrize("shown_by", ["tasks", "contents"])
def test_one_question_under_five_ids_counts_once(rule, shown_by):
    terms = design(**{"tasks": 40, shown_by: grouped(40, 5)}, **rule)
    assert verdict(terms, solves(10, 30)).reasons == ("repeats_do_not_vary",)
    assert verdict(terms, solves(10, 35)).verdict == "KEEP"
    exact = terms.model_copy(update={"deterministic": True})
    assert verdict(exact, solves(10, 15)).verdict == "KEEP"


@pytest.mark.parametrize("rule", [{}, {"horizon": 600}], ids=str)
@pytest.mark.parametrize("shown_by", ["tasks", "contents"])
def test_a_few_large_groups_of_different_tasks_can_still_be_kept(rule, shown_by):
    pack = {"tasks": 60, shown_by: grouped(60, 20)}
    assert verdict(design(**pack, **rule), solves(25, 31)).verdict == "KEEP"
    assert verdict(design(**pack, margin=0.1, **rule), solves(60, 59)).verdict == "KEEP"


def test_a_steady_gain_in_five_sealed_families_is_not_taken_for_a_cache():
    def episode(slot):
        return slot.arm == "candidate" or number(slot) in (1, 2, 4, 5)

    assert verdict(design(grouped(15, 3), **SEALED), episode).verdict == "KEEP"


def test_an_outcome_that_the_seed_decides_is_no_copy():
    def episode(slot):
        return luck(slot[1:]) < (0.7 if slot.arm == "candidate" else 0.4)

    kept = verdict(design(2), episode)
    assert (kept.verdict, kept.counted_once) == ("KEEP", False)


@pytest.mark.parametrize(
    "words",
    [
        "cached, on 12",
        "under 40 ids",
        "equal payloads",
        "A fifth of the",
        "margin of 0.02",
        "rare episodes",
        "rare tasks",
    ],
)
def test_false_keeps_stay_under_alpha(words):
    (case,) = (case for name, case in FALSE_KEEPS.items() if words in name)
    assert sum(map(case, range(60))) <= 3


def test_the_luck_of_half_the_tasks_being_cached_is_no_gain():
    assert sum(map(FALSE_KEEPS["Half the tasks are cached"], range(600))) <= 30


def test_the_luck_of_a_few_cached_families_is_no_gain():
    assert sum(map(FALSE_KEEPS["The same 8 families, half of them cached"], range(200))) <= 14


def test_a_real_gain_survives_lost_episodes_and_a_kill():
    (case,) = (case for name, case in TRUE_KEEPS.items() if "a kill" in name)
    assert sum(map(case, range(20))) >= 18


def test_five_ties_pass_no_margin():
    ties = verdict(design(5, method="fixed", trials=1, margin=0.001), solves(3, 3))
    assert ties.reasons == ("rare_loss_possible",)
    assert ties.lower_bound == pytest.approx(0.05 ** (1 / 5) - 1, abs=1e-3)


@every_rule
@pytest.mark.parametrize(
    ("result", "dear"),
    [
        ({"status": "crash"}, False),
        ({"status": "malformed"}, False),
        ({"status": "crash", "failure": "timeout"}, True),
        ({"status": "infra", "faults": 3}, True),
    ],
)
def test_a_broken_task_is_named_and_blocks_nothing(rule, result, dear):
    def episode(slot):
        return result if slot.task == "t1" else rates(0.3, 0.55)(slot)

    terms = design(10, stored=pilot(10, 1, 1), **rule)
    referee = judged(terms, episode)
    kept = referee.verdict()
    assert (kept.verdict, kept.broken_tasks, referee.stored().broken) == ("KEEP", ("t1",), ("t1",))
    assert not dear or sum(row.task == "t1" for row in referee.consumed) <= 4
    assert replay(terms, referee.consumed).verdict() == kept


@every_rule
def test_a_fault_or_bad_result_in_one_arm_is_still_invalid(rule):
    def failing(result):
        return lambda s: (
            result if (s.arm, number(s) % 2) == ("candidate", 1) else rates(0.4, 0.9)(s)
        )

    assert "infrastructure_contamination" in verdict(design(**rule), failing(LOST)).reasons
    assert verdict(design(**rule), failing({"status": "malformed"})).reasons == ("invalid_reward",)
    assert verdict(design(**rule), lambda _: {"status": "malformed"}).reasons == ("invalid_reward",)


@pytest.mark.parametrize(
    ("candidate", "lost", "outcome"),
    [(0.8, 0.03, "KEEP"), (0.2, 0.03, "REJECT"), (0.6, 0.2, "INVALID"), (0.9, 1, "INVALID")],
)
def test_lost_sealed_episodes_are_judged_both_ways(candidate, lost, outcome):
    terms, skill = design(30, **SEALED), rates(0.4, candidate)
    referee = judged(terms, lambda slot: LOST if luck(slot, "lost") < lost else skill(slot))
    found = referee.verdict()
    assert found.verdict == outcome and found.lost_episodes > 0
    assert len({row.slot for row in referee.consumed}) == len(referee.consumed) == 240
    assert (found.reasons == ("episodes_lost",)) == (found.improvement is None)
    seen = [row for row in referee.consumed if row.status == "scored"]
    assert replay(terms, seen).verdict().verdict == outcome


def test_a_sealed_design_grows_with_the_faults_of_train():
    def trials(faults):
        return sealed_trials(Promotion(), pack(40), BaselineStats(faults=faults), None)[0]

    assert trials((0, 100)) < trials((2, 100))


def test_a_sealed_check_is_judged_against_its_noise_on_train():
    def checked(fails):
        return lambda s: {"reward": rates(0.3, 0.8)(s), "checks": {"format": not fails(s)}}

    once = checked(lambda slot: slot == ("candidate", "t3", 0))
    always = checked(lambda slot: slot[:2] == ("candidate", "t3"))
    clean = judged(design(40), checked(lambda _: False)).stored()
    noisy = judged(design(40), checked(lambda slot: slot == ("baseline", "t5", 0))).stored()
    assert verdict(design(30, stored=clean, **SEALED), once).reasons == ("veto_failed:format",)
    assert verdict(design(30, stored=noisy, **SEALED), once).verdict == "KEEP"
    assert verdict(design(30, stored=noisy, **SEALED), always).tasks == ("t3",)


def test_equal_arms_are_not_called_worse():
    found = [verdict(design(seed=seed), rates(0.6, 0.6, seed)) for seed in range(150)]
    assert sum("worse" in each.reasons for each in found) <= 1
    assert verdict(design(), rates(0.9, 0.1)).reasons == ("worse",)


def test_the_corrected_gain_is_nearer_the_truth():
    found = [verdict(design(20, seed=seed), rates(0.4, 0.48, seed)) for seed in range(50)]
    kept = [each for each in found if each.verdict == "KEEP"]
    assert all(e.lower_bound <= e.corrected_improvement < e.improvement for e in kept)
    assert sum(each.improvement for each in kept) / len(kept) > 0.115
    corrected = sum(each.corrected_improvement for each in kept) / len(kept)
    assert corrected == pytest.approx(0.08, abs=0.03)
