"""Constraints, resuming and the sharing of the budget."""

from random import Random

import pytest

from crucible.search.explore import Combination, Explorer, Funds, Moves, Step
from tests.explore.kit import Run, coin, pack


@pytest.mark.parametrize("seed", range(25))
def test_needs_and_rivals_always_hold_and_a_rebuilt_explorer_agrees(seed):
    random, effects, needs, rivals = Random(seed), {}, {}, {}

    def episode(parts, task, luck):
        check(parts)
        return None if any(effects[p] < -0.15 for p in parts) else coin(effects)(parts, task, luck)

    def check(parts):
        assert all(needs[part] <= parts and not rivals[part] & parts for part in parts)
        assert parts.isdisjoint(run.dropped)

    run = Run(episode, seed=seed)
    explorer, funds = run.explorer, Funds(3000, 50, 10, startup=random.choice([0, 2]))
    for part in range(45):
        effects[part] = random.gauss(0, 0.1)
        pool = list(explorer.working) if random.random() < 0.7 else list(range(part))
        needs[part] = set(random.sample(pool, min(len(pool), random.choice([0, 1, 2]))))
        rivals[part] = {other for other in range(part) if random.random() < 0.1}
        run.call("add", part, part + 1, needs[part], rivals[part])
        if random.random() < 0.6:
            explorer.next_step(funds)
            run.round(funds)
        if random.random() < 0.1 and explorer.working:
            run.call("proved", explorer.working, random.random() < 0.5, 0.1, 100)
        check(explorer.working | explorer.kept)
    again = run.rebuilt()
    assert (again.open, again.working, again.kept) == (
        explorer.open,
        explorer.working,
        explorer.kept,
    )
    assert again.next_step(funds) == explorer.next_step(funds)
    assert again.plan_round(funds) == explorer.plan_round(funds)
    run.explore(len(run.ran) + 300)


def test_recorded_moves_are_imposed():
    explorer = Run(coin({})).add(range(3)).explorer
    explorer.review(Moves((0,), (), {1: "no_gain"}))
    assert (explorer.working, explorer.open) == ({0}, {2})


def test_the_best_of_three_rivals_wins():
    run = Run(coin({0: 0.1, 1: 0.3, 2: 0.15}))
    for part in range(3):
        run.call("add", part, part + 1, (), range(part))
    assert run.explore(1500).parts == {1}


def test_a_harmful_part_stays_for_the_sake_of_one_that_needs_it():
    run = Run(coin({0: -0.1, 1: 0.4})).add([0])
    run.call("add", 1, 2, [0])
    assert run.explore(1500).parts == {0, 1}


def test_a_lone_part_goes_to_the_ordinary_rule_once():
    run = Run(coin({})).add([0])
    step = run.explore(None)
    assert (step.action, step.parts, step.horizon, run.ran) == ("prove", {0}, None, [])
    assert 0 < step.alpha_share < 1
    run.call("proved", step.parts, False, -0.05, 40)
    assert run.explore(None).action == "stop"


@pytest.mark.parametrize("seed", range(5))
def test_without_a_budget_attempts_cost_what_they_would_alone(seed):
    run = Run(coin({}), seed=seed).add(range(10))
    step = run.explore(None)
    assert len(run.ran) <= 1000
    assert len(run.ran) + (step.horizon or 0) <= 1600


def test_without_a_budget_a_real_gain_still_gets_its_proof():
    steps = [Run(coin({0: 0.2}, 0.3), seed=seed).add(range(2)).explore(None) for seed in range(20)]
    assert sum(0 in step.parts and step.horizon > 190 for step in steps) >= 16


def test_obvious_gains_leave_an_ample_budget_unspent():
    run = Run(coin({0: 0.3, 1: 0.2}, 0.2)).add(range(5))
    step = run.explore(1_000_000)
    assert step.parts >= {0, 1}
    assert len(run.ran) + step.horizon < 3000


@pytest.mark.parametrize("budget", [0, 1, 7, 20, 45, 130, 400])
def test_the_budget_is_never_passed(budget):
    run = Run(coin({0: 0.3})).add(range(5))
    step = run.explore(budget, jobs=64, startup=3)
    assert len(run.ran) + (step.horizon or 0) <= budget


def test_a_slow_start_gives_each_combination_more_episodes():
    sizes = []
    for startup in (0, 3):
        explorer, funds = Run(coin({})).add(range(8)).explorer, Funds(3000, 0, startup=startup)
        explorer.next_step(funds)
        sizes.append(len(explorer.plan_round(funds)[0].tasks))
    assert sizes[0] == 1
    assert sizes[1] >= 4


def test_an_empty_pool_waits_for_proposals_or_stops():
    explorer = Explorer(pack(10), 0)
    assert explorer.next_step(Funds(1000, None)) == Step("wait", 2)
    assert explorer.next_step(Funds(None, 1)) == Step("wait", 1)
    assert explorer.next_step(Funds(1000, 0, under_way=1)) == Step("wait", 1)
    assert explorer.next_step(Funds(1000, 0)).action == "stop"
    assert explorer.next_step(Funds(50, None, price=60)).action == "stop"


@pytest.mark.parametrize("seed", range(8))
def test_a_fix_that_helps_only_on_top_of_others_is_found(seed):
    fixes = [{0, 1}] * 3 + [{0, 1, 2}] * 3 + [{0, 1, 2, 3}] * 6 + [{0}, set(), {9}]

    def episode(parts, task, random):
        return 1.0 * (fixes[int(task[1:]) % len(fixes)] <= parts and random.random() < 0.95)

    run, left = Run(episode, seed=seed).add(range(6)), 1300
    while (step := run.explore(left)).action == "prove":
        run.call("proved", step.parts, True, step.gain, 60)
        left -= 60
    assert run.explorer.kept >= {0, 1, 2, 3}


def test_a_harmless_part_gets_another_look_after_a_win():
    effects = {0: 0.35}
    run = Run(coin(effects, 0.1)).add(range(3))
    step = run.explore(3000)
    run.call("proved", step.parts, True, 0.35, 60)
    late = min(run.explorer.open)
    effects[late] = 0.3
    assert late in run.explore(3000).parts


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("count", [4, 10])
def test_wordings_of_one_fix_are_proved_although_each_hides_the_others(seed, count):
    run = Run(lambda parts, _, random: 1.0 * (random.random() < (0.8 if parts else 0.3)), seed=seed)
    survey = Combination(frozenset(), tuple(pack(30)), -1)
    run.call("observe", survey, [run.episode((), task, run.random) for task in survey.tasks])
    run.explorer.review()
    step = run.add(range(count)).explore(None)
    assert step.action == "prove"
    assert step.parts


def test_a_fix_that_has_many_wordings_ships_without_the_crowd_around_it():
    def episode(parts, _, random):
        return 1.0 * (random.random() < (0.75 if any(part % 3 for part in parts) else 0.35))

    heads = []
    for seed in range(20):
        run = Run(episode, seed=seed)
        survey = Combination(frozenset(), tuple(pack(30)), -1)
        run.call("observe", survey, [episode((), task, run.random) for task in survey.tasks])
        run.explorer.review()
        heads.append(run.add(range(36)).explore(1500).parts)
    assert sum(any(part % 3 for part in head) for head in heads) >= 19
    assert sum(map(len, heads)) / len(heads) <= 9
