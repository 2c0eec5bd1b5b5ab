"""What works in the user's shell works in an episode, or the error names the key."""

import os
import sys
import time
import venv
from pathlib import Path

import psutil
import pytest

from crucible import CrucibleError
from crucible.contract.assay import Access
from crucible.sandbox import bubblewrap, family, kinds, landlock, memory, paths, watched
from crucible.sandbox.cancellation import Cancellation
from crucible.sandbox.policy import AccessPolicy


@pytest.fixture(params=["", "bubblewrap"])
def each_kind(request, monkeypatch):
    monkeypatch.setenv(kinds.CHOICE, request.param)
    if not kinds.describe()[0]:
        pytest.skip(kinds.describe()[1])


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_machines_variables_pass_and_others_are_named(machine, monkeypatch):
    (certificate := machine.top / "ca.pem").write_text("1")
    passed = {"https_proxy": "http://me:proxy-secret@proxy.invalid", "CUDA_VISIBLE_DEVICES": "3"}
    passed |= {"REQUESTS_CA_BUNDLE": str(certificate), "OPENAI_BASE_URL": "http://gate.invalid"}
    for name, value in (passed | {"MODEL": "small"}).items():
        monkeypatch.setenv(name, value)
    code = f"""
        def episode(task, seed):
            assert {passed}.items() <= os.environ.items() and open({str(certificate)!r}).read()
            assert os.environ["TOKENIZERS_PARALLELISM"] == "false"
            os.environ[os.environ["https_proxy"] if seed else "MODEL"]
    """
    unnamed, secret = machine.open(code, env=["OPENAI_API_KEY"]).run(2)
    assert '`env = ["MODEL"]`' in unnamed.note
    assert "proxy.invalid" in secret.note and "proxy-secret" not in secret.note + secret.trajectory


def test_multiprocessing_needs_no_key(machine, each_kind):
    machine.open("""
        import multiprocessing
        def episode(task, seed):
            with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
                return manager.list(pool.map(abs, [-1]))[0]
    """)
    assert machine.rewards() == [1]


def test_a_write_entry_is_a_folder_unless_it_is_named_or_known_as_a_file(machine, each_kind):
    (machine.top / "checkout/known.out").mkdir(parents=True)
    folders, files = ["cache-v1.5", "conf.d", "known.out", "odd.name/"], ["a/log.txt", "x.sqlite3"]
    code = f"episode = lambda *_: [*map(os.path.isdir, {folders + files})] == [1, 1, 1, 1, 0, 0]"
    assert machine.open(code, write=folders + files).rewards() == [1]


def test_a_denied_write_names_its_key(machine, each_kind):
    (result,) = machine.open("episode = lambda *_: open('out.txt', 'w')").run()
    assert 'add "out.txt" to `write` under [assay]' in result.note


def test_a_cache_that_is_only_read_can_be_locked(machine, monkeypatch, each_kind):
    monkeypatch.setenv("HOME", str(machine.top / "home"))
    (hub := machine.top / "home/.cache/hub/.locks").mkdir(parents=True)
    (hub / "model.lock").touch(), (hub.parent / "model").write_text("1")
    code = """
        def episode(task, seed):
            hub = Path.home() / ".cache/hub"
            (hub / ".locks").mkdir(exist_ok=True), (hub / ".locks/model.lock").write_text("mine")
            return int((hub / "model").read_text())
    """
    assert machine.open(code, read=["~/.cache/hub"]).rewards() == [1]
    assert (hub / "model.lock").read_text() == ""


def test_included_links_stay_links(repo):
    repo.write({"modules/tool/main.txt": "1", ".gitignore": "modules"})
    (repo.root / "modules/file").symlink_to("tool/main.txt")
    (repo.root / "modules/folder").symlink_to(repo.root / "modules/tool")
    repo.episode("""
        assert [os.readlink(f"modules/{name}") for name in ("file", "folder")] == [
            "tool/main.txt", "tool"
        ]
        return skill()
    """)
    assert repo.set(assay={"include": ["modules"]}).commit().search().verdicts == [("KEEP",)]


CLEANING = """
    import asyncio, signal
    def note(name):
        (OUTSIDE / name).write_text(str(os.getpid()))
    def plain(task, seed):
        try:
            note("began"), time.sleep(600)
        finally:
            note("cleaned")
    async def awaited(task, seed):
        try:
            note("began"), await asyncio.sleep(600)
        finally:
            await asyncio.sleep(0), note("cleaned")
    if __name__ == "__main__":
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
        plain(0, 0)
"""


@pytest.mark.parametrize(
    ("entry", "keys"),
    [("plain", {}), ("awaited", {}), ("awaited", {"threads": 2}), ("plain", {"command": True})],
)
def test_a_program_is_asked_to_end_before_it_is_killed(machine, each_kind, entry, keys):
    token = Cancellation()
    (future,) = machine.open(f"{CLEANING}\n    episode = {entry}", **keys).submit(1, token=token)
    wait_for(lambda: machine.lines("began"))
    token.cancel()
    assert future.result(60).status == "stopped" and machine.lines("cleaned")


def test_a_program_that_will_not_end_is_killed_and_its_neighbours_are_not(machine):
    code = """
        import signal
        def episode(task, seed):
            if seed == 0:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                (OUTSIDE / "pid").write_text(str(os.getpid())), time.sleep(600)
            return 1
    """
    results = machine.open(code, timeout=1).run(3)
    assert [each.failure or each.status for each in results] == ["timeout", "scored", "scored"]
    wait_for(lambda: not psutil.pid_exists(int(machine.lines("pid")[0])))


