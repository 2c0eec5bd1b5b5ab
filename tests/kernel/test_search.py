import json
import subprocess
import sys
import venv

import pytest

from tests.kit import Repo, tasks

KEEP = ("KEEP",)


def test_the_short_contract_reaches_keep_and_eligible_once(repo):
    repo.propose("0.0", "0.95").commit()
    found = repo.search().json
    assert [line["verdict"] for line in found] == ["REJECT", "KEEP"]
    assert {line["promotion_authority"] for line in found} == {"none"}
    assert repo.refs()["search/demo"] == found[1]["candidate"]
    assert repo.git("rev-list", "--parents", "-1", found[1]["candidate"]).split()[1:] == [
        repo.git("rev-parse", "HEAD")
    ]
    (sealed,) = repo.attest().json
    assert (sealed["verdict"], sealed["release_authority"]) == ("ELIGIBLE", "none")
    assert repo.refs()["eligible/demo"] == found[1]["candidate"]
    assert "burned" in repo.attest(code=2).err
    repo.run("verify")


def test_a_dirty_checkout_is_left_as_it_was_and_is_not_measured(repo):
    repo.commit().write({"agent/policy.md": "1.0\n", "staged.txt": "a", "untracked.txt": "b"})
    repo.git("add", "staged.txt")

    def state():
        files = [path for path in repo.root.rglob("*") if ".git" not in path.parts]
        files += [repo.root / ".git" / name for name in ("index", "HEAD", "config")]
        contents = {path: path.is_file() and path.read_bytes() for path in files}
        return contents, repo.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash")

    before = state()
    done = repo.search()
    assert done.verdicts == [KEEP] and done.json[0]["baseline_mean"] < 0.5
    assert "agent/policy.md, staged.txt have uncommitted changes" in done.err
    repo.attest()
    assert state() == before
    assert not repo.leftovers()


WAYS_OUT = {
    "echo '# x' >> evals/run.py": "outside_surface",
    "echo x > new.txt": "outside_surface",
    "rm evals/run.py": "outside_surface",
    "mv agent/policy.md policy.md": "outside_surface",
    "mv evals/run.py agent/run.py": "outside_surface",
    "chmod +x evals/run.py": "outside_surface",
    "ln -s ../evals/run.py agent/link": "outside_surface",
    "ln -sf ../evals/run.py agent/policy.md": "outside_surface",
    "rm -r evals; ln -s agent evals": "outside_surface",
    "rm -r evals; echo x > evals": "outside_surface",
    "rm propose.py; mkdir propose.py; echo x > propose.py/x": "outside_surface",
    "git init -q agent/inner": "outside_surface",
    "mkfifo agent/pipe": "outside_surface",
    "echo '{}' > evals/train.jsonl": "outside_surface",
    "echo '{}' > evals/sealed.jsonl": "outside_surface",
    "echo '# x' >> crucible.toml": "outside_surface",
    "echo hidden.py >> .gitignore; echo x > hidden.py": "outside_surface",
    "echo '* -diff' > agent/.gitattributes": "outside_surface",
    "mkdir agent2; echo x > agent2/policy.md": "outside_surface",
    "echo x > \"agent/$(printf '\\377')\"": "outside_surface",
    "seq 300 > agent/policy.md": "too_many_changed_lines",
    "head -c 900000 /dev/zero > agent/blob": "too_many_changed_lines",
    "head -c 40000000 /dev/zero > agent/blob": "too_many_changed_lines",
    "mkdir -p agent/$(printf 'd/%.0s' $(seq 1500))": "too_many_changed_lines",
    "true": "empty_change",
    "touch evals/run.py; mkdir -p agent/empty": "empty_change",
    "mkdir agent/__pycache__; echo x > agent/__pycache__/a.pyc; echo x > a.log": "empty_change",
    "echo 1 > agent/policy.md; exit 3": "producer_failed",
}


