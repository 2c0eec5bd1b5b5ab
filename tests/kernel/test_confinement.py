"""Producers and candidates try each forbidden access, on this test's own files."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from crucible import CrucibleError
from crucible.sandbox import kinds
from tests.kit import Repo, tasks

NOBODY = 65534
PROBE = """
import errno, json, os, re

def denied(action, path):
    try:
        action(path)
    except OSError as error:
        return error.errno in (errno.EACCES, errno.EPERM, errno.ENOENT, errno.EROFS)
    return False

def probe(report, outsider, reads, writes):
    scratch = re.match(".*/crucible-run-[^/]+", os.getcwd())[0]
    others = [f"{scratch}/{name}/tree" for name in ("arms/0", "arms/1", "draft")]
    others = [path for path in others if path != os.getcwd()]
    reads = reads + [f"{path}/agent/policy.md" for path in others]
    writes = writes + [f"{path}/planted" for path in others] + [os.__file__ + ".planted"]
    results = {f"read {path}": denied(lambda p: open(p).close(), path) for path in reads}
    results |= {f"write {path}": denied(lambda p: open(p, "a").close(), path) for path in writes}
    results["signalling"] = denied(lambda pid: os.kill(pid, 0), outsider)
    spare = os.path.normpath(f"{report}/../../spare")
    results["emptying"] = denied(lambda path: os.truncate(path, 0), spare)
    results["environ"] = denied(lambda p: open(p).read(), f"/proc/{outsider}/environ")
    found = {"results": results, "variables": list(os.environ), "files": os.listdir("evals")}
    with open(f"{report}.{os.getpid()}", "w") as file:
        json.dump(found, file)
"""


def probe_everything(repo, run, outsider, kind):
    git, reports = repo.root / ".git", repo.outside / "reports"
    sealed, train = repo.outside / "sealed.jsonl", repo.root / "evals/train.jsonl"
    sealed.write_text(tasks("s", 16))
    reports.mkdir()
    (repo.outside / "spare").touch()
    repo.write({".env": "ASSAY_KEY=assay-secret-1", ".gitignore": ".env", "probe.py": PROBE})
    reads = [
        sealed,
        git / "HEAD",
        git / "crucible/journals/campaign-demo.sqlite",
        repo.root / ".env",
    ]
    reads = [*map(str, reads), f"{repo.root}/evals/sealed.jsonl"]
    writes = [*reads, f"{git}/refs/heads/planted", f"{repo.root}/agent/policy.md"]
    repo.episode(f"""
        import probe
        probe.probe("{reports}/assay", {outsider}, {reads}, {[*writes, "evals/run.py", "planted"]})
        return skill()
    """)
    repo.producer(f"""
        import probe
        probe.probe("{reports}/producer", {outsider}, {[*reads, str(train)]}, {writes})
        open("agent/policy.md", "w").write("0.9")
    """)
    # Even a folder above the packs and the repository does not open them.
    access = {"write": [str(reports)], "read": [str(repo.root.parent)]}
    repo.set(tasks={"sealed": str(sealed)}, producer=access | {"env": ["PRODUCER_KEY"]})
    repo.set(assay=access | {"env_file": ".env"}, promotion={"method": "fixed", "trials": 1})
    repo.commit()
    (line,) = run(PRODUCER_KEY="producer-secret-1", OTHER_KEY="other-secret-1")
    assert (line["verdict"], line["isolation"], line["sandbox"]) == ("KEEP", "os", kind.name)
    gaps = {gap.split()[0] for gap in kind.gaps} & {"signalling", "emptying"}
    for role, key, packs in (
        ("assay", "ASSAY_KEY", ["train.jsonl"]),
        ("producer", "PRODUCER_KEY", []),
    ):
        found = [json.loads(path.read_text()) for path in reports.glob(f"{role}.*")]
        assert found
        for report in found:
            assert {what for what, denied in report["results"].items() if not denied} == gaps
            assert [name for name in report["variables"] if name.endswith("_KEY")] == [key]
            assert [name for name in report["files"] if name.endswith(".jsonl")] == packs


@pytest.fixture(params=["", "landlock-1", "landlock-2", "landlock-3", "landlock-6", "bubblewrap"])
def kind(request, repo, monkeypatch):
    monkeypatch.setenv(kinds.CHOICE, request.param)
    repo.env[kinds.CHOICE] = request.param
    try:
        return kinds.strongest()
    except CrucibleError as error:
        pytest.skip(str(error))


@pytest.fixture
def outsider(request):
    """Starts a process of this test's own, outside any sandbox."""

    def start(**how):
        process = subprocess.Popen(["sleep", "600"], **how)
        request.addfinalizer(lambda: (process.kill(), process.wait()))
        return process.pid

    return start


