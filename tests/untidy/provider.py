"""An evaluator whose provider a test can take down, and what the tests ask of its records."""

import json
import signal
import time

from tests.kit import tasks

FAULT, RAISE, ZERO = "return {'status': 'infra'}", "raise OSError('429')", "return 0"


def flaky(repo, failure, *, before=""):
    """Episodes fail in this way from the episode that `go_down` names until `come_up`."""
    down, log = repo.outside / "down", repo.outside / "episodes"
    failing = repo.outside / "failing"
    repo.count_episodes(
        f"{before}\n"
        f"try: first, jobs = map(int, open('{down}').read().split())\n"
        "except OSError: first = float('inf')\n"
        f"if first < len(open('{log}').readlines()):\n"
        f"    with open('{failing}', 'a') as marks: marks.write('x')\n"
        "    deadline = time.monotonic() + 20\n"
        f"    while os.path.getsize('{failing}') < jobs and time.monotonic() < deadline:\n"
        "        time.sleep(0.01)\n"
        f"    {failure}"
    )
    return repo.set(limits={"max_outage_seconds": 0})


def go_down(repo, after=0, jobs=1):
    """The first failures wait until they fill so many jobs, so that no success lands after them.

    A late success would rightly make the failures before it count as the episodes' own.
    """
    (repo.outside / "failing").write_text("")
    (repo.outside / "down").write_text(f"{len(repo.episodes()) + after} {jobs}")


def come_up(repo):
    (repo.outside / "down").unlink()


def packs(repo, train, sealed):
    files = {"evals/train.jsonl": tasks("t", train), "evals/sealed.jsonl": tasks("s", sealed)}
    return repo.write(files)


def sealed_runs(repo):
    return [run for run in repo.episodes() if run.startswith("s")]


def rows(repo, record="refs/crucible/log/demo"):
    names = [name for name in repo.git("ls-tree", "--name-only", record).split() if "jsonl" in name]
    lines = [line for name in names for line in repo.git("show", f"{record}:{name}").splitlines()]
    return [json.loads(line) for line in lines]


def signalled(repo, command, number, when):
    """Run the command, and send it a signal once `when()` holds."""
    process = repo.start(*command)
    while not when():
        assert process.poll() is None, process.communicate()
        time.sleep(0.01)
    process.send_signal(number)
    if number == signal.SIGHUP:
        process.stderr.close()
    return process
