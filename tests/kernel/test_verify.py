"""Any one stored thing is changed, and `verify` and `attest` must both notice."""

import json
import shutil

import pygit2
import pytest

from tests.kit import Repo

LOG = "refs/crucible/log/demo"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    repo = Repo.create(tmp_path_factory.mktemp("verify") / "project")
    repo.propose("0.0", "0.95", "0.2").commit().search()
    return repo


@pytest.fixture
def repo(original, tmp_path):
    shutil.copytree(original.root, tmp_path / "project")
    return Repo(tmp_path / "project")


def rewrite(repo, subject, name=None, change=None, *, reseal=False, parent=None):
    """Rebuild the log with one file or parent changed; `reseal` also mends the manifests."""
    git = pygit2.Repository(repo.root)
    ids = repo.git("rev-list", "--first-parent", "--reverse", LOG, "^HEAD").split()
    previous = git.head.target
    for commit in (git[each] for each in ids):
        tree, parents = git.TreeBuilder(commit.tree), [previous, *commit.parent_ids[1:]]
        manifest = json.loads(commit.tree["record.json"].data)
        if commit.message.startswith(subject) and name:
            text = commit.tree[name].data.decode()
            assert change(text) != text
            tree.insert(name, blob := git.create_blob(change(text).encode()), 0o100644)
            manifest["files"][name] = str(blob)
        elif commit.message.startswith(subject):
            parents[-1] = parent
        if reseal:
            manifest["previous"] = manifest["previous"] and str(previous)
            tree.insert("record.json", git.create_blob(json.dumps(manifest).encode()), 0o100644)
        previous = git.create_commit(
            None, commit.author, commit.committer, commit.message, tree.write(), parents
        )
    for ref in (LOG, "refs/crucible/witness/demo"):
        repo.git("update-ref", ref, previous)


def assert_noticed(repo, *words):
    for done in (repo.run("verify", code=1), repo.attest(code=2)):
        assert all(word in done.out + done.err for word in words), done
    assert "sealed/burns" not in repo.refs()


def swap(old, new):
    return lambda text: text.replace(old, new, 1)


@pytest.mark.parametrize(
    ("subject", "name", "change"),
    [
        ("Attempt 2", "baseline.jsonl", swap('"reward":0.0', '"reward":1.0')),
        ("Attempt 1", "verdict.json", swap('"episodes": ', '"episodes": 1')),
        ("Freeze", "contract.json", swap('"alpha": 0.05', '"alpha": 0.4')),
    ],
)
def test_a_changed_file_is_named(repo, subject, name, change):
    rewrite(repo, subject, name, change)
    assert_noticed(repo, subject, name)


@pytest.mark.parametrize(
    ("subject", "name", "change", "named"),
    [
        ("Attempt 2", "candidate.jsonl", swap('"reward":1.0', '"reward":0.0'), "rows"),
        ("Attempt 2", "baseline.jsonl", swap('"seed":', '"seed":1'), "seed"),
        ("Attempt 1", "verdict.json", swap('"REJECT"', '"INVALID"'), "verdict.json"),
        ("Attempt 2", "receipt.json", swap("search/demo", "search/other"), "receipt.json"),
        ("Attempt 2", "contract.json", swap('"alpha": 0.05', '"alpha": 0.4'), "contract.json"),
        ("Attempt 2", "proposal.json", swap('"command"', '"replay"'), "proposal.json"),
        ("Attempt 1", "feedback.json", swap('"REJECT"', '"KEEP"'), "feedback.json"),
    ],
)
def test_a_change_with_mended_manifests_fails_recomputation(repo, subject, name, change, named):
    rewrite(repo, subject, name, change, reseal=True)
    assert_noticed(repo, subject, named)


def test_a_changed_parent_is_named(repo):
    rewrite(repo, "Propose attempt 2", parent=repo.git("rev-parse", "HEAD"))
    assert_noticed(repo, "Propose attempt 2", "parent")


@pytest.mark.parametrize(
    ("ref", "target"), [("search", "HEAD"), ("eligible", "HEAD"), ("log", f"{LOG}~2")]
)
def test_a_moved_ref_is_named(repo, ref, target):
    repo.git("update-ref", f"refs/crucible/{ref}/demo", target)
    assert_noticed(repo, f"refs/crucible/{ref}/demo")
    if ref != "log":
        repo.run("verify", "--repair")


def test_a_forgotten_burn_is_named(repo):
    repo.attest()
    repo.git("update-ref", "-d", "refs/crucible/sealed/burns")
    assert "refs/crucible/sealed/burns" in repo.run("verify", code=1).out
