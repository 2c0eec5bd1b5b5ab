"""A sealed run outlasts what befalls it, and no sealed episode runs twice."""

import signal
import time

import pytest

from tests.untidy.provider import (
    FAULT,
    ZERO,
    come_up,
    flaky,
    go_down,
    packs,
    rows,
    sealed_runs,
    signalled,
)

ATTEST = ("attest", "--sealed", "--jobs", 4)
EPISODES = 2 * 40 * 2


def kept(repo, failure="pass", before=""):
    packs(flaky(repo, failure, before=before), 16, 40).set(sealed={"trials": 2}).commit().search()
    return repo


def gated(repo):
    """Sealed episodes after the 20th wait until the gate is removed."""
    (gate := repo.outside / "gate").touch()
    count = f"open('{repo.outside / 'episodes'}').read().count('\\ns')"
    kept(repo, before=f"while os.path.exists('{gate}') and {count} > 20: time.sleep(0.01)")
    return gate, lambda: len(sealed_runs(repo)) > 20


def finishes(repo):
    (line,) = repo.attest().json
    assert line["verdict"] == "ELIGIBLE"
    assert len(sealed_runs(repo)) == len(set(sealed_runs(repo)))
    repo.run("verify")
    return sum(row.get("status") == "infra" for row in rows(repo))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_request_to_stop_loses_no_episode(repo, number):
    if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("under nohup, a hang-up is rightly ignored")
    gate, held = gated(repo)
    process = signalled(repo, ATTEST, number, held)
    while number != signal.SIGHUP and "Stopping once" not in process.stderr.readline():
        assert process.poll() is None
    gate.unlink()
    assert process.wait() != 0 and len(sealed_runs(repo)) < EPISODES
    assert finishes(repo) == 0 and len(sealed_runs(repo)) == EPISODES


def test_a_kill_loses_only_what_was_in_flight(repo):
    gate, held = gated(repo)
    signalled(repo, ATTEST, signal.SIGKILL, held).communicate()
    gate.unlink()
    original = dict(repo.contract["tasks"])
    assert "tasks.exclude" in repo.set(tasks={"exclude": ["s1"]}).attest(code=2).err
    repo.set(tasks=original | {"exclude": None})
    assert 1 <= finishes(repo) <= 4


@pytest.mark.parametrize("failure", [FAULT, ZERO])
def test_an_evaluation_that_dies_burns_neither_the_pack_nor_the_rest_of_it(repo, failure):
    go_down(kept(repo, failure))
    assert "canary failed" in repo.attest(code=2).err
    assert "sealed/burns" not in repo.refs() and not sealed_runs(repo)
    go_down(repo, after=80, jobs=2)
    assert "evaluation is down" in repo.attest("--jobs", 2, code=2).err
    assert len(sealed_runs(repo)) < 100
    come_up(repo)
    assert 2 <= finishes(repo) <= 22


def test_a_few_lost_episodes_waste_no_pack(repo):
    assert finishes(kept(repo, before=f"if task['id'][0] == 's' and seed % 25 == 0: {FAULT}")) > 0


def test_a_check_that_is_noisy_in_both_arms_vetoes_nothing(repo):
    repo.episode("""
        held = random.Random(f"{seed} {skill()}").random() > 0.04
        if task["id"][0] == "s":
            held = task["id"] != "s3" or skill() < 0.5
        return {"reward": random.Random(seed).random() < skill(), "checks": {"format": held}}
    """)
    assert packs(repo, 60, 20).set(sealed={"trials": 1}).commit().search().verdicts == [("KEEP",)]
    assert repo.attest().verdicts == [("ELIGIBLE",)]
    assert any(not row["checks"]["format"] for row in rows(repo) if row["arm"] == "candidate")


def test_the_design_shrinks_to_what_the_limits_leave(repo):
    packs(repo, 40, 30).write({"agent/policy.md": "0.3"}).propose("0.55").commit()
    (line,) = repo.search().json
    limit = line["episodes"] + 190
    (sealed,) = repo.set(limits={"max_episodes": limit}).attest(code=None).json
    assert sealed["pairs"] == 90 and sealed["episodes"] <= 190


def test_one_task_without_a_file_is_attested_on_fresh_seeds(repo):
    repo.count_episodes().episode(f"""
        open("{repo.outside}/episodes", "a").write(f"{{task['id']}} {{seed}}\\n")
        return {{"metrics": {{"loss": 30 - 10 * skill() + random.gauss(0, 1)}}}}
    """)
    repo.set(tasks={"train": None, "sealed": None}, metric={"name": "loss"}).commit()
    for name in ("demo", "again"):
        assert repo.set(name=name).search().verdicts == [("KEEP",)]
        seen = set(repo.episodes())
        (line,) = repo.attest().json
        assert (line["verdict"], line["metric"]) == ("ELIGIBLE", "loss")
        assert line["improvement"] == pytest.approx(8, abs=3)
        seeds = {f"task {row['seed']}" for row in rows(repo, f"refs/crucible/log/{name}")}
        assert seeds <= set(repo.episodes()) - seen
    repo.run("verify")


def test_a_second_interrupt_does_not_wait(repo):
    gate, held = gated(repo)
    process = signalled(repo, ATTEST, signal.SIGINT, held)
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        time.sleep(0.4)
    gate.unlink()
    assert 1 <= finishes(repo) <= 4


def test_an_exhausted_quota_pauses_it(repo):
    """Only a plug-in can ask for a pause."""
    site = repo.outside / "site"
    plug_in = """
        from crucible import AssayTable, Runner
        class Metered(AssayTable):
            def runner(self): return Runner(entry="evals.run:start", options={})
    """
    repo.write({site / "metered.py": plug_in, site / "metered-1.dist-info/METADATA": "Name: m"})
    points = "[crucible.assays]\nmetered = metered:Metered\n"
    repo.write({site / "metered-1.dist-info/entry_points.txt": points}).env["PYTHONPATH"] = str(
        site
    )
    packs(flaky(repo, "return {'status': 'pause', 'detail': 'no quota'}"), 16, 40)
    with (repo.root / "evals/run.py").open("a") as file:
        file.write("\nstart = lambda options: lambda task, seed, meter: episode(task, seed)\n")
    repo.set(assay={"kind": "metered", "entry": None}, sealed={"trials": 2}).commit().search()
    go_down(repo, after=50)
    assert "no quota" in repo.attest("--jobs", 4, code=2).err
    paid = sealed_runs(repo)
    assert "no quota" in repo.attest(code=2).err and sealed_runs(repo) == paid
    come_up(repo)
    assert 1 <= finishes(repo) <= 4
