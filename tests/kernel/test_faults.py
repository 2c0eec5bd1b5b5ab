"""Whose fault a failure is, and the limits on spending, time and processes."""

import json
import time

import pytest

CONTAMINATED = ("INVALID", "task_coverage_incomplete", "infrastructure_contamination")


def test_a_declared_fault_is_retried_with_the_same_seed(repo):
    repo.count_episodes(f"""
        mark = Path("{repo.outside}", f"{{seed}} {{skill()}}")
        if task["id"] == "t3" and not mark.exists():
            mark.touch()
            return {{"status": "infra"}}
    """)
    (line,) = repo.commit().search().json
    runs = [run for run in repo.episodes() if run.startswith("t3 ")]
    assert line["verdict"] == "KEEP" and line["episodes"] == len(repo.episodes())
    assert runs and len(runs) == 2 * len(set(runs))


def test_a_fault_that_outlasts_its_retries_is_invalid_and_its_replay_carries_on(repo):
    down = repo.outside / "down"
    down.touch()
    repo.count_episodes(
        f"if skill() > 0.5 and os.path.exists('{down}'): return {{'status': 'infra'}}"
    )
    done = repo.set(assay={"retries": 1}).commit().search("--jobs", 1, code=3)
    assert done.verdicts == [CONTAMINATED] and done.json[0]["baseline_mean"] is None
    paid = [run for run in repo.episodes() if run.endswith("0.1")]
    down.unlink()
    repo.contract["producer"] = {"kind": "replay", "attempt": 1}
    assert repo.set(limits={"max_attempts": 5}).search().verdicts == [("KEEP",)]
    assert paid and all(repo.episodes().count(run) == paid.count(run) for run in paid)
    repo.run("verify")


@pytest.mark.parametrize("reward", ["None", "float('nan')", "1.5", "'yes'", "{'status': 'pause'}"])
def test_an_unusable_reward_is_invalid_and_names_the_task(repo, reward):
    repo.episode(f"return {reward} if task['id'] == 't7' and skill() > 0.5 else skill()")
    (line,) = repo.commit().search(code=3).json
    assert (line["verdict"], line["tasks"], line["improvement"]) == ("INVALID", ["t7"], None)


@pytest.mark.parametrize("crash", ["raise ValueError", "os._exit(1)"])
def test_a_crash_is_never_in_the_candidates_favour(repo, crash):
    repo.episode(f"if skill() in (0.1, 0.2): {crash}\nreturn 1")
    done = repo.propose("0.9", "0.2").commit().search(code=3)
    assert done.json[0]["verdict"] != "KEEP"
    assert done.verdicts[1] == CONTAMINATED


def test_a_candidate_that_cannot_be_imported_is_rejected(repo):
    repo.write({"agent/code.py": "", "evals/run.py": "import agent.code\nepisode = lambda *_: 1"})
    repo.producer("open('agent/code.py', 'w').write('def')").set(surface={"paths": ["agent"]})
    done = repo.set(assay={"trust_code": True}).commit().search()
    assert done.json[0]["verdict"] == "REJECT" and "SyntaxError" in done.err


def test_a_broken_check_vetoes_a_gain(repo):
    repo.episode(
        "return {'reward': skill(), 'checks': {'safety': skill() < 0.5 or task['id'] != 't2'}}"
    )
    assert repo.commit().search().verdicts == [("REJECT", "veto_failed:safety")]


def test_a_crashed_baseline_hides_no_broken_check(repo):
    repo.episode("""
        assert task["id"] != "t2" or skill() > 0.5
        return {"reward": skill(), "checks": {"safety": task["id"] != "t2"}}
    """)
    assert repo.commit().search().verdicts == [("REJECT", "veto_failed:safety")]


def test_one_failure_of_the_baseline_does_not_excuse_seven(repo):
    repo.episode("""
        unsafe = range(2, 9) if skill() > 0.5 else [1]
        return {"reward": skill(), "checks": {"safety": int(task["id"][1:]) not in unsafe}}
    """)
    done = repo.set(promotion={"method": "fixed", "trials": 1}).commit().search()
    assert done.verdicts == [("REJECT", "veto_failed:safety")]


def test_a_budget_stops_a_fixed_design_early_and_needs_a_cost(repo):
    repo.set(promotion={"method": "fixed"}, budget={"max_cost_usd": 1}).commit()
    (line,) = repo.search().json
    assert (line["reasons"], line["episodes"]) == (["budget_exceeded", "cost_unknown"], 8)


def test_the_budget_vetoes_a_gain(repo):
    repo.episode("return {'reward': skill(), 'usage': {'tokens': 100}}")
    done = repo.set(budget={"max_tokens": 500}).commit().search()
    assert done.verdicts == [("REJECT", "budget_exceeded")]


