"""Opens a campaign: finds its history or draws up its terms, and checks them."""

from collections.abc import Sequence
from dataclasses import replace

from pygit2.enums import FileStatus

from crucible.attestation.burns import burned_overlap
from crucible.episodes import Task
from crucible.errors import CrucibleError
from crucible.freeze import Basis, changes, draw_up, hold_to, load_pack
from crucible.packs import Pack, missing_fields
from crucible.project import Project
from crucible.promotion import Stored, check_design, replay
from crucible.report.text import some
from crucible.search.preflight import changed_paths
from crucible.store.history import History
from crucible.store.repository import commit_at
from crucible.surface import covers
from crucible.watcher import Watcher


def open_campaign(
    project: Project, start: str | None, watcher: Watcher
) -> tuple[Basis, History | None]:
    """The campaign's basis, and its history if it has begun. Nothing is written."""
    if project.contract.surface is None:
        raise CrucibleError(f"{project.contract_path.name}: a search needs a [surface] table.")
    history = History.find(project.repo, project.contract.name)
    if history and not (history.never_scored or history.never_proposed):
        return _carried_on(project, history, start, watcher), history
    basis = draw_up(project, str(commit_at(project.repo, start or "HEAD").id))
    if history and not _was_mended(history, basis):
        return _carried_on(project, history, start, watcher), history
    if history:
        watcher.notice(
            f"{history.name} has scored no episode, so it starts afresh as it now stands."
        )
    files = basis.snapshots.of(basis.terms.start, without=basis.terms.withheld).files
    if not any(covers(basis.terms.surface, path) for path in files):
        watcher.notice(
            "No committed file matches `surface.paths`, so a producer can only add files."
        )
    note_uncommitted(project, watcher)
    if start and not project.repo.head_is_unborn:
        head = project.repo.head.target
        if project.repo.merge_base(head, basis.terms.start) != head:
            watcher.notice(
                f"HEAD has commits that {start} lacks, and they play no part. To have both, apply "
                "the winner with `crucible export | git am` and start from HEAD."
            )
    sealed = load_pack(project, "sealed")
    bound = sealed and _digest_if_usable(basis, sealed, watcher)
    return replace(basis, terms=basis.terms.model_copy(update={"sealed": bound or None})), None


def _was_mended(history: History, today: Basis) -> bool:
    """Whether more has changed than a commit of the contract's unfrozen parts."""
    project, terms, frozen = today.project, today.terms, history.terms
    files = set(changed_paths(project.repo.diff(frozen.start, terms.start)))
    files.discard(project.tree_path(project.contract_path) or "")
    other_terms = changes(frozen, terms.model_copy(update={"start": frozen.start}))
    # A producer that never worked is mended by a commit, not by other terms.
    return bool(files or other_terms) if history.never_scored else bool(files) and not other_terms


def _carried_on(project: Project, history: History, start: str | None, watcher: Watcher) -> Basis:
    frozen = history.terms
    basis = draw_up(project, str(commit_at(project.repo, start).id) if start else frozen.start)
    file = project.contract.tasks.sealed
    # A machine that only searches need not hold the sealed pack.
    sealed = None if file and not project.path(file).exists() else load_pack(project, "sealed")
    hold_to(frozen, basis.terms.model_copy(update={"sealed": sealed and Pack.of(sealed).digest}))
    if project.repo.head_is_unborn or str(project.repo.head.target) in (frozen.start, history.head):
        note_uncommitted(project, watcher)
    else:
        watcher.notice(
            f"{frozen.name} carries on from its start commit {frozen.start[:10]}, not from your "
            "HEAD. To measure later commits, give the contract a new `name`."
        )
    return replace(basis, terms=frozen, pack=history.train)


def stored_rates(history: History) -> Stored:
    """What the rule knows of the search head: the last valid measurement, replayed."""
    for attempt in reversed(history.attempts):
        if attempt.proposal.objection is None and attempt.ruling.verdict != "INVALID":
            design = history.terms.design(history.train, attempt.proposal.seed, attempt.stored())
            return replay(design, attempt.rows()).stored()
    return Stored.from_rows(history.pilot_rows())


def _digest_if_usable(basis: Basis, tasks: Sequence[Task], watcher: Watcher) -> str | None:
    """A pack that attestation would refuse stays unbound, so that it can still be mended."""
    pack = Pack.of(tasks)
    problem = burned_overlap(basis.project.repo, pack) or missing_fields(basis.tasks, tasks)
    if shared := pack.overlap(basis.pack):
        problem = f"it shares {shared} with the train pack"
    try:
        check_design(basis.terms.sealed_design(pack, 1))
    except CrucibleError as error:
        problem = str(error)
    if problem:
        watcher.notice(
            f"Mend the sealed pack before `crucible attest`, which would refuse it: {problem}."
        )
    return None if problem else pack.digest


def note_uncommitted(project: Project, watcher: Watcher) -> None:
    if project.repo.is_bare:
        return
    edited = FileStatus.WT_MODIFIED | FileStatus.INDEX_MODIFIED | FileStatus.INDEX_NEW
    # These are read from the checkout, so their edits do count.
    read = (str(project.contract_path), project.contract.tasks.train, project.contract.tasks.sealed)
    counted = {project.tree_path(project.path(text)) for text in read if text}
    status = project.repo.status(untracked_files="no")
    if dirty := [path for path, state in status.items() if state & edited and path not in counted]:
        verb = "has" if len(dirty) == 1 else "have"
        watcher.notice(
            f"Only committed work is measured, and {some(dirty)} {verb} uncommitted changes."
        )
