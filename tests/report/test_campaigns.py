"""What the views say of whole campaigns."""

import json
import re

import pytest

from tests.report.conftest import LONG_NAME, lines_project, pack
from tests.report.reading import rendered, report, run, words

SIX_LINES = ["Greet 0.1", "Listen 0.2", "Ask 0.1", "Check 0.1", "Answer 0.05", "Thank 0.05"]


def added(html, element):
    block = html.partition(f'id="{element}"')[2].partition("</div>")[0]
    return re.findall(r'<ins class="add"><i>\+</i>(.*?)</ins>', block)


def shown(repo, *arguments):
    return json.loads(run(repo, "show", *arguments, "--json").stdout)


def kept_lines(repo):
    lines = map(json.loads, run(repo, "log", "--json").stdout.splitlines())
    return sorted(
        (line for line in lines if line["verdict"] == "KEEP"), key=lambda line: line["proof"]
    )


def test_the_report_opens_with_all_that_ships_and_the_figures_of_the_whole(attested):
    html, sealed = report(attested), shown(attested, "sealed")
    exported = re.findall(r"^\+(\w.*)", run(attested, "export").stdout, re.MULTILINE)
    assert added(html, "ships") == exported == SIX_LINES
    first = words(html.partition("<section")[0])
    assert f"from {sealed['baseline_mean']:.3f} to {sealed['candidate_mean']:.3f}" in first
    assert f"at least {sealed['lower_bound']:.3f} With 95% confidence" in first
    assert "from 0 to 1, higher is better" in first and "compare gains and not levels" in first


def test_what_was_kept_after_the_attestation_stands_apart(attested):
    html = report(attested)
    assert added(html, "later") == ["Smile 0.35"]
    assert not re.search("<details[^>]* open", html)
    assert "(attempt 3) was not in the sealed test" in words(html, "unproved")
    assert "made of 2 edits" in words(html)
    assert "+Smile" not in report(attested, "--format", "markdown")


def test_a_paused_campaign_shows_its_episodes_their_cost_and_the_pause(tmp_path_factory):
    repo = lines_project(tmp_path_factory, "Greet 0.1", promotion={"method": "fixed", "trials": 4})
    repo.set(limits={"max_episodes": 30}).commit().search(code=2)
    markdown = rendered(report(repo, "--format", "markdown")).text
    for text in (words(report(repo)), markdown, run(repo, "log").stdout):
        assert "30 episodes" in text and "$0.30" in text
        assert re.search("paused at its limit `?max_episodes = 30", text)


def test_all_failing_tasks_of_600_are_listed_first_with_codes_and_transcripts(large):
    text = words(report(large), "failures")
    failing, _, passing = text.partition("How they fail")
    assert "192 of the 600 train tasks" in failing
    assert sorted(map(int, re.findall(r"case_(\d+)", failing))) == list(range(408, 600))
    assert f"{LONG_NAME}408 family group-102 wrong_state 0 of 1 passed" in failing
    assert "user: help with 408" in passing and "user: help with 409" in passing
    assert f"{LONG_NAME}0 family group-0 1 of 1 passed start: 0 of 1 passed" in passing
    assert "user: help" not in report(large, "--no-transcripts")


def test_a_proof_that_settles_many_attempts_is_announced_once(pooled):
    proofs = {line["proof"] for line in kept_lines(pooled)}
    assert len(kept_lines(pooled)) >= len(proofs) + 3
    for once in (": KEEP (in proof", "The change raises reward"):
        assert pooled.said.out.count(once) == len(proofs)
    assert len(pooled.said.out.splitlines()) < 60
    assert pooled.said.err.splitlines().count("exploring") == 1


def test_the_gain_of_a_pool_is_its_proofs_and_never_a_sum_of_parts(pooled):
    kept, html = kept_lines(pooled)[0], report(pooled)
    number = str(kept["attempt"])
    gain = kept["corrected_improvement"]
    gains = {line["proof"]: line["corrected_improvement"] for line in kept_lines(pooled)}
    assert f"to about {min(1, kept['baseline_mean'] + sum(gains.values())):.3f}" in words(html)
    assert run(pooled, "log").stdout.count(f"about {gain:+.3f}") == 1
    assert "the figures are those of attempts" in run(pooled, "show", number).stdout
    helped, _, hurt = words(html, "parts").partition("Seemed to hurt")
    assert f"Rule {number} " in helped and "Recurse crash 0 attempt 2, dropped: it crashes" in hurt
    parts = [json.loads(line) for line in run(pooled, "log", "parts", "--json").stdout.splitlines()]
    assert (parts[1]["status"], parts[kept["attempt"] - 1]["status"]) == ("dropped", "kept")
    assert "Train tasks, attempts " in run(pooled, "export").stdout