@pytest.mark.parametrize(
    ("limit", "most"),
    [
        ({"max_episodes": 10}, 10),
        ({"max_cost_usd": 6}, 10 + 3),
        ({"max_tokens": 100}, 10 + 3),
        ({"max_calls": 20}, 10 + 3),
    ],
)
def test_a_limit_pauses_the_attempt_and_loses_nothing(repo, limit, most):
    usage = {"cost_usd": 0.5, "tokens": 10, "calls": 2}
    repo.count_episodes(f"return {{'reward': skill(), 'usage': {usage}}}")
    repo.producer("""
        open("agent/policy.md", "w").write("0.9")
        print('{"total_cost_usd": 1.0}')
    """)
    done = repo.set(limits=limit).commit().search("--jobs", 4, code=2)
    assert not done.json and next(iter(limit)) in done.err
    assert 10 <= len(repo.episodes()) <= most and f"{len(repo.episodes())} episodes" in done.err
    (line,) = repo.set(limits=dict.fromkeys(limit)).search().json
    assert line["verdict"] == "KEEP"
    assert line["episodes"] == len(repo.episodes()) == len(set(repo.episodes()))
    assert line["usage"]["cost_usd"] == 1 + 0.5 * line["episodes"]


def test_a_cost_cap_stops_at_an_unknown_price(repo):
    repo.count_episodes().set(limits={"max_cost_usd": 5}, producer={"cost_usd": 0}).commit()
    assert "cost_usd" in repo.search("--jobs", 1, code=2).err
    assert len(repo.episodes()) == 1


def test_a_cost_cap_stops_at_a_producer_without_a_price(repo):
    repo.producer("open('agent/policy.md', 'w').write('1')\nprint('{\"usage\": {\"tokens\": 9}}')")
    repo.count_episodes().set(limits={"max_cost_usd": 5}).commit()
    assert "cost_usd" in repo.search(code=2).err and not repo.episodes()


def test_the_time_limit_ends_episodes_in_flight(repo):
    done = repo.episode("time.sleep(600)").set(limits={"max_seconds": 1}).commit().search(code=2)
    assert not done.json and "max_seconds" in done.err


MISBEHAVIOUR = {
    "hangs": ("time.sleep(600)", "timeout"),
    "floods": ("\nwhile True: os.write(1, b'x' * 65536)", "printed over 64 MB"),
    "forks": (
        "\nfor _ in range(600): os.posix_spawnp('sleep', ['sleep', '600'], {}, setsid=True)"
        "\ntime.sleep(600)",
        "over 512 processes",
    ),
}


@pytest.mark.parametrize("kind", MISBEHAVIOUR)
def test_a_misbehaving_producer_is_cut_off(repo, kind):
    code, message = MISBEHAVIOUR[kind]
    repo.producer(f"import os, time\n{code}").set(
        producer={"timeout": 1 if kind == "hangs" else 60}
    )
    done = repo.commit().search(code=3)
    assert done.verdicts == [("INVALID", "producer_failed")] and message in done.err
    assert not repo.leftovers()


@pytest.mark.parametrize("kind", MISBEHAVIOUR)
def test_a_misbehaving_episode_is_cut_off(repo, kind):
    code, message = MISBEHAVIOUR[kind]
    body = code.strip().replace("\n", "\n    ")
    repo.episode(f"if task['id'] == 't1' and skill() > 0.5:\n    {body}\nreturn skill()")
    repo.set(
        assay={"timeout": 2 if kind == "hangs" else 60}, promotion={"method": "fixed", "trials": 1}
    )
    done = repo.commit().search()
    assert done.json[0]["candidate_mean"] == pytest.approx(0.9 * 15 / 16) and message in done.err
    assert not repo.leftovers()


def test_a_killed_supervisor_leaves_nothing_and_a_second_one_is_refused(repo):
    repo.count_episodes("""
        if not os.environ.get("GO"):
            os.posix_spawnp("sleep", ["sleep", "600"], {}, setsid=True)
            time.sleep(600)
    """)
    first = repo.set(assay={"env": ["GO"]}).commit().start("search")
    while not repo.episodes():
        assert first.poll() is None
        time.sleep(0.05)
    assert "already running" in repo.search(code=2).err
    other = repo.outside / "other.toml"
    other.write_text((repo.root / "crucible.toml").read_text().replace('"demo"', '"other"'))
    assert repo.search("--contract", other, GO="1").verdicts == [("KEEP",)]
    first.kill()
    first.communicate()
    assert not repo.leftovers()
    assert json.loads(repo.search(GO="1").out)["verdict"] == "KEEP"