def test_every_way_out_of_the_surface_is_invalid_at_no_cost(repo):
    scripts = [*WAYS_OUT, "git init -q .; echo 0.95 > agent/policy.md; echo x > b.log"]
    repo.producer("""
        import json, os, subprocess, sys
        attempt = json.load(open(os.environ["CRUCIBLE_REQUEST"]))["attempt"]
        sys.exit(subprocess.call(sys.argv[attempt], shell=True))
    """)
    repo.propose(*scripts).count_episodes().write({".gitignore": "*.log\n"})
    repo.set(surface={"paths": ["agent"]}, limits={"max_consecutive_invalid": 99}).commit()
    *refused, last = repo.search().json
    assert dict(zip(WAYS_OUT, (line["reasons"][0] for line in refused), strict=True)) == WAYS_OUT
    for line in refused:
        assert (line["verdict"], line["episodes"], line["candidate_mean"]) == ("INVALID", 0, None)
    # Nothing of the earlier edits is left in the copy.
    assert last["verdict"] == "KEEP" and last["episodes"] == len(repo.episodes())
    assert repo.git("diff", "--name-only", "HEAD", last["candidate"]) == "agent/policy.md"
    repo.run("verify")


def test_a_wide_surface_still_leaves_out_the_evaluator(repo):
    repo.producer("open('evals/run.py', 'a').write('# x')").set(surface={"paths": ["**/*.py"]})
    repo.set(assay={"trust_code": True})
    assert repo.commit().search(code=3).verdicts == [("INVALID", "outside_surface")]


def test_the_same_change_is_measured_once(repo):
    found = repo.propose("0.0", "0.0").commit().search().json
    assert (found[1]["reasons"], found[1]["episodes"]) == (["duplicate_candidate"], 0)


@pytest.mark.parametrize("strategy", ["single", "pooled"])
def test_a_search_with_only_invalid_verdicts_fails_and_so_does_its_rerun(repo, strategy):
    repo.propose("0.1", "0.1", "0.9").set(search={"strategy": strategy}).commit()
    assert repo.search("--attempts", 2, code=3).verdicts == [("INVALID", "empty_change")] * 2
    again = repo.search("--attempts", 2, code=3)
    assert not again.out and "Every attempt is INVALID" in again.err
    assert repo.search().verdicts == [KEEP]


def test_a_streak_of_invalid_attempts_stops_the_search(repo):
    repo.producer("raise SystemExit('no ideas')").propose(*"abcde").commit()
    done = repo.search(code=3)
    assert len(done.json) == 3 and "no ideas" in done.err
    assert len(repo.search("--require-keep", code=1).json) == 2
    done = (
        repo.producer("open('agent/policy.md', 'w').write('0.9')").commit().search("--attempts", 1)
    )
    assert done.verdicts == [KEEP] and "starts afresh" in done.err


def test_a_campaign_that_never_scored_starts_afresh_once_it_is_mended(repo):
    done = repo.episode("return task['Question']").propose("0.9", "0.8").commit().search(code=3)
    assert len(done.json) == 1 and "The task has: id, family, question" in done.err
    broken = repo.refs()["log/demo"]
    done = repo.episode("return skill()").set(assay={"timeout": 9}).commit().search("--attempts", 1)
    assert done.verdicts == [KEEP] and "starts afresh" in done.err and "KeyError" not in done.err
    repo.git("merge-base", "--is-ancestor", broken, "refs/crucible/log/demo")
    repo.run("verify")


def test_the_producer_hears_only_closed_feedback(repo):
    repo.episode("""
        reward = int(task["id"] not in ("t1", "t2", "t3"))
        return {"reward": reward, "failure": "the answer is 42", "checks": {"x 42": True}}
    """)
    repo.producer("""
        import os, sys
        seen = [open(os.environ["CRUCIBLE_REQUEST"]).read(), sys.stdin.read()]
        seen += [os.path.join(top, name) for top, _, names in os.walk(".") for name in names]
        open(sys.argv[1], "w").write("\\n".join(seen))
        open("agent/policy.md", "a").write("my own edit\\n")
    """)
    repo.write({"copy-of-train.txt": tasks("t", 16), "copy-of-sealed.txt": tasks("s", 16)})
    repo.propose(str(repo.outside / "seen"), "").set(producer={"write": [str(repo.outside)]})
    repo.commit().search()
    seen = (repo.outside / "seen").read_text()
    assert "+my own edit" in seen and '"t1"' in seen and "REJECT" in seen
    for secret in ("is 42", "x 42", "question", "train.", "sealed.", '"s1"', ".git/"):
        assert secret not in seen