def test_an_edit_that_was_only_explored_has_transcripts(pooled, tmp_path):
    assert shown(pooled, "1")["proof"] is None
    with_it, without = (
        json.loads(run(pooled, "show", "1", "--arm", arm, "--trajectories", "-").stdout)
        for arm in ("candidate", "baseline")
    )
    assert with_it and all("Shout" in each for each in with_it)
    assert without and not any("Shout" in each for each in without)
    assert "round" in run(pooled, "show", "1", "--task", with_it[0].split()[0]).stdout
    task = re.search(r"task (t\d+): ValueError", run(pooled, "show", "2").stdout)[1]
    assert "Remarks: ValueError: a line crashed" in run(pooled, "show", "2", "--task", task).stdout


def test_the_best_guess_is_exported_only_on_request_and_says_that_it_is_unproved(tmp_path_factory):
    repo = lines_project(tmp_path_factory, "Greet 0.2", "Ask 0.2", search={"strategy": "pooled"})
    repo.set(promotion={"min_gain": 0.9}, limits={"max_episodes": 400}).commit().search()
    assert "--unproved" in run(repo, "export", code=2).stderr
    html = report(repo)
    assert "No change is proved to help" in words(html) and not added(html, "ships")
    assert added(html, "guess") == ["Greet 0.2", "Ask 0.2"]
    assert "NOT PROVED" in run(repo, "show", "working").stdout
    exported = run(repo, "export", "--unproved")
    assert "UNPROVED" in exported.stderr
    repo.git("am", stdin=exported.stdout)
    assert "UNPROVED" in repo.git("log", "-1", "--format=%s")
    assert repo.git("diff", "HEAD", "refs/crucible/working/demo") == ""


@pytest.mark.parametrize(
    "command", ["log", "show", "export", "report -o -", "report -o - --format markdown"]
)
def test_every_view_has_the_metric_with_its_direction_and_the_conditions(tuned, command):
    text = run(tuned, *command.split()).stdout
    assert "loss" in text and "lower is better" in text and "trust_code" in text
    assert "pass^" not in text and "raises" not in text
    assert command == "log" or "10 times the tokens" in text
    assert command == "show" or not re.search(r"\bs1\b", text), "an excluded task may be sealed"


def test_a_verdict_shows_each_arms_further_measures_and_its_guards(tuned):
    text = run(tuned, "show").stdout
    assert re.search(r"^tokens +100 +1,000$", text, re.MULTILINE)
    assert re.search(r"^depth +1\.000 +9\.000$", text, re.MULTILINE)
    assert re.search(r"^reward +1\.000 +1\.000 +guard met", text, re.MULTILINE)
    assert re.search(r"lowers `loss` from about 1,\d\d\d", text) and "sandbox: " in text


def test_comparisons_are_listed_and_chosen(repo):
    repo.set(promotion={"method": "fixed", "trials": 2})
    repo.write({"agent/policy.md": "0.55"}).commit()
    for branch, skill in (("good", "0.95"), ("bad", "0.5")):
        repo.git("checkout", "-q", "-b", branch, "main")
        repo.write({"agent/policy.md": skill}).commit()
    repo.run("compare", "main", "good")
    repo.run("compare", "main", "bad", code=1)
    good, bad = map(json.loads, run(repo, "log", "compare", "--json").stdout.splitlines())
    assert re.search(r"good \(\w+\) .* KEEP.*\n.* bad \(", run(repo, "log", "compare").stdout)
    assert shown(repo, "compare")["candidate"] == bad["candidate"]
    for which in ("good", good["id"][:10], good["candidate"][:8]):
        assert shown(repo, "compare", which)["candidate"] == good["candidate"]
    assert "The change raises reward" in words(report(repo, "compare", "good"))
    assert "log compare" in run(repo, "show", "compare", "main", code=2).stderr


def test_a_failed_attestation_leads_the_report_and_names_no_sealed_task(repo):
    repo.write({"evals/sealed.jsonl": pack(f"hidden-{n}" for n in range(16))})
    repo.episode(
        """
        assert task["id"] != "hidden-3"
        return random.Random(seed).random() < (0.5 if "hidden" in task["id"] else skill())
        """
    )
    repo.set(sealed={"trials": 1}).commit().search()
    said, html = repo.run("attest", "--sealed", code=1).out, report(repo)
    assert "The change did not pass its test on unseen tasks" in words(html)
    assert "Neither version gave a result on 1 task." in words(html, "unproved")
    exported = run(repo, "export")
    assert "sealed verdict on this change was REJECT" in exported.stderr
    assert "hidden-" not in said + html + exported.stdout + report(repo, "--format", "markdown")
