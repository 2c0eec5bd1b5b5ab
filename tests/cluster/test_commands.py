"""`--cluster` through the commands."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from tests.cluster.loopback import Cluster, wait_for
from tests.kit import Repo

IMPATIENT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "500ms"}
COMPARED = ("verdict", "reasons", "baseline_mean", "candidate_mean", "lower_bound", "pairs")

METERED = """
from pathlib import Path

def start(options):
    def episode(task, seed, meter):
        for _ in range(50):
            with open({log!r}, "a") as log:
                log.write("call\\n")
            if not meter.spend({{"calls": 1, "cost_usd": 0.01}}):
                return {{"status": "stopped"}}
        return 1.0
    return episode
"""


def figures(lines):
    return [[line[key] for key in COMPARED] for line in lines]


def hold_on(repo, worker):
    """Episodes on this worker note that they are there, and hang."""
    repo.count_episodes(f"""
        if os.getcwd().startswith({str(worker.tmp)!r}):
            open({str(repo.outside)!r} + f"/held-{{os.getpid()}}", "w").close()
            time.sleep(600)
    """)
    return lambda: len(list(repo.outside.glob("held-*")))


def test_two_campaigns_share_a_cluster_and_get_the_local_verdicts(tmp_path, cluster):
    repos = [Repo.create(tmp_path / name / "project") for name in ("local", "one", "two")]
    local, *remote = (repo.count_episodes().propose("0.0", "0.9").commit() for repo in repos)
    expected = local.search()
    assert [line["verdict"] for line in expected.json] == ["REJECT", "KEEP"]
    runs = [repo.start("search", "--json", "--cluster", cluster.address) for repo in remote]
    for repo, run in zip(remote, runs, strict=True):
        out, err = run.communicate()
        assert run.returncode == 0, err
        lines = [json.loads(line) for line in out.splitlines()]
        assert figures(lines) == figures(expected.json)
        assert sum(line["episodes"] for line in lines) == len(repo.episodes())
    assert not any(worker.leftovers() for worker in cluster.workers)
    assert remote[0].attest("--cluster", cluster.address).verdicts == [("ELIGIBLE",)]


def test_a_killed_worker_changes_no_verdict_but_spoils_an_attestation(tmp_path, repo, empty):
    first = empty.add("first", threads=32)
    local = Repo.create(tmp_path / "local" / "project")
    for each in (local, repo):
        each.set(assay={"threads": 16}, promotion={"method": "fixed", "trials": 1})
    expected = local.commit().search()

    def kill_under(worker, episodes, *command):
        run = repo.start(*command, "--json", "--cluster", empty.address)
        wait_for(lambda: len(list(repo.outside.glob("held-*"))) >= episodes)
        worker.kill()
        (repo.outside / "killed").touch()
        wait_for(lambda: not worker.leftovers())
        return run

    # Every lost episode is the candidate's, which must not look like the candidate's doing.
    repo.count_episodes(f"""
        outside = Path({str(repo.outside)!r})
        if task["id"][0] == "s" or skill() > 0.5 and not (outside / "killed").exists():
            (outside / f"held-{{task['id']}}").touch()
            time.sleep(600)
    """).commit()
    run = kill_under(first.ready(), 16, "search")
    second = empty.add("second")
    verdict = json.loads(run.communicate()[0])
    assert figures([verdict]) == figures(expected.json) and verdict["verdict"] == "KEEP"
    assert verdict["episodes"] >= len(repo.episodes()) >= 32 + 16

    run = kill_under(second, 17, "attest", "--sealed")
    empty.add("third")
    assert json.loads(run.communicate()[0])["verdict"] == "INVALID"
    sealed = [line for line in repo.episodes() if line.startswith("s")]
    assert len(sealed) == len(set(sealed))


def test_a_killed_supervisor_leaves_nothing_on_the_workers(repo, cluster):
    held = hold_on(repo, cluster.workers[0])
    run = repo.commit().start("search", "--cluster", cluster.address)
    wait_for(held)
    assert cluster.workers[0].leftovers()
    run.kill()
    run.communicate()
    wait_for(lambda: not any(worker.leftovers() for worker in cluster.workers))


def test_a_cap_stops_metered_episodes_and_another_build_is_refused(repo, cluster, plugin):
    repo.write({"evals/run.py": METERED.format(log=str(repo.outside / "episodes"))})
    repo.set(assay={"kind": "toy", "entry": None, "write": [str(repo.outside)]})
    repo.set(limits={"max_calls": 20}).commit()

    done = repo.search("--cluster", cluster.address, code=2, TOY_BUILD="3", **plugin)
    assert "Refused ada (tcp://" in done.err and "toy is '2', not '3'" in done.err
    assert not repo.refs()

    done = repo.search("--cluster", cluster.address, **plugin)
    assert "The worker bob (tcp://" in done.err and "toy is '2', not '1'" in done.err
    assert "max_calls = 20" in done.err
    assert 20 <= len(repo.episodes()) <= 21  # One other call may be in flight.


def test_an_unusable_cluster_is_a_clear_error(repo, empty):
    repo.commit()
    done = repo.search("--cluster", empty.address, code=2, **IMPATIENT)
    assert f"no usable worker. Start one with `dask worker {empty.address}`" in done.err
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        done = repo.search("--cluster", address, code=2, **IMPATIENT)
    assert f"cannot reach a Dask scheduler at {address}" in done.err
    assert not repo.refs()


@pytest.fixture
def keys(tmp_path):
    """Certificates, made as the manual says."""
    (folder := tmp_path / "keys").mkdir()
    page = (Path(__file__).parents[2] / "docs/cluster.md").read_text()
    script = page.partition("## TLS")[2].split("```")[1].removeprefix("sh")
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True)
    return folder


def test_tls_works_and_episodes_cannot_read_the_workers_key(tmp_path, repo, keys):
    def flags(name):
        files = {"ca-file": "ca.pem", "cert": f"{name}.pem", "key": f"{name}.key"}
        return [f"--tls-{flag}={keys / file}" for flag, file in files.items()]

    client = {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(keys / "ca.pem"),
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": str(keys / "client.pem"),
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": str(keys / "client.key"),
    }
    repo.set(assay={"read": [str(keys)]}).episode(f"""
        open({str(keys / "ca.pem")!r}).close()
        try:
            open({str(keys / "worker.key")!r}).close()
        except PermissionError:
            return skill() > 0.5
    """).commit()
    with Cluster(tmp_path / "cluster", "--protocol", "tls", *flags("scheduler")) as cluster:
        cluster.add("ada", *flags("worker")).ready()
        assert cluster.address.startswith("tls://")
        assert "no certificate is set" in repo.search("--cluster", cluster.address, code=2).err
        assert repo.search("--cluster", cluster.address, **client).verdicts == [("KEEP",)]
