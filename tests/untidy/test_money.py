"""An episode that reports nothing is not free."""

import signal

import pytest

from tests.untidy.provider import packs, signalled

PRICED = "return {'reward': random.Random(seed).random() < skill(), 'usage': {'cost_usd': 0.1}}"


def priced(repo, before):
    repo.count_episodes(f"{before}\n{PRICED}").set(producer={"cost_usd": 0})
    return repo.set(promotion={"method": "fixed", "trials": 1})


@pytest.mark.parametrize("silence", ["raise ValueError", "os._exit(1)"])
def test_a_cap_holds_when_episodes_raise_after_their_call(repo, silence):
    priced(
        packs(repo, 100, 16), f"if random.Random(f'{{seed}}{{skill()}}').random() < 0.3: {silence}"
    )
    assert "max_cost_usd" in repo.set(limits={"max_cost_usd": 4.05}).commit().search(code=2).err
    assert len(repo.episodes()) == 40


def test_timeouts_and_episodes_killed_with_the_command_are_charged_and_shown_as_estimates(repo):
    (gate := repo.outside / "gate").touch()
    priced(
        repo,
        f"""
        while task["id"] == "t9" and os.path.exists("{gate}"): time.sleep(0.01)
        if task["id"] == "t15" and skill() > 0.5: time.sleep(600)
    """.replace("\n        ", "\n").rstrip(),
    ).set(assay={"timeout": 3}).commit()

    def held():
        return any(run.startswith("t9 ") for run in repo.episodes())

    signalled(repo, ("search", "--jobs", 1), signal.SIGKILL, held).communicate()
    gate.unlink()
    (line,) = repo.search().json
    assert line["episodes"] == len(repo.episodes()) and line["episodes_estimated"] == 2
    assert line["usage"]["cost_usd"] == pytest.approx(0.1 * line["episodes"])


def test_a_search_that_a_limit_stops_before_any_verdict_says_so(repo):
    done = repo.set(limits={"max_episodes": 6}).commit().search(code=2)
    assert not done.out and "max_episodes" in done.err


def test_a_run_that_lacked_a_price_carries_on_once_there_is_one(repo):
    price = repo.outside / "price"
    priced(repo, f"if not os.path.exists('{price}'): return skill()")
    repo.set(limits={"max_cost_usd": 20}).commit()
    for _ in range(2):
        assert "cost_usd" in repo.search("--jobs", 1, code=2).err
    price.touch()
    (line,) = repo.search().json
    assert (line["verdict"], line["episodes_estimated"]) == ("KEEP", 2)
    assert line["usage"]["cost_usd"] == pytest.approx(0.1 * len(repo.episodes()))


def test_large_batches_of_paid_episodes_are_not_filled_with_guesses(repo):
    code = """
        def episode(tasks, seeds):
            skill = float(open("agent/policy.md").read())
            return [{"reward": n % 10 < 10 * skill, "usage": {"cost_usd": 1}} for n in seeds]
    """
    packs(repo, 1000, 16).write({"evals/run.py": code}).set(assay={"batch": 1000}).commit()
    repo.write({"agent/policy.md": "0.6"}).commit()
    (line,) = repo.run("compare", "HEAD~1", "HEAD", "--json").json
    assert line["verdict"] == "KEEP" and line["episodes"] <= 2 * line["episodes_used"] + 80


def dear_candidate(repo, cap):
    """Its episodes cost a hundred times the baseline's, and take longer."""
    repo.count_episodes(
        "time.sleep(0.3 * (skill() > 0.5))\n"
        "return {'reward': seed % 2, 'usage': {'cost_usd': 1 if skill() > 0.5 else 0.01}}"
    )
    return repo.set(producer={"cost_usd": 0}, limits={"max_cost_usd": cap}).commit()


@pytest.mark.parametrize("jobs", [1, 16])
@pytest.mark.parametrize("command", ["compare", "single", "pooled"])
def test_a_cap_holds_when_the_candidate_is_far_dearer(repo, command, jobs):
    dear_candidate(repo, 3.9)
    if command == "compare":
        repo.write({"agent/policy.md": "0.9"}).commit()
        done = repo.run("compare", "HEAD~1", "HEAD", "--jobs", jobs, code=2)
    else:
        done = repo.set(search={"strategy": command}).commit().search("--jobs", jobs, code=2)
    assert "max_cost_usd" in done.err
    assert sum(run.endswith(" 0.9") for run in repo.episodes()) == 3


def test_a_distant_cap_lets_a_new_candidate_fill_the_jobs_at_once(repo):
    """The second candidate's episodes score only if four of them have begun before any ends."""
    log = repo.outside / "episodes"
    repo.count_episodes(f"""
        deadline = time.monotonic() + 10
        while skill() == 0.9 and open("{log}").read().count(" 0.9") < 4:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return {{"reward": skill(), "usage": {{"cost_usd": 0.01}}}}
    """).set(producer={"cost_usd": 0}, promotion={"method": "fixed", "trials": 1})
    repo.propose("0.05", "0.9").set(limits={"max_cost_usd": 20}).commit()
    _, line = repo.search("--jobs", 8).json
    assert (line["verdict"], line["crashes"]) == ("KEEP", [0, 0])
