"""`compare` with several candidates, uncommitted work, metrics and changed conditions."""

import json
import re

import pytest

from crucible.store.comparisons import comparisons
from crucible.store.repository import open_repository
from tests.untidy.provider import rows


def branches(repo, **skills):
    repo.commit().git("tag", "base")
    for name, skill in skills.items():
        repo.write({"agent/policy.md": skill}).commit().git("tag", name)
    return repo


def compare(repo, *arguments, **keywords):
    return repo.run("compare", *arguments, "--json", **keywords)


def test_several_candidates_share_the_base_and_alpha(repo):
    repo.count_episodes().write({"agent/policy.md": "0.4"})
    branches(repo, same="0.4 reworded", good="0.95", best="1.0")
    done = compare(repo, "base", "same", "good", "best")
    assert [line["verdict"] for line in done.json] == ["REJECT", "KEEP", "KEEP"]
    assert done.json[2]["candidate"] == repo.git("rev-parse", "best")
    assert "alpha = 0.0167" in done.err and all(line["e_value"] >= 60 for line in done.json[1:])
    assert sum(line["episodes"] for line in done.json) == len(repo.episodes())
    assert sum(line["episodes_used"] for line in done.json) >= len(repo.episodes()) + 32
    paid = repo.episodes()
    assert compare(repo, "base", "best", "same", "good").json[0] == done.json[2]
    assert repo.episodes() == paid
    repo.run("verify")
    assert "same files" in compare(repo, "base", "best", "HEAD", code=2).err


def test_uncommitted_work_is_judged_and_nothing_of_the_checkout_is_touched(repo):
    repo.count_episodes().commit().write({"agent/policy.md": "0.9", "new": "", "prod.env": "KEY=1"})
    repo.git("add", "new")
    before = (repo.root / ".git/index").read_bytes(), repo.git("rev-parse", "HEAD")
    done = compare(repo, "HEAD")
    assert done.verdicts == [("KEEP",)] and "left out: prod.env" in done.err
    assert ((repo.root / ".git/index").read_bytes(), repo.git("rev-parse", "HEAD")) == before
    changed = repo.git("diff", "--name-only", "HEAD", done.json[0]["candidate"])
    assert changed.split() == ["agent/policy.md", "new"]
    paid = repo.episodes()
    repo.git("commit", "-qam", "Work")
    assert compare(repo, "HEAD~1", "HEAD").json == done.json and repo.episodes() == paid
    assert compare(repo, "HEAD", code=3).verdicts == [("INVALID", "empty_change")]
    repo.git("init", "-q", "--bare", repo.outside / "remote.git")
    repo.git("remote", "add", "origin", repo.outside / "remote.git")
    repo.run("sync")
    assert not repo.git("ls-remote", "origin")
    repo.run("verify")


def test_it_says_what_it_expects_to_spend_and_the_latest_is_the_one_just_asked(repo):
    repo.episode(
        "return {'reward': random.Random(seed).random() < skill(), 'usage': {'cost_usd': 2}}"
    )
    branches(repo.set(limits={"max_episodes": 800}), good="0.9", best="1.0")
    first = compare(repo, "base", "good").err
    assert "up to 800 episodes" in first
    assert first.index("Expect about") < first.index("comparing") and "unknown" in first
    said = re.search(r"about ([\d,]+) episodes \(\$([\d,]+)", compare(repo, "base", "best").err)
    episodes, dollars = (int(each.replace(",", "")) for each in said.groups())
    assert dollars == 2 * episodes
    assert "stands" in compare(repo, "base", "good").err
    names = [each.question.names for each in comparisons(open_repository(repo.root))]
    assert names == [("base", "best"), ("base", "good")]
    assert repo.git("rev-parse", "good") in repo.run("show", "compare", "--json").out


def test_nothing_is_reused_under_another_model_and_a_renewed_key_loses_nothing(repo):
    repo.count_episodes("if os.environ['MODEL'] == 'deaf': return 0.5")
    branches(repo.set(assay={"env": ["MODEL", "API_KEY"]}), good="0.9")
    compare(repo, "base", "good", code=1, MODEL="deaf", API_KEY="first-key")
    compare(repo, "base", "good", MODEL="keen", API_KEY="first-key")
    assert "stands" in compare(repo, "base", "good", MODEL="keen", API_KEY="second-key").err