def test_async_episodes_share_one_loop(machine):
    code = """
        import asyncio
        GATE = asyncio.Semaphore(1)
        async def episode(task, seed):
            async with GATE:
                return await asyncio.sleep(0.01, 1)
    """
    assert machine.open(code, threads=4, timeout=20).rewards(8) == [1] * 8


WAITING = """
    HEAVY = b"x" * (100 << 20)
    def episode(task, seed):
        (OUTSIDE / str(os.getpid())).write_text(str(os.getppid()))
        while not (OUTSIDE / "go").exists():
            time.sleep(0.05)
        return 1
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers fork only on Linux")
def test_waiting_episodes_share_the_imports_memory(machine):
    futures = machine.open(WAITING, jobs=16).submit(16)
    wait_for(lambda: len(os.listdir(machine.outside)) == 16)
    workers = [psutil.Process(int(name)) for name in os.listdir(machine.outside)]
    (template,) = {worker.parent() for worker in workers}
    assert family.exact_size({template, *workers}) < 2 * template.memory_info().rss
    (machine.outside / "go").touch()
    assert [future.result(60).reward for future in futures] == [1] * 16


def test_no_more_workers_start_than_memory_holds(machine, monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 250 << 20)
    code = """
        HEAVY, HELD = b"x" * (100 << 20), open("run.py")
        (OUTSIDE / str(os.getpid())).touch()
        episode = lambda task, seed: time.sleep(0.1) or 1
    """
    machine.open(code, jobs=8).load("a", "b")
    assert machine.rewards(12) + machine.rewards(1, "b") == [1] * 13
    pids = list(map(int, os.listdir(machine.outside)))
    assert list(map(psutil.pid_exists, pids)).count(True) == 1 and len(pids) == 2


def test_a_full_machine_is_no_episodes_fault(monkeypatch):
    monkeypatch.setattr(memory, "available", lambda: 0)
    program = watched.Watched(None, {})
    program.inspect({psutil.Process()}, 0)
    assert "ran out of memory" in program.cut


def test_processes_are_found_without_the_lists_of_linux(machine, monkeypatch):
    machine.open("episode = lambda *_: 1", confined=False).rewards()
    found = family.below([os.getpid()])
    monkeypatch.setattr(family, "LISTS_CHILDREN", False)
    assert len(found) >= 4 and family.below([os.getpid()]) == found


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has Landlock")
def test_the_strongest_kind_is_chosen_and_a_refusal_gives_each_cause(monkeypatch):
    def blocked():
        raise PermissionError(1, "Operation not permitted")

    def choice(abi, has_bubblewrap):
        monkeypatch.setattr(landlock.landlockpy, "abi_version", abi)
        monkeypatch.setattr(bubblewrap.shutil, "which", lambda _: has_bubblewrap and "true")
        return kinds._choose.__wrapped__("").name

    assert choice(lambda: 3, True) == "landlock-3"
    assert choice(lambda: 2, True) == choice(blocked, True) == "bubblewrap"
    assert choice(lambda: 1, False) == "landlock-1"
    with pytest.raises(CrucibleError, match=r"seccomp.*not installed.*mode = \"none\""):
        choice(blocked, False)


@pytest.mark.parametrize("checkout", ["usr/src/app", "usr/app", "opt/app", "usr/share/x/app"])
def test_a_producer_reads_software_and_not_what_lies_beside_it(tmp_path, monkeypatch, checkout):
    system = [tmp_path / "usr/bin", tmp_path / "usr/share"]
    monkeypatch.setattr(paths, "SYSTEM", tuple(map(str, system)))
    monkeypatch.setattr(paths, "MIXED", (f"{tmp_path}/usr", f"{tmp_path}/opt"))
    monkeypatch.setenv("PATH", str(system[0]))
    software = [tmp_path / "usr/share/words", tmp_path / "opt/tool/run"]
    data = [(tmp_path / checkout).with_name("tasks.csv"), tmp_path / "opt/data/tasks.csv"]
    for file in (*software, *data, tmp_path / checkout / "file", system[0] / "ls"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (system[0] / "tool").symlink_to(software[1])
    policy = AccessPolicy("producer", Access(), tmp_path / checkout, confined=True)
    allowed = list(map(Path, policy.rules([], tmp_path / "scratch")["read"]))
    readable = [file for file in software + data if any(map(file.is_relative_to, allowed))]
    assert readable == software


def test_an_editable_install_leads_to_the_arms_code(machine, each_kind):
    venv.create(machine.top / "venv", symlinks=True)
    (source := machine.top / "checkout/code").mkdir(parents=True)
    (source / "own.py").write_text("REWARD = 0")
    (site,) = machine.top.glob("venv/lib/*/site-packages")
    (site / "own.pth").write_text(str(source))
    code, files = "import own\nepisode = lambda *_: own.REWARD", {"code/own.py": "REWARD = 1"}
    assert machine.open(code, files=files, python=f"{machine.top}/venv/bin/python").rewards() == [1]


def test_the_usual_devices_can_be_opened(machine, each_kind):
    code = "episode = lambda *_: all(open(f'/dev/{n}') for n in ('urandom', 'random', 'null'))"
    assert machine.open(code).rewards() == [1]