def test_the_verdict_does_not_depend_on_jobs(repo):
    repo.count_episodes("time.sleep(0.004 * (seed % 3))").propose("0.1 x", "0.5", "0.3").commit()
    clone = repo.clone(repo.root, "clone")
    one = repo.search("--jobs", 1).json
    assert sum(line["episodes"] for line in one) == len(repo.episodes())
    many = clone.search("--jobs", 64).json
    assert sum(line["episodes"] for line in one + many) == len(repo.episodes())
    keys = ("verdict", "reasons", "improvement", "lower_bound", "pairs", "episodes_used")
    assert [[line[key] for key in keys] for line in one] == [
        [line[key] for key in keys] for line in many
    ]


def test_replayed_patches_and_a_command_assay(repo):
    repo.write({"evals/run.sh": "cat > /dev/null; echo noise; cat agent/policy.md"})
    repo.contract["assay"] = {"kind": "command", "command": ["sh", "evals/run.sh"]}
    change = "--- a/agent/policy.md\n+++ b/agent/policy.md\n@@ -1 +1 @@\n-0.1\n+0.9\n"
    (repo.outside / "up.patch").write_text(change)
    (repo.outside / "empty.patch").write_text("")
    patches = [f"../outside/{name}.patch" for name in ("up", "up", "empty")]
    repo.contract["producer"] = {"kind": "replay", "patches": patches}
    done = repo.set(limits={"max_attempts": 9}).commit().search()
    assert done.verdicts == [KEEP, ("INVALID", "producer_failed"), ("INVALID", "empty_change")]
    assert done.json[0]["improvement"] == pytest.approx(0.8)


def test_a_frozen_part_cannot_change_but_limits_can(repo):
    repo.propose("0.0", "0.9").commit().search("--attempts", 1)
    before = repo.refs()
    repo.set(promotion={"alpha": 0.2})
    assert "promotion.alpha: 0.05 -> 0.2" in repo.search(code=2).err
    repo.set(promotion={"alpha": None}).write({"evals/train.jsonl": tasks("t", 15)})
    assert "tasks.train" in repo.search(code=2).err
    repo.write({"evals/train.jsonl": tasks("t", 16), "evals/sealed.jsonl": tasks("z", 16)})
    assert "tasks.sealed" in repo.search(code=2).err
    assert repo.refs() == before
    repo.write({"evals/sealed.jsonl": tasks("s", 16)}).set(limits={"max_episodes": 9999}).commit()
    assert repo.search().verdicts == [KEEP]
    winner = repo.refs()["search/demo"]
    repo.set(name="next")
    assert repo.search("--from", "demo", "--attempts", 1).json[0]["baseline"] == winner


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"promotion": {"alhpa": 0.1}}, "unknown key `promotion.alhpa`. Did you mean `alpha`?"),
        ({"assay": {"entry": None, "entri": "a:b"}}, "Did you mean `entry`?"),
        ({"promotion": {"max_attempts": 1}}, "It belongs in [limits]"),
        ({"promotion": {"alpha": 5}}, "`promotion.alpha`: Input should be less than"),
        ({"assay": {"kind": "pyton"}}, "`kind` must be one of python, command"),
        ({"surface": {"paths": "agent"}}, "`surface.paths` must be a list"),
        ({"surface": {"paths": ["../x"]}}, "inside the repository"),
        ({"name": "a b"}, "`name`"),
        ({"tasks": {"train": "nowhere.jsonl"}}, "nowhere.jsonl"),
        ({"assay": {"entry": "evals.run:missing"}}, "has no attribute 'missing'"),
        ({"producer": {"command": ["no-such-program"]}}, "'no-such-program' is missing"),
        ({"producer": {"command": ["sh", "absent.sh"]}}, "absent.sh is not in the start commit"),
        ({"assay": {"read": ["agent"]}}, "would be the same for both arms"),
        ({"assay": {"write": ["/"]}}, "Name a narrower path"),
    ],
)
def test_a_bad_set_up_gives_one_message_and_writes_nothing(repo, change, message):
    done = repo.set(**change).commit().search(code=2)
    assert message in done.err and done.err.count("Error: ") <= 2 and not done.out
    assert repo.refs() == {}