def test_rows_of_a_paused_attempt_are_not_reused_under_another_model(repo):
    repo.episode("return skill() if os.environ['MODEL'] == 'keen' else 1 - skill()")
    repo.set(assay={"env": ["MODEL"]}, limits={"max_episodes": 10}).commit()
    repo.search(code=2, MODEL="contrary")
    (line,) = repo.set(limits={"max_episodes": None}).search(MODEL="keen").json
    assert (line["baseline_mean"], line["candidate_mean"]) == (0.1, 0.9)
    assert len({row["conditions"] for row in rows(repo)}) == 1


def test_a_dead_evaluation_passes_no_gate_and_its_verdict_does_not_stand(repo):
    repo.count_episodes("if os.environ['API_KEY'] != 'valid-key': return 0")
    branches(repo.set(assay={"env": ["API_KEY"]}).write({"agent/policy.md": "0.85"}), bad="0.1")
    gate = ("base", "bad", "--no-worse-than", 0.05)
    assert compare(repo, *gate, code=3, API_KEY="expired-key").verdicts == [
        ("INVALID", "no_signal")
    ]
    assert compare(repo, *gate, code=1, API_KEY="valid-key").json[0]["verdict"] == "REJECT"


def test_the_margin_is_in_the_units_of_the_metric(repo):
    assert "below 1" in compare(repo.commit(), "HEAD", "HEAD", "--no-worse-than", 5, code=2).err
    repo.episode("return 100 * skill() + random.Random(f'{seed}{skill()}').gauss(0, 1)")
    branches(repo.set(metric={"name": "loss"}), near="0.11", far="0.2")
    done = compare(repo, "base", "near", "far", "--no-worse-than", 5)
    assert [line["verdict"] for line in done.json] == ["KEEP", "REJECT"]
    assert done.json[1]["improvement"] == pytest.approx(-10, abs=2)
    repo.run("verify")


def test_cheaper_passes_only_if_it_is_no_worse_also_on_the_sealed_pack(repo):
    repo.episode("""
        tokens = int(Path("agent/policy.md").read_text().split()[1]) + seed % 9
        return {"reward": random.Random(seed).random() < skill(), "usage": {"tokens": tokens}}
    """)
    repo.set(metric={"name": "tokens", "no_worse": {"reward": 0.2}})
    repo.write({"agent/policy.md": "0.9 900"}).propose("0.9 500", "0.9 100")
    branches(repo, lean="0.9 100", sloppy="0.3 100")
    assert compare(repo, "base", "lean", "sloppy").verdicts == [
        ("KEEP",),
        ("REJECT", "guard_failed:reward"),
    ]
    assert repo.search("--from", "base").verdicts == [("KEEP",), ("KEEP",)]
    assert any(row["arm"] == "start" for row in rows(repo))
    assert repo.attest().json[0]["improvement"] == 800
    repo.run("verify")


def test_a_deterministic_batch_evaluator_is_called_a_few_times(repo):
    repo.count_episodes().write(
        {
            "evals/run.py": f"""
        def episode(tasks, seeds):
            open("{repo.outside}/episodes", "a").write(f"{{len(tasks)}}\\n")
            skill = float(open("agent/policy.md").read())
            return [int(task["id"][1:]) / 16 < skill for task in tasks]
    """
        }
    )
    branches(repo.set(assay={"batch": 64, "deterministic": True}), good="0.9")
    (line,) = compare(repo, "base", "good").json
    assert (line["verdict"], line["improvement"]) == ("KEEP", 13 / 16)
    assert line["episodes"] <= 44 and len(repo.episodes()) <= 8
    repo.search("--from", "base")
    assert repo.attest().json[0]["improvement"] == 13 / 16


def test_verify_notices_a_comparison_that_hides_its_rivals(repo):
    compare(branches(repo, good="0.9", best="1.0"), "base", "good", "best")
    ref, record = next(iter(repo.refs().items()))
    question, manifest = (
        json.loads(repo.git("show", f"{record}:{name}.json")) for name in ("question", "record")
    )

    def blob(value):
        return repo.git("hash-object", "-w", "--stdin", stdin=json.dumps(value))

    manifest["files"]["question.json"] = blob(question | {"rivals": []})
    files = manifest["files"] | {"record.json": blob(manifest)}
    tree = repo.git("mktree", stdin="".join(f"100644 blob {v}\t{k}\n" for k, v in files.items()))
    parents = [word for each in manifest["keeps"] for word in ("-p", each)]
    forged = repo.git("commit-tree", tree, *parents, "-m", "Comparison: KEEP")
    repo.git("update-ref", f"refs/crucible/{ref[:-12]}{forged[:12]}", forged)
    done = repo.run("verify", code=1)
    assert "question.json has seed" in done.out + done.err
