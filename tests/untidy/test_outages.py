"""An outage costs no attempt and no change, and excuses no candidate."""

import pytest

from tests.kit import Done
from tests.untidy.provider import FAULT, RAISE, ZERO, come_up, flaky, go_down, packs, rows

FIXED = {"method": "fixed", "trials": 2}
# Task t4 meets more faults than its 4 retries allow, while other tasks recover from theirs.
LIMITED = f"""
tries = open(log.name).read().count(f" {{seed}} {{skill()}}\\n")
if tries <= {{"t1": 1, "t2": 2, "t3": 1, "t4": 6}}.get(task["id"], 0): {FAULT}
"""


def figures(done):
    keys = ("verdict", "baseline_mean", "candidate_mean", "pairs")
    return [[line[key] for key in keys] for line in done.json]


@pytest.mark.parametrize("failure", [FAULT, RAISE])
def test_a_short_outage_is_waited_out_and_changes_no_figure(repo, failure):
    flaky(repo, failure).set(promotion=FIXED, assay={"retries": 1}).commit()
    calm = repo.clone(repo.root, "calm").search("--jobs", 1)
    go_down(repo, after=30, jobs=8)
    process = repo.set(limits={"max_outage_seconds": 90}).start("search", "--json", "--jobs", 8)
    assert any("evaluation is down" in line for line in process.stderr)
    come_up(repo)
    done = Done(process.wait(), process.stdout.read(), process.stderr.read())
    assert "works again" in done.err
    assert figures(done) == figures(calm) and done.verdicts == [("KEEP",)]
    assert sum(row.get("faults", 0) for row in rows(repo)) <= 2
    repo.run("verify")


def test_a_long_outage_pauses_and_buys_no_new_proposal(repo):
    flaky(repo, FAULT).propose("0.9", "0.2", "0.3").commit()
    go_down(repo)
    for _ in range(2):
        paused = repo.search(code=2)
        assert not paused.out and "evaluation is down" in paused.err
    assert repo.git("log", "--format=%s", "refs/crucible/log/demo").count("Propose") == 1
    come_up(repo)
    assert repo.search("--attempts", 1).verdicts == [("KEEP",)]


def test_a_key_that_dies_between_two_runs_rejects_no_good_edit(repo):
    flaky(repo, ZERO).propose("0.7", "1.0").commit().search("--attempts", 1)
    go_down(repo)
    assert "score 0" in repo.search(code=2).err
    come_up(repo)
    assert repo.search().verdicts == [("KEEP",)]


def test_a_key_that_dies_half_way_lets_no_regression_through(repo):
    packs(flaky(repo, ZERO), 60, 16).write({"agent/policy.md": "0.9"}).set(promotion=FIXED).commit()
    repo.write({"agent/policy.md": "0.6"}).commit()
    gate = ("compare", "HEAD~1", "HEAD", "--no-worse-than", 0.2, "--json")
    go_down(repo, after=50)
    repo.run(*gate, code=2)
    come_up(repo)
    assert repo.run(*gate, code=1).json[0]["baseline_mean"] > 0.8


def test_zeros_from_before_a_key_was_mended_do_not_count_when_the_run_carries_on(repo):
    packs(flaky(repo, ZERO), 40, 16).write({"agent/policy.md": "0.8"}).propose("1.0")
    go_down(repo.set(promotion=FIXED, limits={"max_episodes": 40}).commit())
    repo.search(code=2)
    come_up(repo)
    (line,) = repo.set(limits={"max_episodes": None}).search().json
    assert (line["verdict"], line["candidate_mean"]) == ("KEEP", 1)


def test_a_candidate_that_only_faults_is_no_outage(repo):
    flaky(repo, "pass", before=f"if skill() == 0.9: {FAULT}").set(assay={"retries": 1})
    done = repo.propose("0.9", "1.0").commit().search()
    assert [line["verdict"] for line in done.json] == ["INVALID", "KEEP"]


def test_carrying_on_forgets_no_fault(repo):
    """The candidate is no better, but reports its failures as faults and so gets new draws."""
    repo.episode("""
        passed = random.SystemRandom().random() < 0.5
        return passed if passed or skill() < 0.5 else {"status": "infra"}
    """)
    packs(repo, 40, 16).set(assay={"retries": 20}, limits={"max_outage_seconds": 0})
    repo.set(promotion={"method": "fixed", "trials": 1}).propose("0.9", "0.9", "0.9").commit()
    faults = []
    for attempt in (1, 2):
        assert repo.search("--attempts", attempt, code=3).json[0]["verdict"] == "INVALID"
        faults.append(sum(row.get("faults", 0) for row in rows(repo)))
    assert 0 < faults[0] <= faults[1]
    repo.run("verify")


@pytest.mark.parametrize("failure", [FAULT, RAISE, "return None", "time.sleep(600)"])
def test_one_broken_task_blocks_no_keep_and_is_not_asked_again_and_again(repo, failure):
    packs(flaky(repo, "pass", before=f"if task['id'] == 't3': {failure}"), 30, 16)
    done = repo.set(assay={"timeout": 3, "retries": 1}).propose("0.6").commit().search()
    assert done.verdicts == [("KEEP",)]
    assert len({run for run in repo.episodes() if run.startswith("t3 ")}) <= 3


def test_an_excluded_task_is_never_run(repo):
    done = repo.count_episodes().set(tasks={"exclude": ["t3", "s3"]}).commit().search()
    assert done.json[0]["excluded"] == ["s3", "t3"]
    assert repo.attest().verdicts == [("ELIGIBLE",)]
    assert not [run for run in repo.episodes() if run.startswith(("t3 ", "s3 "))]


def test_a_rate_limit_that_lets_some_through_spoils_nothing(repo):
    flaky(repo, "pass", before=LIMITED)
    repo.set(promotion=FIXED, limits={"max_outage_seconds": 9}).commit()
    (line,) = repo.search().json
    assert (line["verdict"], line["pairs"]) == ("KEEP", 32) and not line["lost_episodes"]
