"""Records that a release has stored must open whole in every later one."""

from pathlib import Path

import pytest

from tests.kit import Repo

BUNDLES = sorted(Path(__file__).parent.glob("format-*.bundle"))


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: path.stem)
def test_stored_records_still_open_and_verify(tmp_path, bundle):
    repo = Repo(tmp_path / "clone").write({"empty": ""})
    repo.git("init", "-q")
    repo.git("fetch", "-q", bundle, "refs/crucible/*:refs/crucible/*")
    assert [line["ok"] for line in repo.run("verify", "--json").json] == [True] * 4
    verdicts = [line["verdict"] for line in repo.run("log", "--json").json]
    assert verdicts == ["REJECT", "INVALID", "KEEP", "KEEP", "REJECT"]
    assert "ELIGIBLE" in repo.run("report", "--format", "markdown").out