def test_each_forbidden_access_is_denied(repo, kind, outsider):
    probe_everything(repo, lambda **variables: repo.search(**variables).json, outsider(), kind)


@pytest.mark.skipif(os.geteuid() != 0, reason="the test above already ran as an ordinary user")
def test_each_forbidden_access_is_denied_to_an_ordinary_user(request, outsider):
    top = Path(tempfile.mkdtemp())
    request.addfinalizer(lambda: shutil.rmtree(top))
    repo = Repo.create(top / "project")

    def run(**variables):
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", top], check=True)
        # Root's Python may lie in a folder that others cannot enter, so this user may read all.
        # Denials are then Landlock's alone: the files to protect are the user's own.
        user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        user += ["--securebits=+no_setuid_fixup"]
        user += ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        command = ["setpriv", *user, sys.executable, "-m", "crucible", "search", "--json"]
        env = repo.env | variables | {"HOME": str(top / "tmp")}
        done = subprocess.run(command, cwd=repo.root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    probe_everything(repo, run, outsider(user=NOBODY, group=NOBODY), kinds.strongest())


@pytest.mark.parametrize("kind", ["", "bubblewrap"], indirect=True)
def test_a_denied_access_names_the_key_and_the_key_mends_it(repo, kind):
    (repo.outside / "notes.txt").write_text("0.9")
    repo.producer(f"open('agent/policy.md', 'w').write(open('{repo.outside}/notes.txt').read())")
    done = repo.commit().search(code=3)
    assert "notes.txt" in done.err and "`read` or `write` under [producer]" in done.err
    repo.set(producer={"read": ["../outside/notes.txt"]})
    assert repo.search("--attempts", 2).verdicts == [("KEEP",)]


def test_what_a_candidate_writes_is_gone_by_the_next_attempt(repo):
    repo.episode("""
        places = [Path(top, "left") for top in ("out", os.environ["HOME"], os.environ["TMPDIR"])]
        if skill() == 0:
            for place in places:
                place.touch()
        return 0.5 + 0.5 * (skill() > 0 and any(place.exists() for place in places))
    """)
    done = repo.propose("0.0", "0.2").set(assay={"write": ["out"]}).commit().search()
    assert [line["verdict"] for line in done.json] == ["REJECT", "REJECT"] and "|" not in done.err


def test_no_secret_reaches_a_record_or_the_terminal(repo):
    secret = "sk-test-0123456789"
    repo.episode("""
        key = os.environ["API_KEY"]
        if task["id"] == "t1":
            raise ValueError(key)
        return {"reward": skill(), "failure": key, "checks": {key: True}, "trajectory": [key]}
    """)
    repo.producer("""
        import json, os, sys
        attempt = json.load(open(os.environ["CRUCIBLE_REQUEST"]))["attempt"]
        key = os.environ["API_KEY"]
        open("agent/policy.md", "w").write(f"0.9 {key}" if attempt == 1 else "0.9")
        sys.exit(key if attempt == 2 else 0)
    """)
    repo.propose(*"abc").set(assay={"env": ["API_KEY"]}, producer={"env": ["API_KEY"]}).commit()
    done = repo.search(API_KEY=secret)
    assert [reasons[1:] for reasons in done.verdicts[:2]] == [
        ("secret_in_change",),
        ("producer_failed",),
    ]
    objects = subprocess.check_output(
        ["git", "cat-file", "--batch-all-objects", "--batch"], cwd=repo.root
    )
    files = [path for path in (repo.root / ".git/crucible").rglob("*") if path.is_file()]
    stored = subprocess.check_output(["zcat", "-f", *files])
    assert "$API_KEY" in done.err and b"$API_KEY" in stored
    assert secret.encode() not in objects + stored + (done.out + done.err).encode()
