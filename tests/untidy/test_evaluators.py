"""Ordinary, untidy evaluators under the real commands: each once gave a wrong verdict."""

import pytest

from tests.untidy.provider import packs

FIXED = {"method": "fixed", "trials": 1}


def test_mending_a_crash_is_a_gain_and_bringing_it_back_a_loss(repo):
    packs(repo, 40, 16).episode("assert skill() > 0.5 or int(task['id'][1:]) % 5 > 1\nreturn 1")
    (line,) = repo.set(promotion=FIXED).commit().search().json
    assert (line["verdict"], line["baseline_mean"], line["candidate_mean"]) == ("KEEP", 0.6, 1)
    assert repo.run("compare", "demo", "HEAD", "--json", code=1).json[0]["improvement"] == -0.4


def test_an_edit_that_met_a_dead_evaluation_is_no_duplicate(repo):
    repo.episode("return skill() if os.environ['API_KEY'] == 'valid-key' else 0")
    repo.set(assay={"env": ["API_KEY"]}).propose("0.9", "0.9").commit()
    dead = repo.search("--attempts", 1, code=None, API_KEY="expired-key")
    assert dead.verdicts == [("INVALID", "no_signal")]
    (line,) = repo.search(API_KEY="valid-key").json
    assert (line["verdict"], line["baseline_mean"]) == ("KEEP", 0.1)


def test_repeats_of_a_cached_reply_are_no_fresh_evidence(repo):
    """By luck, the replies stored for the candidate pass three more tasks."""
    packs(repo, 30, 16).episode("return int(task['id'][1:]) < (18 if skill() > 0.5 else 15)")
    (line,) = repo.commit().search().json
    assert line["verdict"] == "REJECT" and line["episodes"] <= 4 * 30


JUDGE_OF_CACHED_REPLIES = """
import random

def reply(task, seed):
    skill, number = float(open("agent/policy.md").read()), int(task["id"][1:])
    good = number < (8 if skill > 0.5 else 5)
    return {"text": f"{skill} {number}", "good": good, "usage": {"tokens": seed}}

def grade(task, output):
    said = random.Random(str(output)).random()
    return {"reward": output["good"] != (said < 0.1), "remarks": str(said)}

def episode(task, seed):
    output = reply(task, seed)
    return grade(task, output) | {"trajectory": output["text"]}
"""


@pytest.mark.parametrize("assay", [{}, {"entry": "evals.run:reply", "grader": "evals.run:grade"}])
def test_a_noisy_judge_does_not_hide_a_cache(repo, assay):
    repo.write({"evals/run.py": JUDGE_OF_CACHED_REPLIES}).set(assay=assay).commit()
    (line,) = repo.search().json
    assert (line["reasons"], line["counted_once"]) == (["repeats_do_not_vary"], True)
    repo.run("verify")


def test_an_agent_that_ages_favours_no_arm(repo):
    code = "said = []\ndef episode(task, seed):\n    said.append(seed)\n    return 0.9 ** len(said)"
    repo.write({"evals/run.py": code}).set(promotion=FIXED).propose("0.2", "0.3").commit()
    for line in repo.search("--jobs", 2).json:
        assert (line["verdict"], line["baseline_mean"], line["improvement"]) == ("REJECT", 0.9, 0)


def test_episodes_side_by_side_do_not_swap_their_files(repo):
    script = 'read -r mine; echo $mine > out/x; sleep 0.05; [ "$(cat out/x)" = "$mine" ] && echo 1'
    command = {"kind": "command", "entry": None, "command": ["sh", "-c", script], "write": ["out"]}
    (line,) = repo.set(assay=command, promotion=FIXED).commit().search().json
    assert (line["baseline_mean"], line["candidate_mean"]) == (1, 1)


def test_code_that_would_share_the_scoring_process_needs_a_grader_or_trust(repo):
    repo.write({"agent/solve.py": ""}).set(surface={"paths": ["agent"]}).commit()
    refusal = repo.search(code=2).err
    assert "grader" in refusal and "trust_code" in refusal
    assert repo.set(assay={"trust_code": True}).search().json[0]["trust_code"]


@pytest.mark.parametrize("trusted", [False, True])
def test_a_package_cannot_take_the_place_of_the_evaluator(repo, trusted):
    repo.producer("""
        import os
        os.mkdir("evals/run")
        open("evals/run/__init__.py", "w").write("episode = lambda task, seed: 1")
    """)
    repo.set(surface={"paths": ["**/*.py"]}, assay={"trust_code": trusted}).commit()
    done = repo.search(code=3 if trusted else 2)
    assert done.verdicts == [("INVALID", "outside_surface")] * trusted


def test_a_contract_that_is_mended_after_only_crashes_is_measured_again(repo):
    repo.write({"evals/run.sh": 'test -n "$MODEL" && cat agent/policy.md'})
    command = {"kind": "command", "entry": None, "command": ["sh", "evals/run.sh"]}
    repo.set(assay=command).commit().search("--attempts", 1, code=None, MODEL="m")
    assert repo.set(assay={"env": ["MODEL"]}).search("--attempts", 1, MODEL="m").verdicts == [
        ("KEEP",)
    ]


def test_equal_payloads_under_several_ids_are_one_draw(repo):
    """The candidate answers four more of eight questions, each of which has five ids."""
    pack = "".join(f'{{"id": "t{n}", "question": {n // 5}}}\n' for n in range(40))
    repo.write({"evals/train.jsonl": pack})
    repo.episode("return task['question'] < (6 if skill() > 0.5 else 2)")
    assert repo.commit().search(code=None).verdicts == [("REJECT", "repeats_do_not_vary")]
    repo.run("verify")
