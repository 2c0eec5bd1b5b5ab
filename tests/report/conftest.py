import json

import pytest

from tests.kit import Repo

MARKUP = "<script>alert(1)</script> `x` | @team \x1b[31m $\\frac$"
EPISODE = """
if task["id"].startswith("<") and skill() == 0.5:
    return None
passed = random.Random(seed).random() < skill()
return {
    "reward": passed,
    "failure": None if passed else "wrong_answer",
    "usage": {"calls": 1, "tokens": 100, "cost_usd": 0.01},
    "trajectory": {"asked": task["question"]},
}
"""
PRODUCER = """
import json, os, sys
from pathlib import Path

policy = sys.argv[json.loads(Path(os.environ["CRUCIBLE_REQUEST"]).read_text())["attempt"]]
if policy == "fail":
    sys.exit("no ideas left")
Path("evals/sealed.jsonl" if policy == "stray" else "agent/policy.md").write_text(policy + "\\n")
"""


def pack(ids):
    return "".join(json.dumps({"id": name, "question": f"about {name}"}) + "\n" for name in ids)


@pytest.fixture(scope="session")
def campaign(tmp_path_factory):
    """REJECT, three kinds of INVALID, KEEP and ELIGIBLE, with markup in an id and in the diff."""
    repo = Repo.create(tmp_path_factory.mktemp("report") / "project")
    repo.write({"evals/train.jsonl": pack([MARKUP, *(f"t{n}" for n in range(15))])})
    repo.write({"evals/sealed.jsonl": pack(f"hidden-{n}" for n in range(16))})
    repo.episode(EPISODE).producer(PRODUCER)
    repo.propose("0.0", "0.5", "stray", "fail", f"0.95\n```\n{MARKUP}")
    repo.set(promotion={"method": "fixed", "trials": 2}, sealed={"trials": 2})
    repo.set(limits={"max_consecutive_invalid": 5}).commit().search()
    repo.attest()
    return repo


@pytest.fixture(scope="session")
def fetched(campaign):
    """A repository with no branch, contract or journal: only refs/crucible/*."""
    repo = Repo(campaign.root.parent / "fetched")
    repo.root.mkdir()
    repo.git("init", "-q")
    repo.git("fetch", "-q", campaign.root, "refs/crucible/*:refs/crucible/*")
    return repo
