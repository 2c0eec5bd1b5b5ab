"""The pooled search, through the real commands."""

import itertools
import random
import signal
import time

import pytest

from tests.report.reading import report, words

GOOD, BAD = [f"good {n} 0.1" for n in range(4)], [f"bad {n} -0.1" for n in range(3)]


def by_attempt(done):
    return {line["attempt"]: line for line in done.json}


def test_edits_are_combined_proved_and_attested_within_the_budget(repo):
    bundle = f"{GOOD[2]}\n{BAD[1]}\n{GOOD[3]}"
    repo.edits(
        GOOD[0], BAD[0], "crash 0", GOOD[1], bundle, "unsafe 0.1", max_attempts=6, max_episodes=1200
    )
    start = repo.commit().git("rev-parse", "HEAD")
    done = repo.search()
    lines = by_attempt(done)
    assert len(done.json) == 6 and "a line crashed the agent" in done.err
    assert [lines[n]["verdict"] for n in (1, 4, 5)] == ["KEEP"] * 3
    assert [lines[n]["reasons"] for n in (3, 6)] == [["crashes"], ["veto_failed:safety"]]
    assert lines[2]["verdict"] == "REJECT" and lines[2]["kept_with"] == []
    assert lines[1]["kept_with"] == [1, 4, 5] and lines[1]["lower_bound"] >= 0
    assert sorted(repo.policy("search").splitlines()[1:]) == GOOD
    assert repo.git("rev-parse", "refs/crucible/search/demo^") == start
    assert repo.policy("working") == repo.policy("search")
    assert sum(line["episodes"] for line in done.json) == len(repo.episodes())
    assert repo.attest().verdicts == [("ELIGIBLE",)] and len(repo.episodes()) <= 1200
    assert not repo.search().json and not repo.leftovers()
    repo.run("verify")


def test_a_lone_edit_meets_the_rule_at_once(repo):
    (line,) = repo.edits("much 0.6").commit().search().json
    assert (line["verdict"], line["kept_with"]) == ("KEEP", [1]) and line["episodes"] < 120
    assert line["improvement"] == pytest.approx(0.6, abs=0.25)


def test_dollars_are_the_one_setting_and_a_silent_producer_is_not_free(repo):
    repo.edits("much 0.3", "more 0.3", max_cost_usd=4).commit()
    assert "`cost_usd` under [producer]" in repo.search(code=2).err
    done = repo.set(producer={"cost_usd": 0.3}).search()
    assert len(repo.requests()) == len(by_attempt(done)) > 4
    assert any(line["verdict"] == "KEEP" for line in done.json)
    assert repo.attest().verdicts == [("ELIGIBLE",)]
    assert 2 < 0.01 * len(repo.episodes()) + 0.3 * len(repo.requests()) <= 4


def test_what_is_unproved_stays_in_the_working_head_for_a_later_run(repo):
    edits = [f"small {n} 0.012" for n in range(5)]
    repo.edits(*edits, max_attempts=5, max_episodes=150).set(tasks={"sealed": None}).commit()
    first = repo.search()
    assert ("REJECT", "unproved") in first.verdicts and "export --unproved" in first.err
    assert repo.policy("search") == "start 0.3" != repo.policy("working")
    assert "no KEEP" in repo.attest(code=2).err
    later = repo.set(limits={"max_episodes": 2500}).search()
    assert ("KEEP",) in later.verdicts and len(repo.requests()) <= 5
    assert [line["attempt"] for line in repo.run("log", "--json").json] == [1, 2, 3, 4, 5]
    repo.run("verify")


def test_producers_edit_the_working_head_side_by_side_and_hear_of_open_edits(repo):
    repo.edits("much 0.4", *BAD, *(f"idle {n} 0" for n in range(4))).commit().search(THINK="0.2")
    first, *_, last = requests = repo.requests()
    assert first["head"]["runs"] == 30 == first["head"]["failures"]
    assert any(a["ended"] > b["began"] for a, b in itertools.pairwise(requests))
    assert "+much 0.4" in last["open_edits"][0]["diff"]
    assert "question" not in str(requests)