@pytest.mark.parametrize("style", ["path", "finder", "copy", "release", "worktree", "clone"])
def test_an_install_of_the_project_is_mapped_to_the_worktree(repo, style):
    environment = repo.root / ".venv"
    venv.create(environment, symlinks=True)
    (site,) = environment.glob("lib/*/site-packages")
    source = repo.root / "lib"
    if style in ("path", "worktree", "clone"):
        (site / "project.pth").write_text(f"{source}\n")
    elif style in ("copy", "release"):
        info = ".venv/" + str(site.relative_to(environment))
        repo.write({f"{info}/mine/__init__.py": "", f"{info}/mine/level.py": "LEVEL = 0.1"})
        repo.write({f"{info}/my_agent-1.dist-info/RECORD": "mine/level.py,,"})
        origin = {
            f"{info}/my_agent-1.dist-info/direct_url.json": json.dumps({"url": repo.root.as_uri()})
        }
        repo.write(
            origin if style == "copy" else {"pyproject.toml": "[project]\nname = 'My-Agent'"}
        )
    else:
        (site / "project.pth").write_text("import finder\n")
        (site / "finder.py").write_text(
            "import sys, importlib.util\nclass Finder:\n"
            "    def find_spec(name, path=None, target=None):\n"
            f"        place = '{source}/mine/__init__.py'\n"
            "        if name == 'mine':\n"
            "            return importlib.util.spec_from_file_location(name, place)\n"
            "sys.meta_path.append(Finder)\n"
        )
    repo.write({".gitignore": ".venv\ndata\n.env\n", "data/top": "1", ".env": "SCALE=1"})
    repo.write({"lib/mine/__init__.py": "", "lib/mine/level.py": "LEVEL = 0.1"})
    repo.episode("""
        from mine.level import LEVEL
        return LEVEL * float(open("data/top").read()) * float(os.environ["SCALE"])
    """)
    repo.producer("open('lib/mine/level.py', 'w').write('LEVEL = 0.9')")
    access = {"python": ".venv/bin/python", "include": ["data"], "env_file": ".env"}
    access["trust_code"] = True
    repo.set(surface={"paths": ["lib"]}, assay=access).commit()
    if style == "worktree":
        repo.git("worktree", "add", "-q", "--detach", repo.root.parent / "other")
    elif style == "clone":
        origin = {"url": repo.root.as_uri(), "dir_info": {"editable": True}}
        repo.write({site / "mine-1.dist-info/direct_url.json": json.dumps(origin)})
        repo.write({"pyproject.toml": '[project]\nname = "mine"'}).commit().clone(
            repo.root, "other"
        )
    if style in ("worktree", "clone"):
        other = Repo(repo.root.parent / "other").write({"data/top": "1", ".env": "SCALE=1"})
        other.contract = repo.contract
        repo = other.set(assay={"python": str(environment / "bin/python")})
    assert repo.search().json[0]["improvement"] == pytest.approx(0.8)


def test_a_module_loaded_from_the_checkout_stops_the_run(repo):
    repo.write({"agent/code.py": "LEVEL = 0"}).set(isolation={"mode": "none"})
    repo.episode(f"""
        import importlib.util
        spec = importlib.util.spec_from_file_location("code", "{repo.root}/agent/code.py")
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
    """)
    assert "both arms would measure the same code" in repo.commit().search(code=2).err


def test_async_episodes_share_one_process_when_threads_allow(repo):
    repo.write({"evals/run.py": """
        import asyncio, os
        async def episode(task, seed):
            await asyncio.sleep(0.01)
            open(f"{os.environ['PIDS']}/{os.getpid()}", "w").close()
            return float(open("agent/policy.md").read())
    """})  # fmt: skip
    repo.set(assay={"threads": 8, "env": ["PIDS"], "write": [str(repo.outside)]}).commit()
    assert repo.search(PIDS=str(repo.outside)).verdicts == [KEEP]
    assert len(list(repo.outside.iterdir())) == 2


def test_help_loads_nothing_heavy():
    script = (
        "import sys, json\nfrom crucible.cli import main\n"
        "main(['--help'], standalone_mode=False)\nprint(json.dumps(list(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    loaded = set(json.loads(output.splitlines()[-1]))
    assert not loaded & {"pydantic", "pygit2", "numpy", "rich"}
