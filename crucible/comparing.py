"""Judges two existing commits under the contract of the first."""

import os
from pathlib import Path, PurePosixPath

import pygit2

from crucible.contract_file import parse_contract
from crucible.episodes import digest
from crucible.errors import CrucibleError
from crucible.freeze import Basis, draw_up
from crucible.inputs.tasks import parse_tasks
from crucible.measure.lab import Running, open_lab, rows_to_carry
from crucible.project import Project, locate, read_contract
from crucible.promotion import Stored
from crucible.search.campaign import note_uncommitted
from crucible.search.preflight import NO_CHANGE, changed_paths, is_off_limits
from crucible.store import refs
from crucible.store.chain import Content, write_record
from crucible.store.history import Comparison, standalone_records
from crucible.store.locks import locked
from crucible.store.records import Question, Terms, TrainRuling
from crucible.store.repository import commit_at
from crucible.store.snapshot import Snapshots
from crucible.watcher import Watcher


def compare(
    base: str,
    head: str,
    *,
    contract: str | os.PathLike[str] | None = None,
    no_worse_than: float = 0,
    jobs: int | None = None,
    cluster: str | None = None,
) -> TrainRuling:
    """Is `head` better than `base`? With a margin: is it worse by less than that?"""
    path = Path(contract) if contract else None
    return run_comparison(base, head, path, no_worse_than, Running(jobs, cluster)).ruling


def run_comparison(
    base: str, head: str, contract: Path | None, no_worse_than: float, running: Running
) -> Comparison:
    if not 0 <= no_worse_than < 1:
        raise CrucibleError(f"The margin must be from 0 to below 1, not {no_worse_than}.")
    repo, root, path = locate(contract)
    old, new = commit_at(repo, base), commit_at(repo, head)
    basis = _basis_at(repo, root, path, str(old.id), str(new.id), running.watcher)
    if head == "HEAD":
        note_uncommitted(basis.project, running.watcher)
    changed = changed_paths(old.tree.diff_to_tree(new.tree))
    asked = [basis.terms.model_dump(mode="json", exclude={"start"}), no_worse_than]
    key = digest([str(old.tree_id), str(new.tree_id), *asked])[:16]
    question = Question(
        margin=no_worse_than,
        seed=basis.terms.seed("compare", str(old.tree_id), str(new.tree_id)),
        changed=tuple(map(_printable, changed)),
        evaluator_changes=tuple(_printable(each) for each in changed if _judges(basis.terms, each)),
    )
    with locked(repo, f"compare-{key}", busy="This comparison is already running."):
        earlier = [
            Comparison(each) for each in standalone_records(repo, f"{refs.COMPARISONS}{key}/")
        ]
        for comparison in earlier:
            if comparison.ruling.verdict != "INVALID":
                running.watcher.notice("These files were compared before, and that verdict stands.")
                running.watcher.ruled(comparison.ruling, None)
                return comparison
        return _measure(basis, str(new.id), question, key, earlier, running)


def _measure(
    basis: Basis,
    head: str,
    question: Question,
    key: str,
    earlier: list[Comparison],
    running: Running,
) -> Comparison:
    repo, terms = basis.project.repo, basis.terms
    with open_lab(basis, running, f"compare-{key}") as lab:
        tab, measured = lab.tab(f"run {len(earlier)}"), None
        if question.changed:
            lab.check(terms.start)
            lab.load(terms.start, head)
            design = terms.design(basis.pack, question.seed, Stored(), question.margin)
            known = rows_to_carry(earlier[-1], earlier[-1].ruling) if earlier else []
            measured = lab.measure("comparing", design, tab, known)
        verdict = measured.referee.verdict() if measured else NO_CHANGE.verdict
        ruling = TrainRuling(
            **lab.facts(verdict, tab.settle()), baseline=terms.start, candidate=head
        )
        files: dict[str, Content] = {
            **(measured.files if measured else {}),
            "contract.json": terms,
            "train.json": basis.pack,
            "question.json": question,
            "verdict.json": ruling,
        }
        # Earlier runs are parents, so that their order is plain whatever the clock says.
        keeps = [*(each.record.id for each in earlier), terms.start, head]
        record = write_record(
            repo, "comparison", f"Comparison: {verdict.verdict}", files, keeps=keeps
        )
        refs.move(repo, f"{refs.COMPARISONS}{key}/{record.id[:12]}", None, record.id)
        lab.journal.forget(tab.work)
    running.watcher.ruled(ruling, measured.note if measured else None)
    return Comparison(record)


def _basis_at(
    repo: pygit2.Repository, root: Path, path: Path, base: str, head: str, watcher: Watcher
) -> Basis:
    """The contract and tasks as BASE has them, so that a change cannot set its own test."""

    def in_base(file: Path) -> tuple[bytes, str] | None:
        name = os.path.relpath(file, root)
        if not file.is_relative_to(root) or name not in repo[base].peel(pygit2.Tree):
            if file.is_relative_to(root):
                watcher.notice(f"BASE does not hold {name}, so your own copy of it is used.")
            return None
        return Snapshots(repo).file(base, name), f"{base[:10]}:{name}"

    found = in_base(path)
    project = Project(repo, root, path, parse_contract(*found) if found else read_contract(path))
    train = project.contract.tasks.train
    found = in_base(project.path(train)) if train else None
    return draw_up(project, base, head, tasks=parse_tasks(*found) if found else None)


def _judges(terms: Terms, path: str) -> bool:
    """Whether a path belongs to the evaluator. With no surface: the folders of its known files."""
    if terms.surface:
        return is_off_limits(terms, path)
    known = (*terms.protected, *terms.train_paths)
    folders = {PurePosixPath(each).parent for each in known} - {PurePosixPath()}
    return path in known or bool(folders & set(PurePosixPath(path).parents))


def _printable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")