def test_an_evaluation_that_dies_pauses_the_search_and_blames_no_edit(repo):
    repo.edits(*GOOD, max_attempts=4, max_episodes=900, max_outage_seconds=0.2).commit()
    process = repo.start("search", "--json", WAIT="0.003")
    while len(repo.episodes()) < 45:
        assert process.poll() is None
        time.sleep(0.01)
    (dead := repo.outside / "episodes.dead").touch()
    out, err = process.communicate()
    assert (process.returncode, out) == (2, ""), err
    dead.unlink()
    assert repo.search(WAIT="0.003").verdicts.count(("KEEP",)) >= 3
    repo.run("verify")


def test_an_evaluation_that_never_scores_costs_one_proposal_and_can_be_mended(repo):
    repo.write({"agent/policy.md": "crash 0.3\n"}).edits("much 0.6", max_episodes=5000).commit()
    assert [line["verdict"] for line in repo.search(code=3).json] == ["INVALID"]
    repo.write({"agent/policy.md": "start 0.3\n"}).commit()
    assert repo.search("--attempts", 1).verdicts == [("KEEP",)]


def test_a_producer_that_repeats_itself_ends_the_search(repo):
    repo.producer("open('agent/policy.md', 'w').write('start 0.3\\nsame 0\\n')")
    done = repo.edits(max_episodes=400).commit().search()
    assert ("REJECT", "duplicate_candidate") in done.verdicts and len(done.json) < 25
    story = words(report(repo))
    assert "tried 1 edit to" in story and f"skipped {len(done.json) - 1} proposals" in story


def test_a_line_that_is_kept_already_is_not_measured_again(repo):
    repo.edits("much 0.3", "much 0.3").commit()
    assert repo.search("--attempts", 1).verdicts == [("KEEP",)]
    (again,) = repo.search().json
    assert (again["reasons"], again["episodes"]) == (["duplicate_candidate"], 0)
    assert "Repeats of other parts 1" in words(report(repo), "parts")


def test_patches_that_build_on_each_other_wait_their_turn(repo):
    header = "--- a/agent/policy.md\n+++ b/agent/policy.md\n@@ -1 +1 @@\n"
    for name, (old, new) in {"a": (0.3, 0.65), "b": (0.65, 1)}.items():
        (repo.outside / name).write_text(f"{header}-start {old}\n+start {new}\n")
    repo.contract["producer"] = {"kind": "replay", "patches": ["../outside/a", "../outside/b"]}
    assert repo.set().commit().search().verdicts == [("KEEP",), ("KEEP",)]
    assert repo.policy("search") == "start 1"


def test_a_budget_too_small_for_any_verdict_is_no_success(repo):
    assert "before its first verdict" in repo.edits(max_episodes=6).commit().search(code=2).err


def test_kills_at_random_moments_lose_nothing(repo):
    repo.edits(*GOOD, *BAD, max_attempts=7, max_episodes=900).commit()
    chance, kills = random.Random(3), 0
    for reached in sorted(chance.sample(range(10, 150), 5)):
        process = repo.start("search", "--jobs", 2)
        while len(repo.episodes()) < reached and process.poll() is None:
            time.sleep(0.002)
        process.send_signal(chance.choice([signal.SIGKILL, signal.SIGINT]))
        process.communicate()
        kills += 1
    repo.search()
    lines = repo.run("log", "--json").json
    assert [line["verdict"] for line in lines][:4].count("KEEP") >= 3 and len(lines) == 7
    assert len(repo.episodes()) - len(set(repo.episodes())) <= 4 * kills
    repo.run("verify")


def test_sync_carries_a_pooled_campaign_to_another_clone(repo):
    repo.edits(*GOOD, max_attempts=2).commit().search()
    repo.git("init", "-q", "--bare", "-b", "main", remote := repo.outside / "remote.git")
    repo.git("remote", "add", "origin", remote)
    repo.git("push", "-q", "origin", "main")
    repo.run("sync")
    clone = repo.clone(remote, "clone")
    clone.env = repo.env
    clone.run("sync")
    clone.search("--attempts", 4)
    clone.run("sync")
    repo.run("sync")
    assert repo.refs() == clone.refs()
    repo.run("verify")


def test_the_fixed_methods_go_with_the_single_strategy(repo):
    repo.edits("much 0.6").set(promotion={"method": "fixed", "trials": 2}).commit()
    assert repo.search().json[0]["episodes"] == 120 and "working/demo" not in repo.refs()
    repo.set(name="other", search={"strategy": "pooled"})
    assert 'strategy = "single"' in repo.search(code=2).err
