"""Opens a campaign: finds its history or draws up its terms, and checks them."""

from collections.abc import Sequence
from dataclasses import replace

from pygit2.enums import FileStatus

from crucible.attestation.burns import burned_overlap
from crucible.episodes import Row, Task
from crucible.errors import CrucibleError
from crucible.freeze import Basis, draw_up, hold_to, load_pack
from crucible.packs import Pack
from crucible.project import Project
from crucible.promotion import Design, Referee, Stored, check_design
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
    if history is None:
        basis = draw_up(project, str(commit_at(project.repo, start or "HEAD").id))
        _check_surface(basis, watcher)
        sealed = load_pack(project, "sealed")
        bound = sealed and _digest_if_usable(basis, sealed, watcher)
        return replace(basis, terms=basis.terms.model_copy(update={"sealed": bound or None})), None
    frozen = history.terms
    basis = draw_up(project, str(commit_at(project.repo, start).id) if start else frozen.start)
    file = project.contract.tasks.sealed
    # A machine that only searches need not hold the sealed pack.
    sealed = None if file and not project.path(file).exists() else load_pack(project, "sealed")
    hold_to(frozen, basis.terms.model_copy(update={"sealed": sealed and Pack.of(sealed).digest}))
    if not project.repo.head_is_unborn and str(project.repo.head.target) not in (
        frozen.start,
        history.head,
    ):
        watcher.notice(
            f"{frozen.name} carries on from its start commit {frozen.start[:10]}, not from your "
            "HEAD. To measure later commits, give the contract a new `name`."
        )
    return replace(basis, terms=frozen, pack=history.train), history


def stored_rates(history: History) -> Stored:
    """What the rule knows of the search head: the last valid measurement, replayed."""
    for attempt in reversed(history.attempts):
        if attempt.proposal.objection is None and attempt.ruling.verdict != "INVALID":
            design = history.terms.design(history.train, attempt.proposal.seed, attempt.stored())
            return replay(design, attempt.rows()).stored()
    return Stored.from_rows(history.pilot_rows())


def replay(design: Design, rows: Sequence[Row]) -> Referee:
    referee, table = Referee(design), {row.slot: row for row in rows}
    while referee.wanted():
        referee.consume(table)
    return referee


def _digest_if_usable(basis: Basis, tasks: Sequence[Task], watcher: Watcher) -> str | None:
    """A pack that attestation would refuse stays unbound, so that it can still be mended."""
    pack = Pack.of(tasks)
    problem = burned_overlap(basis.project.repo, pack)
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


def _check_surface(basis: Basis, watcher: Watcher) -> None:
    repo, terms = basis.project.repo, basis.terms
    files = basis.snapshots.of(terms.start, without=terms.withheld).files
    inside = [path for path in files if covers(terms.surface, path)]
    if not inside:
        watcher.notice("No committed file lies in the surface, so a producer can only add files.")
    if repo.is_bare or repo.head_is_unborn or str(repo.head.target) != terms.start:
        return
    own = basis.project.tree_path(basis.project.contract_path)
    watched = [path for path in (*terms.protected, *inside[:200]) if path != own]
    if dirty := [path for path in watched if _is_dirty(basis, path)]:
        watcher.notice(f"Only committed work is measured, and {dirty[0]} has uncommitted changes.")


def _is_dirty(basis: Basis, path: str) -> bool:
    try:
        return basis.project.repo.status_file(path) != FileStatus.CURRENT
    except (KeyError, ValueError):  # A file of a submodule.
        return False
